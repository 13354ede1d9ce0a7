cmake_minimum_required(VERSION 3.19)
project(jit LANGUAGES C)

find_package(gfxlink 0.1 REQUIRED)

add_executable(jit jit.c)
target_link_libraries(jit PRIVATE gfxlink::gfxlink)

add_executable(jit-static jit.c)
target_link_libraries(jit-static PRIVATE gfxlink::static)
