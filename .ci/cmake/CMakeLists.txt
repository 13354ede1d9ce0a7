# The example beside code for the host, and a C++ target that offloads through a library's flags.
cmake_minimum_required(VERSION 3.21)
project(mixed LANGUAGES C CXX)

file(GENERATE OUTPUT host.c CONTENT "int main(void) { return 0; }\n")
file(GENERATE OUTPUT host.cpp CONTENT "int main() { return 0; }\n")
add_executable(host_c host.c)
add_executable(host_cxx host.cpp)

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_subdirectory(offload)
else()
  add_subdirectory(../../examples/cmake example)
endif()
