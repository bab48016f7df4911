/* family: solver */
/* Cholesky's factorization, a column at a time. */
#include "corpus.h"

KERNEL void kernel(int n, double *a) {
    for (int j = 0; j < n; j++) {
        double pivot = a[j * n + j];
        for (int k = 0; k < j; k++)
            pivot -= a[j * n + k] * a[j * n + k];
        a[j * n + j] = sqrt(pivot);
        for (int i = j + 1; i < n; i++) {
            double entry = a[i * n + j];
            for (int k = 0; k < j; k++)
                entry -= a[i * n + k] * a[j * n + k];
            a[i * n + j] = entry / a[j * n + j];
        }
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 900, 4800);
    double *a = dominant(n);
    TIMED(kernel(n, a));
    report_doubles("a", a, n * n);
    return 0;
}
