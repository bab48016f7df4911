/* family: search */
/* The first sample above a threshold. */
#include "corpus.h"

KERNEL int kernel(int n, const float *signal, float threshold) {
    for (int i = 0; i < n; i++)
        if (signal[i] > threshold)
            return i;
    return -1;
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 900000, 9000000), at;
    float *signal = floats(n, -1, 1);
    signal[n - 2] = 3;
    TIMED(at = kernel(n, signal, 2));
    report_ints("at", &at, 1);
    return 0;
}
