/* family: search */
/* How many leading samples of two recordings are equal. */
#include "corpus.h"

KERNEL int kernel(int n, const int16_t *a, const int16_t *b) {
    int length = 0;
    while (length < n && a[length] == b[length])
        length++;
    return length;
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1200000, 9000000), length;
    int16_t *a = shorts(n, 5, 5), *b = shorts(n, 5, 5);
    b[n - 3] = 6;
    TIMED(length = kernel(n, a, b));
    report_ints("length", &length, 1);
    return 0;
}
