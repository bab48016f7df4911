/* The programs of the runtime's benchmark, chosen by a macro. Each prints its figures, one to a line. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static float *floats(size_t count) { return memset(malloc(count * sizeof(float)), 0x3c, count * sizeof(float)); }

#if defined(NOTHING) || defined(SHORT)
static void blend(int n, const float *x, float *y) {
    for (int i = 0; i < n; i++) y[i] = 0.75f * x[i] + 0.25f * y[i];
}
static void (*volatile call)(int, const float *, float *) = blend;
#else
__attribute__((noinline)) void multiply(int n, const float *a, const float *b, float *c) {
    for (int i = 0; i < n; i++)
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}
#endif

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 0;
#if defined(NOTHING) /* Its peak memory in kB. */
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (sscanf(line, "VmHWM: %d", &n) == 1) printf("%d\n", n);
#elif defined(SHORT) /* The seconds of many entries of length n. */
    float *x = floats(n), *y = floats(n);
    double began = now();
    for (long left = 1500000000L / (n + 30); left; left--) call(n, x, y);
    printf("%f\n", now() - began);
#else /* For each of so many seconds, or once, the mean seconds of an entry. */
    float *a = floats(n * n), *b = floats(n * n), *c = floats(n * n);
    int seconds = argc > 2 ? atoi(argv[2]) : 0, left = seconds;
    do {
        double began = now();
        int entries = 0;
        do multiply(n, a, b, c), entries++;
        while (seconds && now() < began + 1);
        printf("%.9f\n", (now() - began) / entries);
    } while (--left > 0);
#endif
}
