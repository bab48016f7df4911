/* family: neural */
/* A one-dimensional convolution layer with zero padding. */
#include "corpus.h"

struct layer {
    int inputs, outputs, width;
    const float *weight, *bias;
};

KERNEL void kernel(const struct layer *l, int length, const float *in, float *out) {
    for (int o = 0; o < l->outputs; o++)
        for (int t = 0; t < length; t++) {
            float acc = l->bias[o];
            for (int i = 0; i < l->inputs; i++)
                for (int k = 0; k < l->width; k++) {
                    int at = t + k - l->width / 2;
                    if (at >= 0 && at < length)
                        acc += l->weight[(o * l->inputs + i) * l->width + k] * in[i * length + at];
                }
            out[o * length + t] = acc;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2400, 19200);
    void *weight = floats(40 * 48 * 5, -1, 1);
    void *bias = floats(48, -1, 1);
    void *in = floats(40 * n, -1, 1);
    void *out = floats(48 * n, 0, 0);
    struct layer layer = {40, 48, 5, weight, bias};
    TIMED(kernel(&layer, n, in, out));
    report_floats("out", out, 48 * n);
    return 0;
}
