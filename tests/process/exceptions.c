/* No lane, arm or statement that the source does not evaluate raises an exception, or traps. */
#define _GNU_SOURCE
#include <fenv.h>
#include <math.h>
#include <stdio.h>

enum { N = 1003, BAD = FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW };
static double a[N], b[N], c[N], zero;
static int whole[N];
int raised(int exceptions);

#define NEST(name, statement)                                                                                \
    __attribute__((noinline)) static void kernel_##name(int n, double by) {                                  \
        for (int i = 0; i < n; i++) statement;                                                               \
    }
NEST(tail, c[i] += 1 / a[i])
NEST(arm, c[i] += b[i] != 0 ? a[i] / b[i] : a[i] - 1)
NEST(statement, if (b[i] != 0) c[i] = (a[i] + 1) / b[i] * 2)
NEST(invariant, if (by != 0) c[i] += 1 / by; else c[i] += a[i])
NEST(invariant_arm, c[i] += b[i] > 5 ? 1 / by : a[i])
NEST(root, c[i] += b[i] >= 1 ? sqrt(b[i] - 1) : 0)
NEST(conversion, whole[i] += b[i] == 0 ? (int)(b[i] * 1e30) : 0)
NEST(overflow, c[i] += b[i] < 1 ? (b[i] * 1e200) * 1e200 : 1)
NEST(nested, if (b[i] != 0 && a[i] / b[i] > 3) c[i] -= a[i] / b[i])
NEST(remainder, whole[i] += (int)b[i] != 0 ? whole[i] % (int)b[i] : 1)
NEST(real, c[i] += a[i] / b[i])

int main(void) {
    void (*volatile nests[])(int, double) = {
        kernel_tail, kernel_arm, kernel_statement, kernel_invariant, kernel_invariant_arm, kernel_root,
        kernel_conversion, kernel_overflow, kernel_nested, kernel_remainder, kernel_real};
    for (volatile int i = 0; i < N; i++) a[i] = i + 1, b[i] = i % 3;
    for (int traps = 0; traps < 2; traps++)
        for (int at = 0; at < 11 - traps; at++) {
            feclearexcept(FE_ALL_EXCEPT);
            if (traps) feenableexcept(BAD);
            nests[at](N, zero);
            printf("%d: %x %a %d\n", at, raised(BAD), c[N - 3], whole[N - 3]);
        }
}
