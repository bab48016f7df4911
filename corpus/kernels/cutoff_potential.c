/* family: particles */
/* The screened potential at each particle, from those that are within reach. */
#include "corpus.h"

KERNEL void kernel(int n, const double *x, const double *y, double *potential) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double dx = x[i] - x[j], dy = y[i] - y[j], square = dx * dx + dy * dy;
            if (square < 0.0625)
                potential[i] += 1 / (square + 0.015625);
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2500, 40000);
    void *x = doubles(n, 0, 1), *y = doubles(n, 0, 1), *potential = doubles(n, 0, 0);
    TIMED(kernel(n, x, y, potential));
    report_doubles("potential", potential, n);
    return 0;
}
