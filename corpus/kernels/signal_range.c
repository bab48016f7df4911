/* family: reduction */
/* The extremes and the energy of a recording. */
#include "corpus.h"

KERNEL void kernel(int n, const int16_t *sample, int *summary) {
    int low = 32767, high = -32768;
    long energy = 0;
    for (int i = 0; i < n; i++) {
        if (sample[i] < low)
            low = sample[i];
        if (sample[i] > high)
            high = sample[i];
        energy += sample[i] * sample[i];
    }
    summary[0] = low;
    summary[1] = high;
    summary[2] = energy / n;
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 10000000, 200000000);
    void *sample = shorts(n, -16384, 16384);
    void *summary = ints(3, 0, 0);
    TIMED(kernel(n, sample, summary));
    report_ints("summary", summary, 3);
    return 0;
}
