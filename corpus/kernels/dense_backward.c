/* family: neural */
/* The gradients of a fully connected layer. */
#include "corpus.h"

KERNEL void kernel(int batch, int in, int out, const float *x, const float *w, const float *dy, float *dx,
                   float *dw, float *dbias) {
    for (int b = 0; b < batch; b++)
        for (int o = 0; o < out; o++) {
            float d = dy[b * out + o];
            dbias[o] += d;
            for (int i = 0; i < in; i++) {
                dx[b * in + i] += d * w[o * in + i];
                dw[o * in + i] += d * x[b * in + i];
            }
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 600, 4800);
    void *x = floats(256 * n, -1, 1);
    void *w = floats(n * n, -1, 1);
    void *dy = floats(256 * n, -1, 1);
    void *dx = floats(256 * n, 0, 0);
    void *dw = floats(n * n, 0, 0);
    void *dbias = floats(n, 0, 0);
    TIMED(kernel(256, n, n, x, w, dy, dx, dw, dbias));
    report_floats("dx", dx, 256 * n);
    report_floats("dw", dw, n * n);
    report_floats("dbias", dbias, n);
    return 0;
}
