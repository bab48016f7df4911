/* family: signal */
/* A filter of three taps, whose earlier samples wait in scalars. */
#include "corpus.h"

KERNEL void kernel(int n, const float *x, float *y) {
    float old = 0, older = 0;
    for (int i = 0; i < n; i++) {
        y[i] = 0.5f * x[i] - 0.3f * old + 0.1f * older;
        older = old;
        old = x[i];
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 200000, 20000000);
    void *x = floats(n, -1, 1);
    void *y = floats(n, 0, 0);
    TIMED(kernel(n, x, y));
    report_floats("y", y, n);
    return 0;
}
