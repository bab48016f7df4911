/* family: triangular */
/* C += S B, reading only the upper triangle of the symmetric S. */
#include "corpus.h"

KERNEL void kernel(int n, const double *s, const double *b, double *c) {
    for (int col = 0; col < n; col++)
        for (int i = 0; i < n; i++) {
            double mirrored = s[i * n + i] * b[i * n + col];
            for (int k = i + 1; k < n; k++) {
                mirrored += s[i * n + k] * b[k * n + col];
                c[k * n + col] += s[i * n + k] * b[i * n + col];
            }
            c[i * n + col] += mirrored;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 500, 3040);
    void *s = doubles(n * n, -1, 1);
    void *b = doubles(n * n, -1, 1);
    void *c = doubles(n * n, -1, 1);
    TIMED(kernel(n, s, b, c));
    report_doubles("c", c, n * n);
    return 0;
}
