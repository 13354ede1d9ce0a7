#include "physics.h"

constexpr int SPECIES = 64;
#ifndef UNROLL
#define UNROLL SPECIES
#endif

__device__ double pressure(const double* species) {
    double total = 0, mixed = 0;
    // Unrolled in full, the loops keep every species in registers from the first to the second.
#pragma unroll UNROLL
    for (int i = 0; i < SPECIES; i++) total += species[i];
#pragma unroll UNROLL
    for (int i = 0; i < SPECIES; i++) mixed = mixed * total + species[i];
    return mixed;
}
