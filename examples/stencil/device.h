// The few HIP keywords that the example uses, so that it builds without ROCm.
#pragma once

#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))

constexpr int BLOCK = 256;

struct Cell {
    double density, momentum, energy;
};

__device__ double pressure(const Cell &cell);
__device__ Cell flux(const Cell &left, const Cell &right);
__device__ double block_max(double value);

__device__ inline int thread() { return __builtin_amdgcn_workitem_id_x(); }
__device__ inline int cell_index() { return __builtin_amdgcn_workgroup_id_x() * BLOCK + thread(); }

__device__ inline void synchronize() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
