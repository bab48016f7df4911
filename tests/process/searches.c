/* Searches whose bounds overstate the memory that there is, with NaNs beyond where they end. */
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>

#define KERNEL static __attribute__((noinline))
enum { PAGE = 4096, BYTES = 3 * PAGE, FAR = 1 << 20 };
int raised(int exceptions);

KERNEL int kernel_forwards(int n, const int *v, int key) {
    for (int i = 0; i < n; i++)
        if (v[i] == key) return i;
    return -1;
}

KERNEL long kernel_backwards(const short *end, long n) {
    const short *at = end;
    while (n-- > 0 && *--at != 7) {}
    return end - at;
}

KERNEL int kernel_mismatch(const unsigned char *a, const unsigned char *b, unsigned long n) {
    for (unsigned long i = 0; i < n; i++) {
        int apart = a[i] - b[i];
        if (apart) return apart * 100000 + i;
    }
    return 0;
}

KERNEL int kernel_threshold(int n, const float *x) {
    int i, found = 0;
    for (i = 0; !found && i < n; i++)
        if (x[i] > 1) found = 1;
    return i;
}

static void *fenced(void) {
    char *pages = mmap(0, BYTES + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + PAGE, BYTES, PROT_READ | PROT_WRITE);
    return pages + PAGE;
}

int main(void) {
    int *ints = fenced();
    short *shorts = fenced();
    unsigned char *a = fenced(), *b = fenced();
    float *floats = fenced();
    ints[BYTES / 4 - 1] = shorts[0] = a[BYTES - 1] = 7;
    floats[2001] = 2, floats[2002] = NAN;
    for (int start = 0; start < 70; start++) {
        printf("%d %d ", kernel_forwards(FAR, ints + start, 7), kernel_forwards(2000 + start, ints, 7));
        printf("%ld ", kernel_backwards(shorts + BYTES / 2 - start, FAR));
        printf("%d ", kernel_mismatch(a + 70 + start, b + 70 + start - start % 3, FAR));
        printf("%d\n", kernel_threshold(FAR, floats + start));
    }
    printf("%d\n", raised(FE_INVALID));
    floats[1000] = NAN;
    printf("%d ", kernel_threshold(FAR, floats));
    printf("%d\n", raised(FE_INVALID));
}
