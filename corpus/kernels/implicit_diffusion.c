/* family: sweep */
/* Implicit diffusion split by direction: Thomas's algorithm along rows, then along columns. */
#include "corpus.h"

KERNEL void kernel(int n, int steps, double r, double u[n][n], double gain[n][n]) {
    for (int t = 0; t < steps; t++) {
        for (int y = 0; y < n; y++) {
            gain[y][0] = 0;
            for (int x = 1; x < n - 1; x++) {
                double pivot = 1 + 2 * r - r * gain[y][x - 1];
                gain[y][x] = r / pivot;
                u[y][x] = (u[y][x] + r * u[y][x - 1]) / pivot;
            }
            for (int x = n - 2; x > 0; x--)
                u[y][x] += gain[y][x] * u[y][x + 1];
        }
        for (int x = 0; x < n; x++) {
            gain[0][x] = 0;
            for (int y = 1; y < n - 1; y++) {
                double pivot = 1 + 2 * r - r * gain[y - 1][x];
                gain[y][x] = r / pivot;
                u[y][x] = (u[y][x] + r * u[y - 1][x]) / pivot;
            }
            for (int y = n - 2; y > 0; y--)
                u[y][x] += gain[y][x] * u[y + 1][x];
        }
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 520, 4160);
    void *u = doubles(n * n, 1, 2);
    void *gain = doubles(n * n, 0, 0);
    TIMED(kernel(n, 5, 0.75, u, gain));
    report_doubles("u", u, n * n);
    return 0;
}
