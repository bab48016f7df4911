/* family: elementwise */
/* One step of the Adam optimizer. */
#include "corpus.h"

KERNEL void kernel(size_t n, float rate, const float *gradient, float *mean, float *power, float *weight) {
    for (size_t i = 0; i != n; ++i) {
        float g = gradient[i];
        mean[i] = 0.9f * mean[i] + 0.1f * g;
        power[i] = 0.999f * power[i] + 0.001f * g * g;
        weight[i] -= rate * mean[i] / (sqrtf(power[i]) + 1e-8f);
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 3000000, 60000000);
    void *gradient = floats(n, -1, 1);
    void *mean = floats(n, -1, 1);
    void *power = floats(n, 0, 1);
    void *weight = floats(n, -1, 1);
    TIMED(kernel(n, 0.001f, gradient, mean, power, weight));
    report_floats("weight", weight, n);
    return 0;
}
