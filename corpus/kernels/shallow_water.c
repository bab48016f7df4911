/* family: stencil */
/* Linear shallow-water waves: three staggered fields in a struct. */
#include "corpus.h"

struct basin {
    int nx, ny;
    double *height, *u, *v;
};

KERNEL void kernel(struct basin *b, int steps, double g, double depth) {
    for (int t = 0; t < steps; t++) {
        for (int j = 0; j < b->ny - 1; j++)
            for (int i = 0; i < b->nx - 1; i++)
                b->height[j * b->nx + i] -= depth * (b->u[j * b->nx + i + 1] - b->u[j * b->nx + i] +
                                                     b->v[(j + 1) * b->nx + i] - b->v[j * b->nx + i]);
        for (int j = 0; j < b->ny; j++)
            for (int i = 1; i < b->nx; i++)
                b->u[j * b->nx + i] -= g * (b->height[j * b->nx + i] - b->height[j * b->nx + i - 1]);
        for (int j = 1; j < b->ny; j++)
            for (int i = 0; i < b->nx; i++)
                b->v[j * b->nx + i] -= g * (b->height[j * b->nx + i] - b->height[(j - 1) * b->nx + i]);
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 600, 4800);
    void *height = doubles(n * n, -1, 1);
    void *u = doubles(n * n, -1, 1);
    void *v = doubles(n * n, -1, 1);
    struct basin basin = {n, n, height, u, v};
    TIMED(kernel(&basin, 36, 0.25, 0.5));
    report_doubles("height", height, n * n);
    report_doubles("u", u, n * n);
    return 0;
}
