/* family: stencil */
/* Diffusion in a plate, back and forth between two arrays. */
#include "corpus.h"

KERNEL void kernel(int h, int w, int steps, double k, double a[h][w], double b[h][w]) {
    while (steps-- > 0) {
        for (int y = 1; y <= h - 2; y++)
            for (int x = 1; x <= w - 2; x++)
                b[y][x] = (1 - 4 * k) * a[y][x] + k * (a[y - 1][x] + a[y][x - 1] + a[y][x + 1] + a[y + 1][x]);
        for (int y = 1; y <= h - 2; y++)
            for (int x = 1; x <= w - 2; x++)
                a[y][x] = (1 - 4 * k) * b[y][x] + k * (b[y - 1][x] + b[y][x - 1] + b[y][x + 1] + b[y + 1][x]);
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 800, 6400);
    void *a = doubles(n * n, 1, 2);
    void *b = doubles(n * n, 1, 2);
    TIMED(kernel(n, n, 30, 0.125, a, b));
    report_doubles("a", a, n * n);
    return 0;
}
