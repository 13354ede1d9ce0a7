// An equation of state that keeps all its terms in registers, as generated code tends to.
#include "device.h"

constexpr int TERMS = 40;
__device__ double coefficients[TERMS];

__device__ double pressure(const Cell &cell) {
    const double heat = cell.energy - cell.momentum * cell.momentum / (2 * cell.density);
    double terms[TERMS];
#pragma unroll
    for (int i = 0; i < TERMS; ++i) terms[i] = coefficients[i] * heat + cell.density;
#pragma nounroll
    for (int round = 0; round < 8; ++round) {
#pragma unroll
        for (int i = 0; i < TERMS; ++i) terms[i] = terms[i] * terms[(i + 7) % TERMS] + heat;
    }
    double sum = 0;
#pragma unroll
    for (double term : terms) sum += term;
    return sum;
}
