// recipe: tile(3, 8, 8, 3); split
#include "support.h"
#include <errno.h>
#define fails(call) call
struct a8 { int tag; double *data; };

void kernel(int n, int m, int step, int length0_1, int pitch0_1, double *a7, struct a8 *a8) {
    for (int i2 = 0; i2 < n; i2++) {
        for (int i3 = 0; i3 < m; i3 += step) {
            double t4 = 2.0f;
            a7[i2] -= 2.0f;
            a8->data[i2 * pitch0_1 + i3] = fails(exp(400 * (a7[i2] + t4)));
            a8->data[i2 * pitch0_1 + i3] = t4;
        }
    }
    keep_integer("errno", errno);
}

void trial(void) {
    long n = trip_count(70);
    long m = trip_count(70);
    int step = draw(1, 3);
    long length0_0 = fmax(n, fmax(m, 1));
    long length0_1 = fmax(n, fmax(m, 1));
    long pitch0_1 = pitch(length0_1);
    long length1_0 = fmax(n, 1);
    void *a7 = array("a7", F64, length1_0, -1, 1, MAY_OVERLAP | ANY_VALUES);
    struct a8 a8[1] = {{0, array("a8", F64, (length0_0 - 1) * pitch0_1 + length0_1, -1, 1, MAY_OVERLAP | ANY_VALUES)}};
    kernel(n, m, step, length0_1, pitch0_1, a7, a8);
}
