/* family: neural */
/* Pooling over 3 by 3 windows, two apart. */
#include "corpus.h"

KERNEL void kernel(int planes, int n, const float *in, float *out) {
    int wide = 2 * n + 1;
    for (int p = 0; p < planes; p++)
        for (int y = 0; y < n; y++)
            for (int x = 0; x < n; x++) {
                float top = -1e30f;
                for (int v = 0; v < 3; v++)
                    for (int u = 0; u < 3; u++) {
                        float value = in[(p * wide + 2 * y + v) * wide + 2 * x + u];
                        top = value > top ? value : top;
                    }
                out[(p * n + y) * n + x] = top;
            }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 200, 1600);
    void *in = floats(64 * (2 * n + 1) * (2 * n + 1), -1, 1);
    void *out = floats(64 * n * n, 0, 0);
    TIMED(kernel(64, n, in, out));
    report_floats("out", out, 64 * n * n);
    return 0;
}
