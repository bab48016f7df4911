/* family: statistics */
/* Euclidean distances between two sets of points. */
#include "corpus.h"

static inline float square(float x) {
    return x * x;
}

KERNEL void kernel(int n, int d, const float *p, const float *q, float *distance) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int k = 0; k < d; k++)
                sum += square(p[i * d + k] - q[j * d + k]);
            distance[i * n + j] = sqrtf(sum);
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 600, 4800);
    void *p = floats(n * 96, -1, 1);
    void *q = floats(n * 96, -1, 1);
    void *distance = floats(n * n, 0, 0);
    TIMED(kernel(n, 96, p, q, distance));
    report_floats("distance", distance, n * n);
    return 0;
}
