/* family: matvec */
/* shapes: 120000 96, 40000 320, 12000 1100, 300 280, 60000 5 */
/* The scores of many short rows of weights against one vector. */
#include "corpus.h"

KERNEL void kernel(int rows, int width, const float *weights, const float *state, float *scores) {
    for (int row = 0; row < rows; row++) {
        float score = 0;
        for (int k = 0; k < width; k++)
            score += weights[(size_t)row * width + k] * state[k];
        scores[row] = score;
    }
}

int main(int argc, char **argv) {
    int rows = extent(argc, argv, 1, 30000), width = extent(argc, argv, 2, 400);
    void *weights = floats((size_t)rows * width, -1, 1), *state = floats(width, -1, 1), *scores = floats(rows, 0, 0);
    TIMED(kernel(rows, width, weights, state, scores));
    report_floats("scores", scores, rows);
    return 0;
}
