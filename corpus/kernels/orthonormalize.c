/* family: solver */
/* Modified Gram-Schmidt on the columns of a matrix, in place. */
#include "corpus.h"

KERNEL void kernel(int m, int n, double *q, double *r) {
    for (int done = 0; done < n; done++) {
        double squares = 0;
        for (int i = 0; i < m; i++)
            squares += q[i * n + done] * q[i * n + done];
        double length = r[done * n + done] = sqrt(squares);
        for (int i = 0; i < m; i++)
            q[i * n + done] /= length;
        for (int later = done + 1; later < n; later++) {
            double along = 0;
            for (int i = 0; i < m; i++)
                along += q[i * n + done] * q[i * n + later];
            for (int i = 0; i < m; i++)
                q[i * n + later] -= along * q[i * n + done];
            r[done * n + later] = along;
        }
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 440, 2240);
    int m = n + n / 3;
    void *q = doubles(m * n, -1, 1);
    void *r = doubles(n * n, 0, 0);
    TIMED(kernel(m, n, q, r));
    report_doubles("q", q, m * n);
    report_doubles("r", r, n * n);
    return 0;
}
