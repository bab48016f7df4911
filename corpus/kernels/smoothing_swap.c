/* family: stencil */
/* Nine-point smoothing with buffers swapped by pointer. */
#include "corpus.h"

KERNEL void kernel(int h, int w, int steps, float *from, float *to) {
    for (int t = 0; t < steps; t++) {
#pragma omp parallel for
        for (int y = 1; y < h - 1; y++) {
            const float *above = from + (y - 1) * w, *here = from + y * w, *below = from + (y + 1) * w;
            for (int x = 1; x < w - 1; x++)
                to[y * w + x] = 0.25f * here[x] + 0.125f * (above[x] + below[x] + here[x - 1] + here[x + 1]) +
                                0.0625f * (above[x - 1] + above[x + 1] + below[x - 1] + below[x + 1]);
        }
        float *was = from;
        from = to;
        to = was;
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1000, 8000);
    void *a = floats(n * n, 1, 2);
    void *b = floats(n * n, 1, 2);
    TIMED(kernel(n, n, 50, a, b));
    report_floats("a", a, n * n);
    return 0;
}
