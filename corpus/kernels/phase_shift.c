/* family: signal */
/* shapes: 9000 1, 400 14, 5 6000, 70 90, 30000 4 */
/* Turns each line of complex samples by a phase of its own. */
#include "corpus.h"

struct sample { double re, im; };

KERNEL void kernel(int lines, int n, const struct sample *phase, struct sample in[lines][n], struct sample out[lines][n]) {
    for (int line = 0; line < lines; line++)
        for (int k = 0; k < n; k++) {
            out[line][k].re = in[line][k].re * phase[line].re - in[line][k].im * phase[line].im;
            out[line][k].im = in[line][k].re * phase[line].im + in[line][k].im * phase[line].re;
        }
}

int main(int argc, char **argv) {
    int lines = extent(argc, argv, 1, 800), n = extent(argc, argv, 2, 700);
    void *phase = doubles(2 * lines, -1, 1);
    void *in = doubles((size_t)2 * lines * n, -1, 1);
    void *out = doubles((size_t)2 * lines * n, 0, 0);
    TIMED(kernel(lines, n, phase, in, out));
    report_doubles("out", out, (size_t)2 * lines * n);
    return 0;
}
