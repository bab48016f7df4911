/* errno is that of the last call that failed, in the order of the source. */
#include <errno.h>
#include <math.h>
#include <stdio.h>

enum { N = 150 };
static double a[N][N], b[N][N], c[N][N];

__attribute__((noinline)) static void kernel_columns(int n) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) c[j][i] = log(a[j][i]);
}

__attribute__((noinline)) static void kernel_two_calls(int n) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            b[i][j] = exp(1000 * (1 - a[i][j] * a[i][j]));
            c[i][j] = sqrt(a[i][j]);
        }
}

int main(void) {
    static const int places[][4] = {{N - 1, 0, 0, N - 1}, {0, N - 1, N - 1, 0}, {5, 8, 5, 9}, {5, 9, 5, 8}};
    void (*volatile nests[])(int) = {kernel_columns, kernel_two_calls};
    for (int at = 0; at < 8; at++) {
        const int *place = places[at / 2];
        for (volatile int i = 0; i < N * N; i++) a[i / N][i % N] = 1;
        a[place[0]][place[1]] = 0, a[place[2]][place[3]] = -1;
        errno = 0;
        nests[at % 2](N);
        printf("%d\n", errno);
    }
}
