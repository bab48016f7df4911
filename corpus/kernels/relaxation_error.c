/* family: stencil */
/* One Jacobi sweep, with the greatest change that it makes. */
#include "corpus.h"

KERNEL double kernel(int n, const double *old, double *new) {
    double error = 0;
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++) {
            new[i * n + j] = (old[(i - 1) * n + j] + old[i * n + j - 1] + old[i * n + j + 1] + old[(i + 1) * n + j]) / 4;
            error = fmax(error, fabs(new[i * n + j] - old[i * n + j]));
        }
    return error;
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1500, 16000);
    void *old = doubles(n * n, -1, 1), *new = doubles(n * n, 1, 1);
    double error;
    TIMED(error = kernel(n, old, new));
    report_doubles("new", new, n * n);
    report_doubles("error", &error, 1);
    return 0;
}
