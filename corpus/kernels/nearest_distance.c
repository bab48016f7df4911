/* family: particles */
/* shapes: 700 600 2, 20000 4 3, 6 5000 8, 60 50 40, 3000 3 70 */
/* The squared distance from each point to the nearest of some sites. */
#include "corpus.h"

KERNEL void kernel(int n, int sites, int axes, float point[n][axes], float site[sites][axes], float *nearest) {
    for (int i = 0; i < n; i++) {
        float least = 1e30f;
        for (int s = 0; s < sites; s++) {
            float squares = 0;
            for (int d = 0; d < axes; d++)
                squares += (point[i][d] - site[s][d]) * (point[i][d] - site[s][d]);
            least = squares < least ? squares : least;
        }
        nearest[i] = least;
    }
}

int main(int argc, char **argv) {
    int n = extent(argc, argv, 1, 900);
    int sites = extent(argc, argv, 2, 300);
    int axes = extent(argc, argv, 3, 100);
    void *point = floats((size_t)n * axes, 0, 1);
    void *site = floats((size_t)sites * axes, 0, 1);
    void *nearest = floats(n, 0, 0);
    TIMED(kernel(n, sites, axes, point, site, nearest));
    report_floats("nearest", nearest, n);
    return 0;
}
