#pragma once

#include <hip/hip_runtime.h>

constexpr unsigned BLOCK = 256;

struct Shape {
    __device__ virtual float area() const = 0;
};

// Room for any kind of shape.
struct alignas(8) ShapeStorage {
    char bytes[16];
};

// Odd sizes make circles, and even ones squares.
__device__ Shape* make_shape(ShapeStorage& storage, unsigned size);

// Defined in block_sum.hip. Each thread fills its slot, then all call block_sum().
extern __shared__ float terms[BLOCK];
__device__ float block_sum();

template <typename T> __device__ __noinline__ T squared(T value) {
    return value * value;
}
