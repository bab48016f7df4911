/* family: livermore */
/* Livermore loop 10: updates a table of differences with each new value. */
#include "corpus.h"

KERNEL void kernel(int n, int passes, double value[passes][n], double table[][10]) {
    for (int pass = 0; pass < passes; pass++)
        for (int i = 0; i < n; i++) {
            double carried = value[pass][i];
            for (int order = 0; order < 10; order++) {
                double difference = carried - table[i][order];
                table[i][order] = carried;
                carried = difference;
            }
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 40000, 800000);
    void *value = doubles(60 * n, -1, 1);
    void *table = doubles(10 * n, -1, 1);
    TIMED(kernel(n, 60, value, table));
    report_doubles("table", table, 10 * n);
    return 0;
}
