// nest interpreter: results differ: errno, element 0 of 1, is 0x21, not 0x22 (variant 4)
// recipe: normal
#include "support.h"
#include <errno.h>
#define fails(call) call

void kernel(int n, int length1_1, int length1_2, int length2_1, int pitch2_1, int length2_2, int pitch2_2, int length3_1, double a10[][length1_1][length1_2], double *a13, double in14[][length1_1][length1_2], double in23[][length3_1]) {
    double s2 = 0;
    for (int i3 = 0; i3 < n; i3++) {
        for (int i11 = 0; i11 < n; i11++) {
            for (int i12 = 0; i12 < n; i12++) {
                a13[(i3 * pitch2_1 + i11) * pitch2_2 + i12] = fails(log(floor(in14[i3][i11][i12])));
            }
        }
    }
    for (int i16 = 0; i16 < n; i16++) {
        for (int i17 = 0; i17 < n; i17++) {
            for (int i18 = 0; i18 < n; i18++) {
                a10[i16][i17][i18] = fails(log(floor(s2)));
            }
            for (int i21 = 0; i21 < n; i21++) {
                a10[i16][i17][i21] = fails(sqrt((a13[(i16 * pitch2_1 + i17) * pitch2_2 + i21] * in23[i16][i17])));
            }
        }
    }
    keep_real("s2", s2);
    keep_integer("errno", errno);
}

void trial(void) {
    long n = trip_count(34);
    long length1_0 = fmax(n, 1);
    long length1_1 = fmax(n, 1);
    long length1_2 = fmax(n, 1);
    long length2_0 = fmax(n, 1);
    long length2_1 = fmax(n, 1);
    long pitch2_1 = pitch(length2_1);
    long length2_2 = fmax(n, 1);
    long pitch2_2 = pitch(length2_2);
    long length3_0 = fmax(n, 1);
    long length3_1 = fmax(n, 1);
    void *a10 = array("a10", F64, length1_0 * length1_1 * length1_2, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *a13 = array("a13", F64, ((length2_0 - 1) * pitch2_1 + length2_1 - 1) * pitch2_2 + length2_2, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *in14 = array("in14", F64, length1_0 * length1_1 * length1_2, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *in23 = array("in23", F64, length3_0 * length3_1, -1, 1, MAY_OVERLAP | ANY_VALUES);
    kernel(n, length1_1, length1_2, length2_1, pitch2_1, length2_2, pitch2_2, length3_1, a10, a13, in14, in23);
}
