/* family: sparse */
/* Sums weighted feature rows of each node's neighbours. */
#include "corpus.h"

KERNEL void kernel(int n, int degree, int d, const int *neighbour, const float *weight, const float *feature,
                   float *out) {
    for (int v = 0; v < n; v++)
        for (int e = 0; e < degree; e++)
            for (int f = 0; f < d; f++)
                out[v * d + f] += weight[v * degree + e] * feature[neighbour[v * degree + e] * d + f];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 30000, 600000);
    void *neighbour = ints(n * 16, 0, n);
    void *weight = floats(n * 16, -1, 1);
    void *feature = floats(n * 64, -1, 1);
    void *out = floats(n * 64, 0, 0);
    TIMED(kernel(n, 16, 64, neighbour, weight, feature, out));
    report_floats("out", out, n * 64);
    return 0;
}
