// recipe: schedule; fuse(3)
// flags: -fwrapv
#include "support.h"
struct in3 { float x, y, z; };
float in15[148];

// The hull of the fused loops has n⁴ points, unless each statement counts only where the outer loops let it run.
void kernel(size_t n, float alpha, int length1_1, int pitch1_1, int length2_1, int length2_2, int length3_1, int pitch3_1, int length3_2, int pitch3_2, float *a2, struct in3 *in3, float in5[][length1_1], float *a6, float a7[][length1_1], float *in9, float in13[][length2_1][length2_2], float *a14) {
    for (int i1 = 0; i1 < n; i1++) {
        a2[i1] += (a2[i1] * in3[i1].x);
        for (int i4 = 0; i4 < n; i4++) {
            a6[i4] = (in5[i1][i4] * 0.5f);
            a7[1][i1] = (a6[i1] * a2[i1]);
        }
        for (int i8 = 0; i8 < n; i8++) {
            a2[i1] = (*(in9 + (i1 * pitch1_1 + i8)));
            for (int k10 = 0; k10 < 3; k10++) {
                for (int k11 = 0; k11 < 3; k11++) {
                    for (int k12 = 0; k12 < 3; k12++) {
                        a14[(i8 * pitch3_1 + k10) * pitch3_2 + k11] = (in9[k11 * pitch1_1 + k12] + in13[k11][k10][i8]);
                        a14[(i1 * pitch3_1 + i8) * pitch3_2 + k11] += (((0.25f < in9[k11 * pitch1_1 + k12]) || ((in13[i1][k10][k11] != in5[i1][i8]) && (k11 == k12 && (in15[k12] != in3[k11].z)))) ? ((k12 > 1 && k12 < 3 ? in3[k12 - 2].x : 1) - 0.25f) : (in5[k11][k12] * alpha));
                    }
                }
            }
        }
    }
}

void trial(void) {
    long n = trip_count(70);
    double alpha = draw(-3, 3) / 3.5;
    long length0_0 = fmax(n, fmax(3, 1));
    long length1_0 = fmax(n, fmax(3, fmax(0 + 2, 1)));
    long length1_1 = fmax(n, fmax(3, 1));
    long pitch1_1 = pitch(length1_1);
    long length2_0 = fmax(n, fmax(3, 1));
    long length2_1 = fmax(3, 1);
    long length2_2 = fmax(n, fmax(3, 1));
    long length3_0 = fmax(n, 1);
    long length3_1 = fmax(n, fmax(3, 1));
    long pitch3_1 = pitch(length3_1);
    long length3_2 = fmax(3, 1);
    long pitch3_2 = pitch(length3_2);
    void *a2 = array("a2", F32, length0_0, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *in3 = array("in3", F32, 3 * (length0_0), -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *in5 = array("in5", F32, length1_0 * length1_1, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *a6 = array("a6", F32, length0_0, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *a7 = array("a7", F32, length1_0 * length1_1, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *in9 = array("in9", F32, (length1_0 - 1) * pitch1_1 + length1_1, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *in13 = array("in13", F32, length2_0 * length2_1 * length2_2, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *a14 = array("a14", F32, ((length3_0 - 1) * pitch3_1 + length3_1 - 1) * pitch3_2 + length3_2, -1, 1, MAY_OVERLAP | ANY_VALUES);
    adopt("in15", &in15, F32, 148, -1, 1, MAY_OVERLAP | ANY_VALUES);
    kernel(n, alpha, length1_1, pitch1_1, length2_1, length2_2, length3_1, pitch3_1, length3_2, pitch3_2, a2, in3, in5, a6, a7, in9, in13, a14);
}
