/* family: matmul */
/* One step of a block elimination: a product of two fixed blocks is taken off a third. */
#include "corpus.h"

enum { ORDER = 24 };

KERNEL void kernel(double *rest, const double *left, const double *upper) {
    for (int row = 0; row < ORDER; row++)
        for (int k = 0; k < ORDER; k++)
            for (int column = 0; column < ORDER; column++)
                rest[row * ORDER + column] -= left[row * ORDER + k] * upper[k * ORDER + column];
}

int main(int argc, char **argv) {
    int blocks = size(argc, argv, 40, 4000), each = ORDER * ORDER;
    double *rest = doubles(blocks * each, -1, 1), *left = doubles(each, -1, 1), *upper = doubles(each, -1, 1);
    TIMED(for (volatile int block = 0; block < blocks; block++) kernel(rest + block * each, left, upper));
    report_doubles("rest", rest, blocks * each);
    return 0;
}
