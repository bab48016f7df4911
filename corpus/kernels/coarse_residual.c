/* family: stencil */
/* The residual of a diagonal operator on every other point, with the spacing as an argument. */
#include "corpus.h"

KERNEL void kernel(int rows, int n, int width, int spacing, const double *a, const double *x, double *r) {
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < n; j++)
            r[i * width + j * spacing] -= a[i * width + j * spacing] * x[i * width + j * spacing];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 200, 4000), spacing = 2, width = n * spacing;
    void *a = doubles(n * width, -1, 1);
    void *x = doubles(n * width, -1, 1);
    void *r = doubles(n * width, -1, 1);
    TIMED(kernel(n, n, width, spacing, a, x, r));
    report_doubles("r", r, n * width);
    return 0;
}
