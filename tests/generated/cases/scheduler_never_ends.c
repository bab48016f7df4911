// isl's scheduler must give up here.
// recipe: schedule
#include "support.h"

void kernel(int n, int m, float alpha, int length1_1, int pitch1_1, int length2_1, int pitch2_1, int length3_1, float *a4, float *a5, float *a6, float in8[][length3_1], float *in9, float *in11) {
    for (int i1 = 1; i1 < n - 1; i1++) {
        for (short i2 = 2; i2 <= i1; i2++) {
            float t3 = (a4[i1 + 1] - alpha);
            t3 = (a5[i1 * pitch1_1 + i2] * a6[i1 * pitch2_1 + (i2 - 1)]);
            a5[i1 * pitch1_1 + i2] = t3;
        }
        for (int i7 = 1; i7 < m - 1; i7++) {
            if ((a5[(i1 + 2) * pitch1_1 + (i7 + 2)] * in8[i7 - 1][i1 - 1]) >= a4[i7]) a4[i7] = (a5[(i1 + 2) * pitch1_1 + (i7 + 2)] * in8[i7 - 1][i1 - 1]);
            a4[i7] = 0.5f;
            if (i7 - 2 < 5) {
                a4[i7] = (a4[i7] - in9[i1 - 1]);
            }
            float t10 = (in8[i1 - 1][i7 - 1] - in8[i1][i7]);
            a5[i7 * pitch1_1 + (i1 - 1)] += (((t10 == 1.0f) ? a4[i7] : alpha) * (alpha * in11[i7]));
            a6[i1 * pitch2_1 + i7] = t10;
        }
    }
}

void trial(void) {
    long n = trip_count(70);
    long m = trip_count(70);
    double alpha = draw(-3, 3) / 3.5;
    long length0_0 = fmax(n, fmax(m - 1, 1));
    long length1_0 = fmax(n + 1, fmax(m - 1, 1));
    long length1_1 = fmax(n - 1, fmax(m + 1, 1));
    long pitch1_1 = pitch(length1_1);
    long length2_0 = fmax(n - 1, 1);
    long length2_1 = fmax(n - 2, fmax(m - 1, 1));
    long pitch2_1 = pitch(length2_1);
    long length3_0 = fmax(n - 1, fmax(m - 2, 1));
    long length3_1 = fmax(n - 2, fmax(m - 1, 1));
    long length4_0 = fmax(m - 1, 1);
    void *a4 = array("a4", F32, length0_0, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *a5 = array("a5", F32, (length1_0 - 1) * pitch1_1 + length1_1, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *a6 = array("a6", F32, (length2_0 - 1) * pitch2_1 + length2_1, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *in8 = array("in8", F32, length3_0 * length3_1, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *in9 = array("in9", F32, length0_0, -1, 1, MAY_OVERLAP | ANY_VALUES);
    void *in11 = array("in11", F32, length4_0, -1, 1, MAY_OVERLAP | ANY_VALUES);
    kernel(n, m, alpha, length1_1, pitch1_1, length2_1, pitch2_1, length3_1, a4, a5, a6, in8, in9, in11);
}
