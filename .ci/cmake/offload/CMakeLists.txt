# As Kokkos and hip::device do it.
add_library(device INTERFACE)
target_compile_options(device INTERFACE "SHELL:-x hip" -fgpu-rdc --offload-arch=gfx90a ${DRIVER})
target_link_libraries(device INTERFACE "$<$<LINK_LANGUAGE:CXX>:--hip-link>")
target_link_options(device INTERFACE -fgpu-rdc --offload-arch=gfx90a ${DRIVER})
add_library(framework INTERFACE)
target_link_libraries(framework INTERFACE "$<BUILD_INTERFACE:device>")

file(GENERATE OUTPUT kernel.cpp CONTENT "#include <hip/hip_runtime.h>\n__global__ void one(int* out) { *out = 1; }\n")
add_library(kernels SHARED kernel.cpp)
target_link_libraries(kernels PRIVATE framework)
