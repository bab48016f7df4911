/* family: sweep */
/* Relaxation in place with the fourth-order compact Laplacian. */
#include "corpus.h"

KERNEL void kernel(int n, int sweeps, double u[n][n]) {
    for (int s = 0; s < sweeps; s++)
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++) {
                double sides = u[y][x - 1] + u[y][x + 1] + u[y - 1][x] + u[y + 1][x];
                double corners = u[y - 1][x - 1] + u[y - 1][x + 1] + u[y + 1][x - 1] + u[y + 1][x + 1];
                u[y][x] = (4 * sides + corners) / 20;
            }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 520, 4160);
    void *u = doubles(n * n, 1, 2);
    TIMED(kernel(n, 12, u));
    report_doubles("u", u, n * n);
    return 0;
}
