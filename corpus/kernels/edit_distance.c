/* family: dynamic */
/* Levenshtein's table. */
#include "corpus.h"

KERNEL void kernel(int n, const char *s, const char *t, int d[n + 1][n + 1]) {
    for (int i = 0; i <= n; i++)
        d[i][0] = d[0][i] = i;
    for (int i = 1; i <= n; i++)
        for (int j = 1; j <= n; j++) {
            int best = d[i - 1][j - 1] + (s[i - 1] != t[j - 1]);
            if (d[i - 1][j] + 1 < best)
                best = d[i - 1][j] + 1;
            if (d[i][j - 1] + 1 < best)
                best = d[i][j - 1] + 1;
            d[i][j] = best;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2600, 20000);
    void *s = bytes(n, 97, 101);
    void *t = bytes(n, 97, 101);
    void *d = ints((n + 1) * (n + 1), 0, 0);
    TIMED(kernel(n, s, t, d));
    report_ints("d", d, (n + 1) * (n + 1));
    return 0;
}
