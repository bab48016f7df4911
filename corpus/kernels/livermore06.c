/* family: livermore */
/* Livermore loop 6: a general linear recurrence. */
#include "corpus.h"

KERNEL void kernel(int n, double b[n][n], double *w) {
    for (int i = 1; i < n; i++)
        for (int k = 0; k < i; k++)
            w[i] += b[k][i] * w[i - k - 1];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2400, 19200);
    void *b = doubles(n * n, -0x1p-8, 0x1p-8);
    void *w = doubles(n, -1, 1);
    TIMED(kernel(n, b, w));
    report_doubles("w", w, n);
    return 0;
}
