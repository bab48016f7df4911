/* family: solver */
/* A = L D L', a row at a time. */
#include "corpus.h"

KERNEL void kernel(int n, double a[n][n], double d[n]) {
    for (int r = 0; r < n; r++) {
        d[r] = a[r][r];
        for (int c = 0; c < r; c++) {
            for (int t = 0; t < c; t++)
                a[r][c] -= a[r][t] * d[t] * a[c][t];
            a[r][c] /= d[c];
            d[r] -= a[r][c] * a[r][c] * d[c];
        }
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 800, 4320);
    void *a = dominant(n);
    void *d = doubles(n, 0, 0);
    TIMED(kernel(n, a, d));
    report_doubles("d", d, n);
    report_doubles("a", a, n * n);
    return 0;
}
