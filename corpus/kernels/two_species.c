/* family: stencil */
/* Two substances that react and diffuse, each with two buffers that take turns. */
#include "corpus.h"

KERNEL void kernel(int n, int steps, float *a, float *b, float *next_a, float *next_b) {
    for (int t = 0; t < steps; t++) {
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++) {
                int at = y * n + x;
                float eaten = 0.05f * a[at] * b[at];
                next_a[at] = 0.3f * a[at] + 0.18f * (a[at - n] + a[at - 1] + a[at + 1] + a[at + n]) - eaten;
                next_b[at] = 0.6f * b[at] + 0.09f * (b[at - n] + b[at - 1] + b[at + 1] + b[at + n]) + eaten;
            }
        float *old_a = a, *old_b = b;
        a = next_a, next_a = old_a;
        b = next_b, next_b = old_b;
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1600, 16000);
    void *a = floats(n * n, 0.5, 1), *b = floats(n * n, 0.5, 1);
    void *next_a = floats(n * n, 1, 1), *next_b = floats(n * n, 1, 1);
    TIMED(kernel(n, 20, a, b, next_a, next_b));
    report_floats("a", a, n * n);
    report_floats("b", b, n * n);
    return 0;
}
