// The program of docs/inspecting.md. It is there to be inspected, and computes nothing of use.
#include "physics.h"

__global__ __launch_bounds__(BLOCK) void advance(double* cells) {
    __shared__ double tile[BLOCK];
    double* cell = cells + 64 * (blockIdx.x * BLOCK + threadIdx.x);
    tile[threadIdx.x] = flux(cell);
    __syncthreads();
    cell[0] += tile[(threadIdx.x + 1) % BLOCK] - tile[threadIdx.x];
}

__global__ __launch_bounds__(BLOCK) void clear(double* cells) {
    cells[blockIdx.x * BLOCK + threadIdx.x] = 0;
}

int main() {
    double* cells;
    if (hipMalloc(&cells, 64 * BLOCK * sizeof(double)) != hipSuccess) return 1;
    clear<<<64, BLOCK>>>(cells);
    advance<<<1, BLOCK>>>(cells);
    return hipDeviceSynchronize() != hipSuccess;
}
