/* family: neural */
/* A 3 by 3 convolution layer with zero padding, bias and rectifier. */
#include "corpus.h"

KERNEL void kernel(int n, int ci, int co, float in[n][n][ci], float weight[3][3][ci][co], const float *bias,
                   float out[n][n][co]) {
    for (int y = 0; y < n; y++)
        for (int x = 0; x < n; x++)
            for (int o = 0; o < co; o++) {
                float v = bias[o];
                for (int r = 0; r < 3; r++)
                    for (int s = 0; s < 3; s++) {
                        int row = y + r - 1, col = x + s - 1;
                        if (row < 0 || row >= n || col < 0 || col >= n)
                            continue;
                        for (int i = 0; i < ci; i++)
                            v += in[row][col][i] * weight[r][s][i][o];
                    }
                out[y][x][o] = v > 0 ? v : 0;
            }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 40, 160);
    void *in = floats(n * n * 32, -1, 1);
    void *weight = floats(9 * 32 * 64, -1, 1);
    void *bias = floats(64, -1, 1);
    void *out = floats(n * n * 64, 0, 0);
    TIMED(kernel(n, 32, 64, in, weight, bias, out));
    report_floats("out", out, n * n * 64);
    return 0;
}
