/* family: particles */
/* The densities of a lattice gas relax towards their mean, except in solid cells. */
#include "corpus.h"

struct cell {
    float density[5];
};
static const float share[5] = {1 / 3.f, 1 / 6.f, 1 / 6.f, 1 / 6.f, 1 / 6.f};

KERNEL void kernel(int h, int w, const int *solid, struct cell *cells) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) {
            if (solid[y * w + x])
                continue;
            float total = 0;
            for (int q = 0; q < 5; q++)
                total += cells[y * w + x].density[q];
            for (int q = 0; q < 5; q++)
                cells[y * w + x].density[q] += 0.7f * (share[q] * total - cells[y * w + x].density[q]);
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 900, 12000);
    void *solid = ints(n * n, 0, 1.03125), *cells = floats(5 * n * n, 0.5, 1);
    TIMED(kernel(n, n, solid, cells));
    report_floats("cells", cells, 5 * n * n);
    return 0;
}
