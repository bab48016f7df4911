/* family: particles */
/* shapes: 30000 2, 4000 20, 6 30000, 150 130, 900 300 */
/* A step of velocities and positions that are tables of rows. */
#include "corpus.h"

KERNEL void kernel(int n, int axes, double dt, double **force, double **velocity, double **position) {
    for (int i = 0; i < n; i++)
        for (int d = 0; d < axes; d++) {
            velocity[i][d] += dt * force[i][d];
            position[i][d] += dt * velocity[i][d];
        }
}

int main(int argc, char **argv) {
    int n = extent(argc, argv, 1, 700), axes = extent(argc, argv, 2, 900);
    size_t row = axes * sizeof(double);
    double *all = doubles((size_t)3 * n * axes, -1, 1);
    void *force = rows_of(all, n, 3 * row);
    void *velocity = rows_of(all + axes, n, 3 * row);
    void *position = rows_of(all + 2 * axes, n, 3 * row);
    TIMED(kernel(n, axes, 0.125, force, velocity, position));
    report_doubles("all", all, (size_t)3 * n * axes);
    return 0;
}
