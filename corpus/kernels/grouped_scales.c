/* family: neural */
/* shapes: 700 40 16, 500 24 40, 300 30 64, 2000 50 4, 20 9 24 */
/* Distances to codes of 16 bits, with one scale for each group of coordinates. */
#include "corpus.h"

KERNEL void kernel(int codes, int groups, int width, const int16_t *code, const int16_t *query, const float *scale,
                   float *distance) {
    for (int c = 0; c < codes; c++) {
        distance[c] = 0;
        for (int g = 0; g < groups; g++) {
            int squares = 0;
            for (int k = 0; k < width; k++) {
                int apart = code[(c * groups + g) * width + k] - query[g * width + k];
                squares += apart * apart;
            }
            distance[c] += scale[g] * squares;
        }
    }
}

int main(int argc, char **argv) {
    int codes = extent(argc, argv, 1, 900), groups = extent(argc, argv, 2, 12), width = extent(argc, argv, 3, 128);
    void *code = shorts(codes * groups * width, -100, 100), *query = shorts(groups * width, -100, 100);
    void *scale = floats(groups, 0.5, 1), *distance = floats(codes, 0, 0);
    TIMED(kernel(codes, groups, width, code, query, scale, distance));
    report_floats("distance", distance, codes);
    return 0;
}
