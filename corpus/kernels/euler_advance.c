/* family: euler */
/* One Runge-Kutta stage of a gas, through tables of rows of structs. */
#include "corpus.h"

struct state {
    double mass, mx, my, energy;
};

KERNEL void kernel(int n, double dt, double **area, struct state **residual, struct state **damping,
                   struct state **u) {
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++) {
            double step = dt / area[i][j];
            u[i][j].mass -= step * (residual[i][j].mass - damping[i][j].mass);
            u[i][j].mx -= step * (residual[i][j].mx - damping[i][j].mx);
            u[i][j].my -= step * (residual[i][j].my - damping[i][j].my);
            u[i][j].energy -= step * (residual[i][j].energy - damping[i][j].energy);
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 800, 6400);
    size_t row = n * sizeof(struct state);
    void *cells = doubles(4 * n * n, 1, 2);
    double **area = rows_of(doubles(n * n, 1, 2), n, n * sizeof(double));
    struct state **residual = rows_of(doubles(4 * n * n, -1, 1), n, row);
    struct state **damping = rows_of(doubles(4 * n * n, -1, 1), n, row);
    struct state **u = rows_of(cells, n, row);
    TIMED(kernel(n, 0.01, area, residual, damping, u));
    report_doubles("cells", cells, 4 * n * n);
    return 0;
}
