/* family: reduction */
/* The greatest difference between two grids, and where it is. */
#include "corpus.h"

KERNEL double kernel(int n, const double *before, const double *after, int *where) {
    double largest = 0;
    int row = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double change = fabs(after[i * n + j] - before[i * n + j]);
            if (change > largest) {
                largest = change;
                row = i;
            }
        }
    *where = row;
    return largest;
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2000, 16000);
    void *before = doubles(n * n, -1, 1);
    void *after = doubles(n * n, -1, 1);
    double largest;
    void *where = ints(1, 0, 0);
    TIMED(largest = kernel(n, before, after, where));
    report_ints("where", where, 1);
    report_doubles("largest", &largest, 1);
    return 0;
}
