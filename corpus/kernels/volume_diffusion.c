/* family: stencil */
/* Seven-point diffusion in a box, back and forth between two arrays. */
#include "corpus.h"

#define AT(u, z, y, x) u[((z) * n + (y)) * n + (x)]
#define LAPLACIAN(u)                                                                                         \
    (AT(u, z - 1, y, x) + AT(u, z + 1, y, x) + AT(u, z, y - 1, x) + AT(u, z, y + 1, x) +                     \
     AT(u, z, y, x - 1) + AT(u, z, y, x + 1) - 6 * AT(u, z, y, x))

KERNEL void kernel(int n, int steps, double k, double *p, double *q) {
    for (int t = 0; t < steps; t++) {
        for (int z = 1; z < n - 1; z++)
            for (int y = 1; y < n - 1; y++)
                for (int x = 1; x < n - 1; x++)
                    AT(q, z, y, x) = AT(p, z, y, x) + k * LAPLACIAN(p);
        for (int z = 1; z < n - 1; z++)
            for (int y = 1; y < n - 1; y++)
                for (int x = 1; x < n - 1; x++)
                    AT(p, z, y, x) = AT(q, z, y, x) + k * LAPLACIAN(q);
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 150, 360);
    void *p = doubles(n * n * n, 1, 2);
    void *q = doubles(n * n * n, 1, 2);
    TIMED(kernel(n, 16, 0.125, p, q));
    report_doubles("p", p, n * n * n);
    return 0;
}
