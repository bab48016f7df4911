/* family: livermore */
/* Livermore loop 9: integrates predictors. */
#include "corpus.h"

KERNEL void kernel(int n, int passes, const double *weight, double p[][13]) {
    for (int pass = 0; pass < passes; pass++)
        for (int i = 0; i < n; i++)
            p[i][0] += weight[0] * (p[i][4] + p[i][5]) + weight[1] * p[i][6] + weight[2] * p[i][7] +
                       weight[3] * p[i][8] + weight[4] * p[i][9] + weight[5] * p[i][10] +
                       weight[6] * p[i][11] + weight[7] * p[i][12] + p[i][2];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 40000, 800000);
    void *weight = doubles(8, -1, 1);
    void *p = doubles(13 * n, -1, 1);
    TIMED(kernel(n, 80, weight, p));
    report_doubles("p", p, 13 * n);
    return 0;
}
