/* family: stencil */
/* Sound on a staggered grid, driven at one point. */
#include "corpus.h"

KERNEL void kernel(int n, int steps, const float *signal, float *p, float *u, float *v) {
    for (int t = 0; t < steps; t++) {
        for (int y = 0; y < n - 1; y++)
            for (int x = 0; x < n - 1; x++) {
                u[y * n + x] -= 0.5f * (p[y * n + x + 1] - p[y * n + x]);
                v[y * n + x] -= 0.5f * (p[(y + 1) * n + x] - p[y * n + x]);
            }
        for (int y = 1; y < n; y++)
            for (int x = 1; x < n; x++)
                p[y * n + x] -= 0.5f * (u[y * n + x] - u[y * n + x - 1] + v[y * n + x] - v[(y - 1) * n + x]);
        p[n / 2 * n + n / 3] += signal[t];
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1400, 16000);
    void *signal = floats(24, -1, 1);
    void *p = floats(n * n, -1, 1), *u = floats(n * n, -1, 1), *v = floats(n * n, -1, 1);
    TIMED(kernel(n, 24, signal, p, u, v));
    report_floats("p", p, n * n);
    return 0;
}
