/* family: sweep */
/* Red-black relaxation. */
#include "corpus.h"

KERNEL void kernel(int n, int sweeps, float *p, const float *rhs) {
    for (int s = 0; s < sweeps; s++)
        for (int colour = 0; colour < 2; colour++)
            for (int i = 1; i < n - 1; i++)
                for (int j = 1 + (i + colour) % 2; j < n - 1; j += 2)
                    p[i * n + j] = 0.25f * (p[(i - 1) * n + j] + p[(i + 1) * n + j] + p[i * n + j - 1] +
                                            p[i * n + j + 1] - rhs[i * n + j]);
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 800, 6400);
    void *p = floats(n * n, 1, 2);
    void *rhs = floats(n * n, -1, 1);
    TIMED(kernel(n, 30, p, rhs));
    report_floats("p", p, n * n);
    return 0;
}
