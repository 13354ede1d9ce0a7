#include <cassert>
#include <new>

#include "geometry.h"

struct Circle final : Shape {
    float radius;
    __device__ explicit Circle(float radius) : radius(radius) {}
    __device__ float area() const override { return 3.14159265f * squared(radius); }
};

struct Square final : Shape {
    float side;
    __device__ explicit Square(float side) : side(side) {}
    __device__ float area() const override { return squared(side); }
};

__device__ Shape* make_shape(ShapeStorage& storage, unsigned size) {
    assert(size > 0);
    if (size % 2 == 1) return new (&storage) Circle(size);
    return new (&storage) Square(size);
}
