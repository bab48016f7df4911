/* family: statistics */
/* The nearest centre of each point. */
#include "corpus.h"

KERNEL void kernel(int n, int k, int d, const float *points, const float *centres, int *label) {
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
        float best = 1e30f;
        int nearest = 0;
        for (int c = 0; c < k; c++) {
            float dist = 0;
            for (int f = 0; f < d; f++) {
                float diff = points[i * d + f] - centres[c * d + f];
                dist += diff * diff;
            }
            if (dist < best) {
                best = dist;
                nearest = c;
            }
        }
        label[i] = nearest;
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 24000, 480000);
    void *points = floats(n * 32, -1, 1);
    void *centres = floats(48 * 32, -1, 1);
    void *label = ints(n, 0, 0);
    TIMED(kernel(n, 48, 32, points, centres, label));
    report_ints("label", label, n);
    return 0;
}
