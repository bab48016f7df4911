// recipe: sink; tile(4, 0, 32, 0); vectorize(lane, 2); parallelize
#include "support.h"

void kernel(int n, double alpha, int length2_1, double in9[][length2_1], double *a13) {
    int i2 = 0;
    for (i2 = 0; i2 < n; i2++) {
        for (int i6 = 3; i6 < n + 1; i6++) {
            double t7 = ((alpha == in9[i2][i6]) ? 2.0f : in9[n - 1 - i2][i6]);
            a13[0] = t7;
        }
    }
    keep_integer("i2", i2);
}

void trial(void) {
    long n = trip_count(34);
    double alpha = draw(-3, 3) / 3.5;
    long length2_0 = fmax(n, 1);
    long length2_1 = fmax(n + 3, 1);
    void *in9 = array("in9", F64, length2_0 * length2_1, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *a13 = array("a13", F64, 1, -1, 1, MAY_OVERLAP | ANY_VALUES);
    kernel(n, alpha, length2_1, in9, a13);
}
