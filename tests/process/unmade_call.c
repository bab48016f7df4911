#include <errno.h>
#include <math.h>
#include <stdio.h>

double a[5000], b[5000];

__attribute__((noinline)) void kernel(int n) {
    for (int i = 0; i < n; i++) a[i] = b[i] > 1 ? log(0.0) : b[i] / 3;
}

int main(int argc, char **argv) {
    errno = 0;
    kernel(4999 + argc);
    printf("%d\n", errno);
}
