/* family: dynamic */
/* Dynamic time warping of two signals. */
#include "corpus.h"

static inline float least(float a, float b) {
    return a < b ? a : b;
}

KERNEL void kernel(int n, const float *x, const float *y, float *cost) {
    for (int i = 1; i < n; i++)
        for (int j = 1; j < n; j++)
            cost[i * n + j] = fabsf(x[i] - y[j]) + least(cost[(i - 1) * n + j - 1],
                                                         least(cost[(i - 1) * n + j], cost[i * n + j - 1]));
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1900, 15200);
    void *x = floats(n, -1, 1);
    void *y = floats(n, -1, 1);
    void *cost = floats(n * n, 0, 1);
    TIMED(kernel(n, x, y, cost));
    report_floats("cost", cost, n * n);
    return 0;
}
