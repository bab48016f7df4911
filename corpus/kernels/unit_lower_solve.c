/* family: triangular */
/* shapes: 300 1, 4 20000, 40 33, 200 5, 11 900 */
/* Solves L X = B in place, for a unit lower triangle and any number of right sides. */
#include "corpus.h"

KERNEL void kernel(int n, int sides, double l[n][n], double b[n][sides]) {
    for (int i = 1; i < n; i++)
        for (int k = 0; k < i; k++)
            for (int s = 0; s < sides; s++)
                b[i][s] -= l[i][k] * b[k][s];
}

int main(int argc, char **argv) {
    int n = extent(argc, argv, 1, 460), sides = extent(argc, argv, 2, 380);
    void *l = doubles((size_t)n * n, -1.0 / 512, 1.0 / 512);
    void *b = doubles((size_t)n * sides, 1, 2);
    TIMED(kernel(n, sides, l, b));
    report_doubles("b", b, (size_t)n * sides);
    return 0;
}
