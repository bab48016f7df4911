// recipe: interchange(outer, reuse)
#include "support.h"

void kernel(int n, int m, int length2_1, int pitch2_1, int length2_2, int pitch2_2, int length3_1, int pitch3_1, int length3_2, int pitch3_2, int length4_1, int length5_1, int pitch5_1, double *in6, double *a8, double *in9, double in10[][length2_1][length2_2], double a12[][length2_1][length2_2], int *in14, double **in21, double *in22) {
    int i15 = 0;
    for (int i1 = 0; i1 < n; i1++) {
        for (int i2 = 0; i2 < m; i2++) {
            for (int i3 = n - 1; i3 >= 0; i3--) {
                for (int i13 = 0; i13 < m; i13++) {
                    a8[(i1 * pitch2_1 + i2) * pitch2_2 + i13] = (in6[i13] * ((double)in14[((i1 + 1) * pitch2_1 + i3) * pitch2_2 + (i13 + 2)] / 64));
                }
            }
        }
        for (i15 = 3; i15 < i1; i15++) {
            for (int i16 = 0; i16 < n; i16++) {
                for (int i17 = 0; i17 < m; i17++) {
                    a8[(i15 * pitch2_1 + i17) * pitch2_2 + i16] = ((in10[i15][i16][i17] - (*(in9 + ((i1 * pitch3_1 + i16) * pitch3_2 + i17)))) - (in9[(i1 * pitch3_1 + i16) * pitch3_2 + (m - 1 - i17)] + in9[(i1 * pitch3_1 + i16) * pitch3_2 + i17]));
                    double t18 = (a8[(i15 * pitch2_1 + i16) * pitch2_2 + i17] - in10[i1][i16][(i17 + 1) % m]);
                    a12[i15][i16][i17] = t18;
                }
            }
            for (short i20 = 1; i20 < n - 1; i20++) {
                a12[0][i15][i20] = (in21[i1 + 1][i15] * in22[i1 * pitch5_1 + i20]);
                for (int i23 = 0; i23 < m; i23++) {
                    a12[i15][i20][i23] += a12[0][i15][i20];
                }
            }
        }
    }
}

void trial(void) {
    long n = trip_count(18);
    long m = trip_count(18);
    long length0_0 = fmax(m, fmax(2 * m + 1, 1));
    long length2_0 = fmax(n + 2, fmax(m, fmax(0 + 2, 1)));
    long length2_1 = fmax(n, fmax(m + 1, 1));
    long pitch2_1 = pitch(length2_1);
    long length2_2 = fmax(n, fmax(m + 2, 1));
    long pitch2_2 = pitch(length2_2);
    long length3_0 = fmax(n + 1, fmax(m, 1));
    long length3_1 = fmax(n, fmax(m + 1, 1));
    long pitch3_1 = pitch(length3_1);
    long length3_2 = fmax(n, fmax(m, 1));
    long pitch3_2 = pitch(length3_2);
    long length4_0 = fmax(n + 1, 1);
    long length4_1 = fmax(n - 1, 1);
    long length5_0 = fmax(n, 1);
    long length5_1 = fmax(n - 1, 1);
    long pitch5_1 = pitch(length5_1);
    void *in6 = array("in6", F64, length0_0, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *a8 = array("a8", F64, ((length2_0 - 1) * pitch2_1 + length2_1 - 1) * pitch2_2 + length2_2, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *in9 = array("in9", F64, ((length3_0 - 1) * pitch3_1 + length3_1 - 1) * pitch3_2 + length3_2, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *in10 = array("in10", F64, length2_0 * length2_1 * length2_2, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *a12 = array("a12", F64, length2_0 * length2_1 * length2_2, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *in14 = array("in14", I32, ((length2_0 - 1) * pitch2_1 + length2_1 - 1) * pitch2_2 + length2_2, -100, 100, MAY_OVERLAP | ANY_VALUES);
    void *in21 = row_table(array("in21", F64, length4_0 * length4_1, -1, 1, MAY_OVERLAP | ANY_VALUES), length4_0, length4_1 * sizeof(double), MAY_OVERLAP | ANY_VALUES);
    void *in22 = array("in22", F64, (length5_0 - 1) * pitch5_1 + length5_1, -1, 1, MAY_OVERLAP | ANY_VALUES);
    kernel(n, m, length2_1, pitch2_1, length2_2, pitch2_2, length3_1, pitch3_1, length3_2, pitch3_2, length4_1, length5_1, pitch5_1, in6, a8, in9, in10, a12, in14, in21, in22);
}
