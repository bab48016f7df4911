/* family: signal */
/* A finite impulse response filter. */
#include "corpus.h"

KERNEL void kernel(size_t n, size_t taps, const float *h, const float *x, float *y) {
    for (size_t i = taps - 1; i < n; i++) {
        float acc = 0;
        for (size_t k = 0; k < taps; k++)
            acc += h[k] * x[i - k];
        y[i] = acc;
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 400000, 8000000);
    void *h = floats(96, -1, 1);
    void *x = floats(n, -1, 1);
    void *y = floats(n, 0, 0);
    TIMED(kernel(n, 96, h, x, y));
    report_floats("y", y, n);
    return 0;
}
