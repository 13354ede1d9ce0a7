#include "physics.h"

__shared__ float speeds[2 * BLOCK];

__device__ double flux(const double* cell) {
    speeds[2 * threadIdx.x] = cell[1];
    speeds[2 * threadIdx.x + 1] = cell[2];
    __syncthreads();
    return speeds[threadIdx.x] * pressure(cell);
}
