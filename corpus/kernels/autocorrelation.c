/* family: signal */
/* The correlation of a signal with itself, for each lag. */
#include "corpus.h"

KERNEL void kernel(int n, int lags, const double *x, double *r) {
    for (int lag = 0; lag < lags; lag++) {
        r[lag] = 0;
        for (int i = lag; i < n; i++)
            r[lag] += x[i] * x[i - lag];
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 200000, 4000000);
    void *x = doubles(n, -1, 1);
    void *r = doubles(128, 0, 0);
    TIMED(kernel(n, 128, x, r));
    report_doubles("r", r, 128);
    return 0;
}
