/* Each `omp for` is met by a team that starts elsewhere. Threads must keep their iterations, clauses and barriers. */
#include <omp.h>
#include <stdio.h>

#define APART __attribute__((noinline))
enum { N = 4000, SIDE = 70 };
double a[N], b[N], c[N], grid[SIDE][SIDE], next[SIDE][SIDE], largest, scale;
int owner[N], total;

/* The counter has the name of a global that the callee reads. */
int level = 2;
static double raised(double x) { return level * x; }

APART void kernel_up(int first, int end, double *to, const double *from) {
#pragma omp for nowait
    for (int level = first; level < end; level++) to[level] = raised(from[level]) + level;
}

/* Without a barrier between them, loops of one length rely on getting the same iterations. */
APART void kernel_owner(long first, long last, int self) {
    long i;
#pragma omp for schedule(static) nowait
    for (i = first; i <= last; i += 1) owner[i] = self + (int)b[i];
}

APART void kernel_down(unsigned long end) {
#pragma omp for
    for (unsigned long i = end; i > 0; --i) c[i - 1] = a[i - 1] - i;
}

APART void kernel_sums(int n) {
#pragma omp for reduction(+ : total) reduction(max : largest)
    for (int i = n - 1; i >= 0; i--) {
        total += owner[i];
        if (c[N - 1 - i] > largest) largest = c[N - 1 - i];
    }
}

APART int kernel_rows(int n) {
    int i = -1, j = -2;
    double left = 3, row[SIDE];
#pragma omp for private(j, left, row) firstprivate(scale)
    for (i = 1; i < n - 1; i++) {
        for (j = 0; j < n; j++) row[j] = grid[i - 1][j] + grid[i + 1][j];
        for (j = 1; j < n; j++) left = row[j - 1], next[i][j] = scale * (left + row[j]);
    }
    return i + j + (int)left;
}

static unsigned long digest(const void *data, unsigned long bytes) {
    unsigned long sum = 0;
    while (bytes) sum = 31 * sum + ((const unsigned char *)data)[--bytes];
    return sum;
}

int main(void) {
    static const int counts[] = {N - 5, 3001, 2, 1, 0, -7};
    for (int i = 0; i < N; i++) a[i] = i % 17 * 0.25;
    for (int i = 0; i < SIDE * SIDE; i++) grid[i / SIDE][i % SIDE] = i % 23;
    for (int threads = 1; threads <= 4; threads++)
        for (int at = 0; at < 6; at++) {
            int n = counts[at], kept = 0;
            total = 0, largest = -1e9, scale = threads;
#pragma omp parallel num_threads(threads) reduction(+ : kept)
            {
                kernel_up(5, 5 + n, b, a);
                kernel_owner(5, 4 + n, omp_get_thread_num());
                kernel_down(n < 0 ? 0 : n);
                kernel_sums(n);
                kept += kernel_rows(n < SIDE ? n : SIDE);
            }
            printf("%lx %lx %lx %lx %d %a %d\n", digest(b, sizeof b), digest(owner, sizeof owner), digest(c, sizeof c),
                   digest(next, sizeof next), total, largest, kept);
        }
    kernel_up(0, N, c, b);
    printf("%lx\n", digest(c, sizeof c));
}
