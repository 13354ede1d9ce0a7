# An ordinary -fgpu-rdc project: nothing here knows of gfxlink. README.md shows how to switch it.
cmake_minimum_required(VERSION 3.21)
project(shapes LANGUAGES HIP)

set(CMAKE_HIP_STANDARD 17)
add_compile_options(-fgpu-rdc)
add_link_options(-fgpu-rdc --hip-link)

add_library(geometry STATIC shapes.hip block_sum.hip)

add_executable(areas main.hip)
target_link_libraries(areas PRIVATE geometry)
