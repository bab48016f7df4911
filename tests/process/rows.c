/* Rows that overlap each other, so that only the inner loop may be changed. */
#include <stdio.h>

enum { ROWS = 9, WIDTH = 300, CELLS = (ROWS + 2) * WIDTH };
static float cells[CELLS], window[CELLS];

static __attribute__((noinline)) void kernel(int rows, int width, int hop, float *to, const float *from) {
    for (int y = 1; y <= rows; y++)
        for (int x = 0; x < width; x++) to[y * hop + x] += from[y * width + x] / 3;
}

static __attribute__((noinline)) void along_rows(int rows, int width, float *to, const float *from) {
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < width; x++) to[y * width + x] += from[y * (width + 40) + x] / 3;
}

int main(void) {
    volatile int rows = ROWS, width = WIDTH, hop = WIDTH / 3;
    for (volatile int at = 0; at < CELLS; at++) cells[at] = window[at] = at % 19;
    kernel(rows, width, hop, cells, window);
    kernel(rows, width, width, cells + WIDTH, cells);
    /* Only the last rows overlap. */
    along_rows(rows - 1, width, cells + WIDTH + 281, cells);
    for (int at = 0; at < CELLS; at++) printf("%a\n", cells[at]);
}
