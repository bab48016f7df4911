/* family: stencil */
/* The residual of a diffusion with varying conductivity, and its squared norm. */
#include "corpus.h"

KERNEL float kernel(int n, const float *k, const float *u, const float *f, float *r) {
    float norm = 0;
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++) {
            int at = i * n + j;
            float flow = (k[at] + k[at - 1]) * (u[at - 1] - u[at]) + (k[at] + k[at + 1]) * (u[at + 1] - u[at]) +
                         (k[at] + k[at - n]) * (u[at - n] - u[at]) + (k[at] + k[at + n]) * (u[at + n] - u[at]);
            float residual = f[at] + 0.5f * flow;
            r[at] = residual;
            norm += residual * residual;
        }
    return norm;
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 700, 2000);
    void *k = floats(n * n, 1, 2), *u = floats(n * n, -1, 1), *f = floats(n * n, -1, 1), *r = floats(n * n, 0, 0);
    float norm;
    TIMED(norm = kernel(n, k, u, f, r));
    report_floats("r", r, n * n);
    report_floats("norm", &norm, 1);
    return 0;
}
