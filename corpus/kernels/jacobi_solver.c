/* family: matvec */
/* Jacobi iterations on a dense system. */
#include "corpus.h"

KERNEL void kernel(int n, int rounds, const double *a, const double *b, double *x, double *next) {
    for (int round = 0; round < rounds; round++) {
        for (int row = 0; row < n; row++) {
            double rest = 0;
            for (int col = 0; col < n; col++)
                if (col != row)
                    rest += a[row * n + col] * x[col];
            next[row] = (b[row] - rest) / a[row * n + row];
        }
        for (int row = 0; row < n; row++)
            x[row] = next[row];
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 800, 6400);
    double *a = dominant(n);
    void *b = doubles(n, -1, 1);
    void *x = doubles(n, -1, 1);
    void *next = doubles(n, 0, 0);
    TIMED(kernel(n, 30, a, b, x, next));
    report_doubles("x", x, n);
    return 0;
}
