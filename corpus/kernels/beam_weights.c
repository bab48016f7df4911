/* family: matmul */
/* A product of complex matrices, whose first is conjugated and transposed. */
#include "corpus.h"
#include <complex.h>

KERNEL void kernel(int n, const double complex *weights, const double complex *signal, double complex *beams) {
    for (int b = 0; b < n; b++)
        for (int t = 0; t < n; t++) {
            double complex sum = 0;
            for (int a = 0; a < n; a++)
                sum += conj(weights[a * n + b]) * signal[a * n + t];
            beams[b * n + t] = sum;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 230, 2000);
    void *weights = doubles(2 * n * n, -1, 1), *signal = doubles(2 * n * n, -1, 1), *beams = doubles(2 * n * n, 0, 0);
    TIMED(kernel(n, weights, signal, beams));
    report_doubles("beams", beams, 2 * n * n);
    return 0;
}
