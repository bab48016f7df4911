/* family: signal */
/* Each spectrum of a batch times a complex response. */
#include "corpus.h"
#include <complex.h>

KERNEL void kernel(int frames, int bins, const float complex *in, const float complex *response, float complex *out) {
    for (int f = 0; f < frames; f++)
        for (int k = 0; k < bins; k++)
            out[f * bins + k] = in[f * bins + k] * response[k];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 600, 6000);
    void *in = floats(2 * n * n, -1, 1), *response = floats(2 * n, -1, 1), *out = floats(2 * n * n, 0, 0);
    TIMED(kernel(n, n, in, response, out));
    report_floats("out", out, 2 * n * n);
    return 0;
}
