/* family: matmul */
/* C += A B in column-major order, at a size that conflicts in the caches. */
#include "corpus.h"

#define AT(m, row, col) m[(col) * n + (row)]
KERNEL void kernel(long n, const double *a, const double *b, double *c) {
    for (long j = 0; j < n; j++)
        for (long l = 0; l < n; l++)
            for (long i = 0; i < n; i++)
                AT(c, i, j) = AT(c, i, j) + AT(a, i, l) * AT(b, l, j);
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 512, 4096);
    void *a = doubles(n * n, -1, 1);
    void *b = doubles(n * n, -1, 1);
    void *c = doubles(n * n, -1, 1);
    TIMED(kernel(n, a, b, c));
    report_doubles("c", c, n * n);
    return 0;
}
