/* family: matvec */
/* Applies a reflection from both sides: products with A and A', each followed by a rank-1 update. */
#include "corpus.h"

KERNEL void kernel(int n, double tau, double a[n][n], const double *v, double *left, double *right) {
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            left[j] += tau * v[i] * a[i][j];
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            a[i][j] -= v[i] * left[j];
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            right[i] += tau * a[i][j] * v[j];
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            a[i][j] -= right[i] * v[j];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1500, 12000);
    void *a = doubles(n * n, -1, 1);
    void *v = doubles(n, -1, 1);
    void *left = doubles(n, 0, 0);
    void *right = doubles(n, 0, 0);
    TIMED(kernel(n, 6.0 / n, a, v, left, right));
    report_doubles("a", a, n * n);
    return 0;
}
