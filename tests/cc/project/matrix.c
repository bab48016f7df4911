#include "matrix.h"

void multiply(int n, const double *a, const double *b, double *c) {
    int i, j, k;
    for (i = 0; i < n; i++)
        for (j = 0; j < n; j++)
            for (k = 0; k < n; k++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}

/* gcc warns about this once preprocessing has removed the comment. */
int classify(int code) {
    int score = 0;
    switch (code) {
    case 0:
        score++;
        /* fall through */
    default:
        score++;
    }
    return score;
}
