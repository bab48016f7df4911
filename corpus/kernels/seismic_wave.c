/* family: stencil */
/* A fourth-order acoustic wave in a volume, with two time levels swapped by pointer. */
#include "corpus.h"

KERNEL void kernel(int n, int steps, float speed[n][n][n], float (*now)[n][n], float (*other)[n][n]) {
    for (int t = 0; t < steps; t++) {
        for (int i = 2; i < n - 2; i++)
            for (int j = 2; j < n - 2; j++)
                for (int k = 2; k < n - 2; k++) {
                    float near = now[i - 1][j][k] + now[i + 1][j][k] + now[i][j - 1][k] + now[i][j + 1][k] +
                                 now[i][j][k - 1] + now[i][j][k + 1];
                    float far = now[i - 2][j][k] + now[i + 2][j][k] + now[i][j - 2][k] + now[i][j + 2][k] +
                                now[i][j][k - 2] + now[i][j][k + 2];
                    other[i][j][k] = 2 * now[i][j][k] - other[i][j][k] +
                                     speed[i][j][k] * (16 * near - far - 90 * now[i][j][k]);
                }
        float (*was)[n][n] = now;
        now = other;
        other = was;
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 110, 440);
    void *speed = floats(n * n * n, 0x1p-8, 0x1p-7);
    void *now = floats(n * n * n, -1, 1);
    void *other = floats(n * n * n, -1, 1);
    TIMED(kernel(n, 12, speed, now, other));
    report_floats("now", now, n * n * n);
    return 0;
}
