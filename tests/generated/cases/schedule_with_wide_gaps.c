// The bound of a short counter leads isl to a coefficient of 32,766, and so to a loop that all but hangs.
// recipe: schedule; sink; jam(reuse, 4)
#include "support.h"
struct a5 { int tag; float *data; };
struct in10 { int tag; float *data; };

void kernel(int n, size_t m, size_t p, float alpha, int length0_1, int pitch0_1, int length0_2, int pitch0_2, int length1_1, int length1_2, int length2_1, int pitch2_1, int length3_1, int pitch3_1, float in4[][length0_1][length0_2], struct a5 *a5, float in7[][length1_1][length1_2], float a8[][length2_1], double *a9, struct in10 *in10, float *in15, float *a16) {
    for (int i1 = 0; i1 < n; i1++) {
        for (int i2 = 1; i2 < (long)m - 1; i2++) {
            for (int i3 = 3; i3 < (long)p - 1; i3++) {
                a5->data[(i1 * pitch0_1 + i2) * pitch0_2 + i3] = in4[i1][i2][i3];
            }
            for (int i6 = 1; i6 < (long)p - 1; i6++) {
                a9[(i1 * pitch0_1 + i2) * pitch0_2 + i6] = ((in7[i1][i2][i6] * a8[i2][i6]) + (a9[(i1 * pitch0_1 + i2) * pitch0_2 + i6] + 0.1f));
                a9[(i1 * pitch0_1 + i2) * pitch0_2 + i6] = ((a9[(i1 * pitch0_1 + i2) * pitch0_2 + i6] * in10->data[i1 * pitch2_1 + i2]) - in4[i1][i2][i6]);
            }
        }
        for (short i11 = 0; i11 < m; i11++) {
            for (int i12 = 0; i12 < p; i12++) {
                a5->data[(i1 * pitch0_1 + i11) * pitch0_2 + i12] = ((0.0f + in4[i1][i11 + 1][i12]) + (in7[i1][i11][i12 + 2] * 0.0f));
            }
            for (int i13 = 0; i13 < p; i13++) {
                a9[(i1 * pitch0_1 + i11) * pitch0_2 + i13] = (alpha * in4[i1][i11][i13]);
            }
            for (int i14 = 1; i14 < (long)p - 1; i14++) {
                a8[i1][i14] += (in15[i1 * pitch3_1 + i11] + (in4[i1][i11][i14] + a16[i14]));
            }
        }
    }
}

void trial(void) {
    long n = trip_count(34);
    long m = trip_count(34);
    long p = trip_count(34);
    double alpha = draw(-3, 3) / 3.5;
    long length0_0 = fmax(n, 1);
    long length0_1 = fmax(m + 1, 1);
    long pitch0_1 = pitch(length0_1);
    long length0_2 = fmax(p, 1);
    long pitch0_2 = pitch(length0_2);
    long length1_0 = fmax(n, 1);
    long length1_1 = fmax(m, 1);
    long length1_2 = fmax(p + 2, 1);
    long length2_0 = fmax(n, fmax(m - 1, 1));
    long length2_1 = fmax(p - 1, fmax(m - 1, 1));
    long pitch2_1 = pitch(length2_1);
    long length3_0 = fmax(n, 1);
    long length3_1 = fmax(m, 1);
    long pitch3_1 = pitch(length3_1);
    long length4_0 = fmax(p - 1, 1);
    void *in4 = array("in4", F32, length0_0 * length0_1 * length0_2, -1, 1, MAY_OVERLAP | ANY_VALUES);
    struct a5 a5[1] = {{0, array("a5", F32, ((length0_0 - 1) * pitch0_1 + length0_1 - 1) * pitch0_2 + length0_2, -1, 1, MAY_OVERLAP | ANY_VALUES)}};
    void *in7 = array("in7", F32, length1_0 * length1_1 * length1_2, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *a8 = array("a8", F32, length2_0 * length2_1, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *a9 = array("a9", F64, ((length0_0 - 1) * pitch0_1 + length0_1 - 1) * pitch0_2 + length0_2, -1, 1, MAY_OVERLAP | ANY_VALUES);
    struct in10 in10[1] = {{0, array("in10", F32, (length2_0 - 1) * pitch2_1 + length2_1, -1, 1, MAY_OVERLAP | ANY_VALUES)}};
    void *in15 = array("in15", F32, (length3_0 - 1) * pitch3_1 + length3_1, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *a16 = array("a16", F32, length4_0, -1, 1, MAY_OVERLAP | ANY_VALUES);
    kernel(n, m, p, alpha, length0_1, pitch0_1, length0_2, pitch0_2, length1_1, length1_2, length2_1, pitch2_1, length3_1, pitch3_1, in4, a5, in7, a8, a9, in10, in15, a16);
}
