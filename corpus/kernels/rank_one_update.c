/* family: matvec */
/* Takes a multiple of one row from each of the others: a step of elimination with pivoting. */
#include "corpus.h"

KERNEL void kernel(int n, int k, double *a) {
    for (int i = k + 1; i < n; i++) {
        double factor = a[i * n + k] / a[k * n + k];
        for (int j = k; j < n; j++)
            a[i * n + j] -= factor * a[k * n + j];
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1500, 16000);
    void *a = dominant(n);
    TIMED(kernel(n, n / 8, a));
    report_doubles("a", a, n * n);
    return 0;
}
