/* family: graph */
/* shapes: 600 64 2, 500 200 100, 3000 5 2, 150 90 100, 900 300 2 */
/* Sums the features of each node's neighbours. So many percent of the weights are not zero. */
#include "corpus.h"

KERNEL void kernel(int nodes, int width, float weight[nodes][nodes], float in[nodes][width], float out[nodes][width]) {
    for (int node = 0; node < nodes; node++)
        for (int other = 0; other < nodes; other++)
            if (weight[node][other] > 0)
                for (int f = 0; f < width; f++)
                    out[node][f] += weight[node][other] * in[other][f];
}

int main(int argc, char **argv) {
    int nodes = extent(argc, argv, 1, 400);
    int width = extent(argc, argv, 2, 320);
    int percent = extent(argc, argv, 3, 100);
    void *weight = floats((size_t)nodes * nodes, percent / 100.0 - 1, percent / 100.0);
    void *in = floats((size_t)nodes * width, -1, 1);
    void *out = floats((size_t)nodes * width, 0, 0);
    TIMED(kernel(nodes, width, weight, in, out));
    report_floats("out", out, (size_t)nodes * width);
    return 0;
}
