/* family: livermore */
/* Livermore loop 11: running sums, of several series. */
#include "corpus.h"

KERNEL void kernel(int n, int series, const float *y, float *x) {
    for (int s = 0; s < series; s++) {
        x[s * n] = y[s * n];
        for (int k = 1; k < n; k++)
            x[s * n + k] = x[s * n + k - 1] + y[s * n + k];
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 200000, 4000000);
    void *y = floats(32 * n, 0, 1);
    void *x = floats(32 * n, 0, 0);
    TIMED(kernel(n, 32, y, x));
    report_floats("x", x, 32 * n);
    return 0;
}
