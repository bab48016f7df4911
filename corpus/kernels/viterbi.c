/* family: dynamic */
/* The likeliest path through a hidden Markov model, in logarithms. */
#include "corpus.h"

KERNEL void kernel(int steps, int states, float move[states][states], float emit[steps][states],
                   float like[steps][states], int back[steps][states]) {
    for (int t = 1; t < steps; t++)
        for (int s = 0; s < states; s++) {
            float best = -1e30f;
            int from = 0;
            for (int p = 0; p < states; p++) {
                float candidate = like[t - 1][p] + move[p][s];
                if (candidate > best) {
                    best = candidate;
                    from = p;
                }
            }
            like[t][s] = best + emit[t][s];
            back[t][s] = from;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 200, 1600);
    void *move = floats(n * n, -8, 0);
    void *emit = floats(500 * n, -8, 0);
    void *like = floats(500 * n, 0, 0);
    void *back = ints(500 * n, 0, 0);
    TIMED(kernel(500, n, move, emit, like, back));
    report_floats("like", like, 500 * n);
    report_ints("back", back, 500 * n);
    return 0;
}
