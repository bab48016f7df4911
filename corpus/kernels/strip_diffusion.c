/* family: stencil */
/* shapes: 30000 4 3, 5 5 9000, 3 40000 5, 45 37 30, 2000 14 6, 300 260 1 */
/* Diffusion in a strip of any shape, with the change kept apart. */
#include "corpus.h"

KERNEL void kernel(int h, int w, int steps, float u[h + 2][w + 2], float change[h + 2][w + 2]) {
    for (int step = 0; step < steps; step++) {
        for (int y = 1; y <= h; y++)
            for (int x = 1; x <= w; x++)
                change[y][x] = u[y - 1][x] + u[y + 1][x] + u[y][x - 1] + u[y][x + 1] - 4 * u[y][x];
        for (int y = 1; y <= h; y++)
            for (int x = 1; x <= w; x++)
                u[y][x] += 0.125f * change[y][x];
    }
}

int main(int argc, char **argv) {
    int h = extent(argc, argv, 1, 900), w = extent(argc, argv, 2, 1100), steps = extent(argc, argv, 3, 16);
    size_t cells = (size_t)(h + 2) * (w + 2);
    void *u = floats(cells, 1, 2);
    void *change = floats(cells, 0, 0);
    TIMED(kernel(h, w, steps, u, change));
    report_floats("u", u, cells);
    return 0;
}
