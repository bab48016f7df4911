/* family: matmul */
/* A product of complex matrices, held as pairs. */
#include "corpus.h"

struct pair {
    double re, im;
};

KERNEL void kernel(int n, const struct pair *a, const struct pair *b, struct pair *c) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double re = 0, im = 0;
            for (int k = 0; k < n; k++) {
                struct pair x = a[i * n + k], y = b[k * n + j];
                re += x.re * y.re - x.im * y.im;
                im += x.re * y.im + x.im * y.re;
            }
            c[i * n + j].re = re;
            c[i * n + j].im = im;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 360, 8000);
    void *a = doubles(2 * n * n, -1, 1), *b = doubles(2 * n * n, -1, 1), *c = doubles(2 * n * n, 1, 1);
    TIMED(kernel(n, a, b, c));
    report_doubles("c", c, 2 * n * n);
    return 0;
}
