/* family: livermore */
/* Livermore loop 8: a step of alternating-direction integration of three coupled fields. */
#include "corpus.h"

KERNEL void kernel(int n, double sigma, double a[3][3], double old[3][n][n], double new[3][n][n]) {
    for (int x = 1; x < n - 1; x++)
        for (int y = 1; y < n - 1; y++) {
            double d0 = old[0][y + 1][x] - old[0][y - 1][x], d1 = old[1][y + 1][x] - old[1][y - 1][x],
                   d2 = old[2][y + 1][x] - old[2][y - 1][x];
            for (int f = 0; f < 3; f++)
                new[f][y][x] = old[f][y][x] + a[f][0] * d0 + a[f][1] * d1 + a[f][2] * d2 +
                               sigma * (old[f][y][x + 1] - 2 * old[f][y][x] + old[f][y][x - 1]);
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1000, 8000);
    void *a = doubles(9, -1, 1);
    void *old = doubles(3 * n * n, -1, 1);
    void *new = doubles(3 * n * n, 0, 0);
    TIMED(kernel(n, 0.125, a, old, new));
    report_doubles("new", new, 3 * n * n);
    return 0;
}
