/* family: sparse */
/* shapes: 60000 3, 4000 16, 300000 3, 900 16, 5000 3 */
/* The mean of a value over each node's neighbours, from an adjacency list. */
#include "corpus.h"

KERNEL void kernel(int n, const int *first, const int *neighbour, const float *value, float *mean) {
    for (int node = 0; node < n; node++) {
        float sum = value[node];
        for (int edge = first[node]; edge < first[node + 1]; edge++)
            sum += value[neighbour[edge]];
        mean[node] = sum / (1 + first[node + 1] - first[node]);
    }
}

int main(int argc, char **argv) {
    int n = extent(argc, argv, 1, 120000), degree = extent(argc, argv, 2, 16);
    volatile int *first = ints(n + 1, 0, 0);
    for (int node = 0; node <= n; node++)
        first[node] = node * degree;
    void *neighbour = ints((size_t)n * degree, 0, n);
    void *value = floats(n, 0, 1);
    void *mean = floats(n, 0, 0);
    TIMED(kernel(n, (const int *)first, neighbour, value, mean));
    report_floats("mean", mean, n);
    return 0;
}
