/* family: signal */
/* The discrete Fourier transform from its definition. */
#include "corpus.h"

struct phasor {
    double re, im;
};

KERNEL void kernel(int n, const struct phasor *in, struct phasor *out) {
    for (int k = 0; k < n; k++) {
        double re = 0, im = 0;
        for (int t = 0; t < n; t++) {
            double angle = -6.283185307179586 * k * t / n;
            double c = cos(angle), s = sin(angle);
            re += in[t].re * c - in[t].im * s;
            im += in[t].re * s + in[t].im * c;
        }
        out[k].re = re;
        out[k].im = im;
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1000, 8000);
    void *in = doubles(2 * n, -1, 1);
    void *out = doubles(2 * n, 0, 0);
    TIMED(kernel(n, in, out));
    report_doubles("out", out, 2 * n);
    return 0;
}
