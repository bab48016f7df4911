/* family: euler */
/* The flux of a gas along x. */
#include "corpus.h"

struct state {
    double mass, mx, my, energy;
};

KERNEL void kernel(int n, struct state u[n][n], double p[n][n], struct state f[n][n]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double speed = u[i][j].mx / u[i][j].mass;
            f[i][j].mass = u[i][j].mx;
            f[i][j].mx = u[i][j].mx * speed + p[i][j];
            f[i][j].my = u[i][j].my * speed;
            f[i][j].energy = (u[i][j].energy + p[i][j]) * speed;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1100, 8800);
    void *u = doubles(4 * n * n, 1, 2);
    void *p = doubles(n * n, 1, 2);
    void *f = doubles(4 * n * n, 0, 0);
    TIMED(kernel(n, u, p, f));
    report_doubles("f", f, 4 * n * n);
    return 0;
}
