#include "geometry.h"

__shared__ float terms[BLOCK];

__device__ float block_sum() {
    for (unsigned half = BLOCK / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) terms[threadIdx.x] += terms[threadIdx.x + half];
    }
    __syncthreads();
    return terms[0];
}
