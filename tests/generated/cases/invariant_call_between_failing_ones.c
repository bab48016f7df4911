// recipe: normal
#include "support.h"
#include <errno.h>
#define fails(call) call
struct a7 { double x, y; };

void kernel(int n, int m, double alpha, double *a3, double *in4, struct a7 *a7) {
    for (int i1 = 0; i1 < n; i1++) {
        for (int i2 = 0; i2 < m; i2++) {
            a3[i2] = fails(sqrt(in4[i2]));
        }
        for (int i8 = 0; i8 < m; i8++) {
            a7[i8].y = fails(log(floor(alpha)));
        }
    }
    keep_integer("errno", errno);
}

void trial(void) {
    long n = trip_count(70);
    long m = trip_count(70);
    double alpha = draw(-3, 3) / 3.5;
    long length0_0 = fmax(m + m - 1, fmax(m, 1));
    long length1_0 = fmax(m, 1);
    void *a3 = array("a3", F64, length0_0, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *in4 = array("in4", F64, length1_0, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *a7 = array("a7", F64, 2 * (length0_0), -1, 1, MAY_OVERLAP | ANY_VALUES);
    kernel(n, m, alpha, a3, in4, a7);
}
