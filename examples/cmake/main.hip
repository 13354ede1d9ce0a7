#include <cstdio>

#include "geometry.h"

template <unsigned Power> __global__ __launch_bounds__(BLOCK) void sum_areas(unsigned smallest) {
    ShapeStorage storage;
    const float area = make_shape(storage, smallest + threadIdx.x)->area();
    terms[threadIdx.x] = Power == 2 ? squared(area) : area;
    const float sum = block_sum();
    if (threadIdx.x == 0) printf("sum of the areas to the power %u: %g\n", Power, sum);
}

int main() {
    sum_areas<1><<<1, BLOCK>>>(1);
    sum_areas<2><<<1, BLOCK>>>(1);
    const hipError_t status = hipDeviceSynchronize();
    if (status != hipSuccess) std::fprintf(stderr, "%s\n", hipGetErrorString(status));
    return status != hipSuccess;
}
