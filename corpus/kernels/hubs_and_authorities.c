/* family: matvec */
/* One round of link analysis: A and A' each times a vector, in one inner loop. */
#include "corpus.h"

KERNEL void kernel(int n, double link[n][n], const double *hub, const double *authority, double *next_hub,
                   double *next_authority) {
    for (int from = 0; from < n; from++)
        for (int to = 0; to < n; to++) {
            next_hub[from] += link[from][to] * authority[to];
            next_authority[to] += link[from][to] * hub[from];
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2000, 16000);
    void *link = doubles(n * n, 0, 1);
    void *hub = doubles(n, 0, 1);
    void *authority = doubles(n, 0, 1);
    void *next_hub = doubles(n, 0, 0);
    void *next_authority = doubles(n, 0, 0);
    TIMED(kernel(n, link, hub, authority, next_hub, next_authority));
    report_doubles("next_hub", next_hub, n);
    report_doubles("next_authority", next_authority, n);
    return 0;
}
