/* family: elementwise */
/* A smooth rectifier, through bumped pointers. */
#include "corpus.h"

KERNEL void kernel(int n, const float *in, float *out) {
    while (n--) {
        float x = *in++;
        *out++ = x * tanhf(log1pf(expf(x)));
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1200000, 24000000);
    void *in = floats(n, -4, 4);
    void *out = floats(n, 0, 0);
    TIMED(kernel(n, in, out));
    report_floats("out", out, n);
    return 0;
}
