// The kernels. What they need depends on functions in the other three files.
#include "device.h"

__global__ __launch_bounds__(BLOCK) void advance(const Cell *now, Cell *next, double step) {
    __shared__ Cell fluxes[BLOCK + 1];
    const int i = cell_index() + 1, t = thread();
    fluxes[t] = flux(now[i - 1], now[i]);
    if (t == BLOCK - 1) fluxes[BLOCK] = flux(now[i], now[i + 1]);
    synchronize();
    next[i] = {now[i].density - step * (fluxes[t + 1].density - fluxes[t].density),
               now[i].momentum - step * (fluxes[t + 1].momentum - fluxes[t].momentum),
               now[i].energy - step * (fluxes[t + 1].energy - fluxes[t].energy)};
}

__global__ __launch_bounds__(BLOCK) void peak_pressure(const Cell *cells, double *peaks) {
    const double peak = block_max(pressure(cells[cell_index()]));
    if (thread() == 0) peaks[cell_index() / BLOCK] = peak;
}

__global__ void clear(Cell *cells) { cells[cell_index()] = {1, 0, 1}; }
