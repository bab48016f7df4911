/* family: dynamic */
/* The best score of each interval, whole or split in two. */
#include "corpus.h"

static inline int larger(int a, int b) {
    return a > b ? a : b;
}

KERNEL void kernel(int n, int *score) {
    for (int end = 1; end < n; end++)
        for (int start = end - 1; start >= 0; start--)
            for (int split = start + 1; split < end; split++)
                score[start * n + end] =
                    larger(score[start * n + end], score[start * n + split] + score[split * n + end]);
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 640, 5120);
    void *score = ints(n * n, -512, 512);
    TIMED(kernel(n, score));
    report_ints("score", score, n * n);
    return 0;
}
