/* family: signal */
/* Welch's window, computed from a wide counter. */
#include "corpus.h"

KERNEL void kernel(size_t n, const double *x, double *y) {
    double step = 2.0 / n;
    size_t i = 0;
    do {
        double t = i * step - 1;
        y[i] = x[i] * (1 - t * t);
    } while (++i < n);
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 100000, 20000000);
    void *x = doubles(n, -1, 1);
    void *y = doubles(n, 0, 0);
    TIMED(kernel(n, x, y));
    report_doubles("y", y, n);
    return 0;
}
