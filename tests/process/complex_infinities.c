/* Every product of complex numbers whose parts are zero, finite, huge, infinite or NaN. */
#include <complex.h>
#include <math.h>
#include <stdio.h>

enum { PARTS = 8, COUNT = PARTS * PARTS };
static double complex values[COUNT], products[COUNT][COUNT];
static float complex narrow[COUNT][COUNT];

static __attribute__((noinline)) void kernel(int n, const double complex *z, double complex (*out)[COUNT]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) out[i][j] = z[i] * z[j];
}

static __attribute__((noinline)) void kernel_mixed(int n, const double complex *z, float complex (*out)[COUNT]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) out[i][j] = cimag(z[i]) - creal(z[i]) * conj(z[j]) * I;
}

static void show(double part) { isnan(part) ? printf("nan ") : printf("%a ", part); }

int main(void) {
    volatile double parts[PARTS] = {0, -0.0, 1.5, -2, 1e300, INFINITY, -INFINITY, NAN};
    volatile int count = COUNT;
    for (int at = 0; at < COUNT; at++) values[at] = CMPLX(parts[at / PARTS], parts[at % PARTS]);
    kernel(count, values, products);
    kernel_mixed(count, values, narrow);
    for (int i = 0; i < COUNT; i++, puts(""))
        for (int j = 0; j < COUNT; j++)
            show(creal(products[i][j])), show(cimag(products[i][j])), show(creal(narrow[i][j])), show(cimag(narrow[i][j]));
}
