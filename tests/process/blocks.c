/* Blocks of one matrix, as a factorization passes them: their rows alternate in memory. */
#include <stdio.h>

enum { N = 60, HALF = N / 2 };
static double matrix[N * N];

static __attribute__((noinline)) void kernel(int n, int pitch, double *c, const double *a, const double *column) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) c[i * pitch + j] -= column[i * pitch] * a[i * pitch + j];
}

static __attribute__((noinline)) void overlapping(int n, int pitch, double *c, const double *a) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) c[i * pitch + j] -= a[i * pitch + j] / 2;
}

int main(void) {
    volatile int n = HALF, pitch = N;
    for (int at = 0; at < N * N; at++) matrix[at] = at % 17 / 16.0;
    kernel(n, pitch, matrix + HALF, matrix, matrix + HALF - 1);
    kernel(n, pitch, matrix + N, matrix + HALF, matrix + N - 1);
    overlapping(n, pitch, matrix + HALF - 1, matrix);
    overlapping(n, pitch, matrix + N, matrix + HALF + 1);
    for (int at = 0; at < N * N; at++) printf("%a\n", matrix[at]);
}
