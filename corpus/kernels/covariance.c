/* family: statistics */
/* The covariance of the columns of a table, centred in place. */
#include "corpus.h"

KERNEL void kernel(int samples, int d, double *x, double *centre, double *cov) {
    for (int s = 0; s < samples; s++)
        for (int f = 0; f < d; f++)
            centre[f] += x[s * d + f] / samples;
    for (int s = 0; s < samples; s++)
        for (int f = 0; f < d; f++)
            x[s * d + f] -= centre[f];
    for (int f = 0; f < d; f++)
        for (int g = 0; g <= f; g++) {
            double moment = 0;
            for (int s = 0; s < samples; s++)
                moment += x[s * d + f] * x[s * d + g];
            cov[f * d + g] = cov[g * d + f] = moment / (samples - 1);
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 520, 2720);
    int samples = n + n / 2;
    void *x = doubles(samples * n, 0, 4);
    void *centre = doubles(n, 0, 0);
    void *cov = doubles(n * n, 0, 0);
    TIMED(kernel(samples, n, x, centre, cov));
    report_doubles("cov", cov, n * n);
    return 0;
}
