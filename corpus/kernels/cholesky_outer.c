/* family: solver */
/* Cholesky's factorization by updates of the trailing triangle, through a table of rows. */
#include "corpus.h"

KERNEL void kernel(int n, double **a) {
    for (int k = 0; k < n; k++) {
        a[k][k] = sqrt(a[k][k]);
        for (int i = k + 1; i < n; i++)
            a[i][k] /= a[k][k];
        for (int i = k + 1; i < n; i++)
            for (int j = k + 1; j <= i; j++)
                a[i][j] -= a[i][k] * a[j][k];
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 860, 4480);
    double *a = dominant(n);
    double **rows = rows_of(a, n, n * sizeof *a);
    TIMED(kernel(n, rows));
    report_doubles("a", a, n * n);
    return 0;
}
