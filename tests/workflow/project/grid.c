#include "grid.h"

void multiply(int n, const double *a, const double *b, double *c) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

void shift(int n, double *to, const double *from) {
    for (int i = 0; i < n - 1; i++) /* <script>alert("&")</script> */
        for (int j = 0; j < n; j++) to[i * n + j] = from[i * n + j] / (j + 1) + 1;
}

void unused(int n, double *a, const double *b) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) a[i] += b[i * n + j] / a[i];
}
