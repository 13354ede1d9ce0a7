#include "device.h"

__device__ Cell flux(const Cell &left, const Cell &right) {
    const Cell mean = {(left.density + right.density) / 2, (left.momentum + right.momentum) / 2,
                       (left.energy + right.energy) / 2};
    const double p = pressure(mean), speed = mean.momentum / mean.density;
    return {mean.momentum, mean.momentum * speed + p, (mean.energy + p) * speed};
}
