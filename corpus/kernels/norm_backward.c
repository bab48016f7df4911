/* family: neural */
/* The gradients of root-mean-square normalization. */
#include "corpus.h"

KERNEL void kernel(int rows, int c, float x[rows][c], float dy[rows][c], const float *gain,
                   const float *scale, float dx[rows][c], float *dgain) {
    for (int r = 0; r < rows; r++) {
        float along = 0;
        for (int i = 0; i < c; i++)
            along += dy[r][i] * gain[i] * x[r][i];
        along *= scale[r] * scale[r] / c;
        for (int i = 0; i < c; i++) {
            dgain[i] += dy[r][i] * x[r][i] * scale[r];
            dx[r][i] += scale[r] * (dy[r][i] * gain[i] - x[r][i] * along);
        }
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 5000, 20000);
    void *x = floats(n * 768, -1, 1);
    void *dy = floats(n * 768, -1, 1);
    void *gain = floats(768, -1, 1);
    void *scale = floats(n, 1, 2);
    void *dx = floats(n * 768, 0, 0);
    void *dgain = floats(768, 0, 0);
    TIMED(kernel(n, 768, x, dy, gain, scale, dx, dgain));
    report_floats("dx", dx, n * 768);
    report_floats("dgain", dgain, 768);
    return 0;
}
