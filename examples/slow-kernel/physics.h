#pragma once

#include <hip/hip_runtime.h>

constexpr int BLOCK = 256;

__device__ double flux(const double* cell);
__device__ double pressure(const double* species);
