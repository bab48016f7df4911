/* family: stencil */
/* Lax-Wendroff advection on a ring, copied back each step. */
#include "corpus.h"

KERNEL void kernel(int n, int steps, float c, float *u, float *next) {
    for (int t = 0; t < steps; t++) {
        for (int i = 0; i < n; i++) {
            float west = u[(i + n - 1) % n], east = u[(i + 1) % n];
            next[i] = u[i] - 0.5f * c * (east - west) + 0.5f * c * c * (east - 2 * u[i] + west);
        }
        for (int i = 0; i < n; i++)
            u[i] = next[i];
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 400000, 8000000);
    void *u = floats(n, 1, 2);
    void *next = floats(n, 0, 0);
    TIMED(kernel(n, 16, 0.5f, u, next));
    report_floats("u", u, n);
    return 0;
}
