/* family: graph */
/* The quickest journey between every two places. */
#include "corpus.h"

KERNEL void kernel(size_t n, double *minutes) {
    for (size_t hub = 0; hub < n; hub++)
        for (size_t a = 0; a < n; a++)
            for (size_t b = 0; b < n; b++) {
                double changing = minutes[a * n + hub] + minutes[hub * n + b];
                if (changing < minutes[a * n + b])
                    minutes[a * n + b] = changing;
            }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 340, 2720);
    void *minutes = doubles(n * n, 1, 1025);
    TIMED(kernel(n, minutes));
    report_doubles("minutes", minutes, n * n);
    return 0;
}
