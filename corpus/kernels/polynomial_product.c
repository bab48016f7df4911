/* family: signal */
/* The coefficients of a product of two polynomials. */
#include "corpus.h"

KERNEL void kernel(int n, const double *p, const double *q, double *product) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            product[i + j] += p[i] * q[j];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 9000, 20000);
    void *p = doubles(n, -1, 1);
    void *q = doubles(n, -1, 1);
    void *product = doubles(2 * n, 0, 0);
    TIMED(kernel(n, p, q, product));
    report_doubles("product", product, 2 * n);
    return 0;
}
