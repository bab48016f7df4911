/* family: euler */
/* Transport down the columns, with differences taken against the wind. */
#include "corpus.h"

KERNEL void kernel(int n, const double *wind, const double *q, double *next) {
    for (int i = 2; i < n - 2; i++)
        for (int j = 0; j < n; j++) {
            int near = i + 1, far = i + 2;
            if (wind[i * n + j] > 0)
                near = i - 1, far = i - 2;
            double slope = 3 * q[i * n + j] - 4 * q[near * n + j] + q[far * n + j];
            next[i * n + j] = q[i * n + j] - 0.05 * fabs(wind[i * n + j]) * slope;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 700, 7000);
    void *wind = doubles(n * n, -0.1, 1), *q = doubles(n * n, 1, 2), *next = doubles(n * n, 0, 0);
    TIMED(kernel(n, wind, q, next));
    report_doubles("next", next, n * n);
    return 0;
}
