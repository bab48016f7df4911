/* family: euler */
/* Slopes along the rows by van Leer's limiter, capped by the monotonized central one. Few points are steep. */
#include "corpus.h"

#define LESSER(a, b) ((a) <= (b) ? (a) : (b))

KERNEL void kernel(int n, const double *q, const double *width, double *slope) {
    for (int i = 0; i < n; i++)
        for (int j = 1; j < n - 1; j++) {
            double left = (q[i * n + j] - q[i * n + j - 1]) / width[j - 1];
            double right = (q[i * n + j + 1] - q[i * n + j]) / width[j];
            double limited = 0;
            if ((left > 0.9 && right > 0) || (left < -0.9 && right < 0)) {
                double harmonic = 2 * fabs(left) * fabs(right) / (fabs(left) + fabs(right));
                double central = fabs(left + right) / (1 + width[j] / width[j - 1]);
                limited = (left > 0 ? 1 : -1) * LESSER(harmonic, LESSER(central, 2 * LESSER(fabs(left), fabs(right))));
            }
            slope[i * n + j] = limited;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 600, 7000);
    void *q = doubles(n * n, 1, 2), *width = doubles(n, 0.9, 1.1), *slope = doubles(n * n, 0, 0);
    TIMED(kernel(n, q, width, slope));
    report_doubles("slope", slope, n * n);
    return 0;
}
