/* family: neural */
/* Each query reads a softmax-weighted mix of values, with one scratch row of weights. */
#include "corpus.h"

KERNEL void kernel(int heads, int n, int d, float query[heads][n][d], float key[heads][n][d],
                   float value[heads][n][d], float *weight, float read[heads][n][d]) {
    for (int h = 0; h < heads; h++)
        for (int q = 0; q < n; q++) {
            float total = 0;
            for (int m = 0; m < n; m++) {
                float match = 0;
                for (int f = 0; f < d; f++)
                    match += query[h][q][f] * key[h][m][f];
                weight[m] = expf(match / 8);
                total += weight[m];
            }
            for (int m = 0; m < n; m++)
                for (int f = 0; f < d; f++)
                    read[h][q][f] += weight[m] / total * value[h][m][f];
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 360, 2880);
    void *query = floats(256 * n, -1, 1);
    void *key = floats(256 * n, -1, 1);
    void *value = floats(256 * n, -1, 1);
    void *weight = floats(n, 0, 0);
    void *read = floats(256 * n, 0, 0);
    TIMED(kernel(4, n, 64, query, key, value, weight, read));
    report_floats("read", read, 256 * n);
    return 0;
}
