/* family: graph */
/* The greatest bottleneck between every two nodes. */
#include "corpus.h"

KERNEL void kernel(int n, int width[n][n]) {
    for (int via = 0; via < n; via++)
        for (int from = 0; from < n; from++)
            for (int to = 0; to < n; to++) {
                int narrowest = width[from][via] < width[via][to] ? width[from][via] : width[via][to];
                width[from][to] = narrowest > width[from][to] ? narrowest : width[from][to];
            }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 440, 3520);
    void *width = ints(n * n, 0, 65536);
    TIMED(kernel(n, width));
    report_ints("width", width, n * n);
    return 0;
}
