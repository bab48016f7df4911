/* family: stencil */
/* Jacobi relaxation of Poisson's equation on global arrays, copied back each step. */
#include "corpus.h"

#define SIDE 1400
static double u[SIDE][SIDE], fresh[SIDE][SIDE], source[SIDE][SIDE];

KERNEL void kernel(int n, int sweeps) {
    for (int s = 0; s < sweeps; s++) {
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++)
                fresh[y][x] = 0.25 * (u[y - 1][x] + u[y + 1][x] + u[y][x - 1] + u[y][x + 1] + source[y][x]);
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++)
                u[y][x] = fresh[y][x];
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 700, SIDE);
    fill_doubles(u, n * SIDE, 1, 2);
    fill_doubles(fresh, n * SIDE, 0, 0);
    fill_doubles(source, n * SIDE, -1, 1);
    TIMED(kernel(n, 24));
    report_doubles("u", u, n * SIDE);
    return 0;
}
