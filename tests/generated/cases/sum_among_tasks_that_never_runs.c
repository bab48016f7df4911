// The branch that is not taken has no element to combine the tasks' sums into.
// recipe: vectorize(lane, 2); parallelize
#include "support.h"
struct in12 { int tag; int *data; };

void kernel(int n, int m, int p, int flag, int length2_1, int pitch2_1, int length4_1, int length4_2, int **a9, struct in12 *in12, int a14[][length4_1][length4_2]) {
    for (int i1 = 2; i1 < n - 2; i1++) {
        for (int i2 = 1; i2 < m - 1; i2++) {
            for (int i8 = 1; i8 < p - 1; i8++) {
                if (a9[i1 - 1][i8]) {
                    for (int i11 = 1; i11 < n - 1; i11++) {
                        if (flag) {
                            a14[i1][i2][i8 + 1] += 2;
                        } else {
                            a9[i1][i2] -= in12->data[i8 * pitch2_1 + (i11 + 2)];
                        }
                    }
                }
            }
        }
    }
}

void trial(void) {
    long n = trip_count(18);
    long m = trip_count(18);
    long p = trip_count(18);
    int flag = draw(0, 1);
    long length2_0 = fmax(p - 1, fmax(n - 1, fmax(m, 1)));
    long length2_1 = fmax(p - 1, fmax(n + 1, fmax(m + 1, 1)));
    long pitch2_1 = pitch(length2_1);
    long length4_0 = fmax(n - 2, 1);
    long length4_1 = fmax(m - 1, 1);
    long length4_2 = fmax(p, 1);
    void *a9 = row_table(array("a9", I32, length2_0 * length2_1, -100, 100, MAY_OVERLAP | ANY_VALUES), length2_0, length2_1 * sizeof(int), MAY_OVERLAP | ANY_VALUES);
    struct in12 in12[1] = {{0, array("in12", I32, (length2_0 - 1) * pitch2_1 + length2_1, -100, 100, MAY_OVERLAP | ANY_VALUES)}};
    void *a14 = array("a14", I32, length4_0 * length4_1 * length4_2, -100, 100, MAY_OVERLAP | ANY_VALUES);
    kernel(n, m, p, flag, length2_1, pitch2_1, length4_1, length4_2, a9, in12, a14);
}
