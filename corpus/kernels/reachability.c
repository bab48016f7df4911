/* family: graph */
/* The transitive closure of a relation. */
#include "corpus.h"

KERNEL void kernel(int n, unsigned char **reach) {
    for (int k = 0; k < n; k++)
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
                reach[i][j] |= reach[i][k] & reach[k][j];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 400, 3200);
    void *edges = bytes(n * n, 0, 1.00390625);
    unsigned char **reach = rows_of(edges, n, n);
    TIMED(kernel(n, reach));
    report_bytes("edges", edges, n * n);
    return 0;
}
