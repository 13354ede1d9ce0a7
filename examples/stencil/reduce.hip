#include "device.h"

__shared__ double partial[BLOCK];

__device__ double block_max(double value) {
    partial[thread()] = value;
    for (int stride = BLOCK / 2; stride > 0; stride /= 2) {
        synchronize();
        if (thread() < stride)
            partial[thread()] = __builtin_fmax(partial[thread()], partial[thread() + stride]);
    }
    synchronize();
    return partial[0];
}
