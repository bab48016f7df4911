/* family: triangular */
/* The upper triangle of G = decay G + X X'. */
#include "corpus.h"

KERNEL void kernel(int n, int d, double decay, const double *x, double *g) {
    for (int i = 0; i < n; i++)
        for (int j = i; j < n; j++) {
            g[i * n + j] *= decay;
            for (int f = 0; f < d; f++)
                g[i * n + j] += x[i * d + f] * x[j * d + f];
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 640, 3680);
    int d = n - n / 8;
    void *x = doubles(n * d, -1, 1);
    void *g = doubles(n * n, -1, 1);
    TIMED(kernel(n, d, 0.5, x, g));
    report_doubles("g", g, n * n);
    return 0;
}
