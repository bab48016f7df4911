/* family: image */
/* Mixes two pictures by the opacity of each pixel, with rounding. */
#include "corpus.h"

KERNEL void kernel(int n, const uint8_t *opacity, const uint8_t *front, uint8_t *back) {
    for (int at = 0; at < n * n; at++)
        back[at] = (front[at] * opacity[at] + back[at] * (255 - opacity[at]) + 127) / 255;
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2000, 16000);
    void *opacity = bytes(n * n, 0, 256), *front = bytes(n * n, 0, 256), *back = bytes(n * n, 0, 256);
    TIMED(kernel(n, opacity, front, back));
    report_bytes("back", back, n * n);
    return 0;
}
