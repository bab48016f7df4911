/* family: stencil */
/* The Jacobian of Euler's flux along x, a matrix of five by five for each cell. */
#include "corpus.h"

KERNEL void kernel(int n, double state[n][n][5], double jacobian[n][n][5][5]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double (*a)[5] = jacobian[i][j], *q = state[i][j], volume = 1 / q[0];
            double u = q[1] * volume, v = q[2] * volume, w = q[3] * volume;
            double motion = 0.2 * (u * u + v * v + w * w), enthalpy = 1.4 * q[4] * volume - motion;
            a[0][0] = 0, a[0][1] = 1, a[0][2] = 0, a[0][3] = 0, a[0][4] = 0;
            a[1][0] = motion - u * u, a[1][1] = 1.6 * u, a[1][2] = -0.4 * v, a[1][3] = -0.4 * w, a[1][4] = 0.4;
            a[2][0] = -u * v, a[2][1] = v, a[2][2] = u, a[2][3] = 0, a[2][4] = 0;
            a[3][0] = -u * w, a[3][1] = w, a[3][2] = 0, a[3][3] = u, a[3][4] = 0;
            a[4][0] = u * (motion - enthalpy), a[4][1] = enthalpy - 0.4 * u * u;
            a[4][2] = -0.4 * u * v, a[4][3] = -0.4 * u * w, a[4][4] = 1.4 * u;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 300, 2400);
    void *state = doubles(5 * n * n, 1, 2), *jacobian = doubles(25 * n * n, 0, 0);
    TIMED(kernel(n, state, jacobian));
    report_doubles("jacobian", jacobian, 25 * n * n);
    return 0;
}
