/* family: particles */
/* The field at each charge from all the others, in separate arrays. */
#include "corpus.h"

KERNEL void kernel(int n, const double *x, const double *y, const double *charge, double *ex, double *ey) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            if (j == i)
                continue;
            double dx = x[i] - x[j], dy = y[i] - y[j];
            double r2 = dx * dx + dy * dy + 1e-6;
            double strength = charge[j] / (r2 * sqrt(r2));
            ex[i] += strength * dx;
            ey[i] += strength * dy;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2400, 19200);
    void *x = doubles(n, -1, 1);
    void *y = doubles(n, -1, 1);
    void *charge = doubles(n, -1, 1);
    void *ex = doubles(n, 0, 0);
    void *ey = doubles(n, 0, 0);
    TIMED(kernel(n, x, y, charge, ex, ey));
    report_doubles("ex", ex, n);
    report_doubles("ey", ey, n);
    return 0;
}
