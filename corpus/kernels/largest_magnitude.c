/* family: search */
/* The index of the element of greatest magnitude, as for a pivot. */
#include "corpus.h"

KERNEL int kernel(int n, const double *x) {
    int pivot = 0;
    for (int i = 1; i < n; i++)
        if (fabs(x[i]) > fabs(x[pivot]))
            pivot = i;
    return pivot;
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 400000, 9000000), pivot;
    void *x = doubles(n, -1, 1);
    TIMED(pivot = kernel(n, x));
    report_ints("pivot", &pivot, 1);
    return 0;
}
