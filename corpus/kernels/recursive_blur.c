/* family: sweep */
/* A second-order recursive blur, forwards and backwards along both axes. */
#include "corpus.h"

KERNEL void kernel(int h, int w, float a, float b, float *image) {
    float gain = 1 - a - b;
    for (int y = 0; y < h; y++) {
        float last = 0, older = 0;
        for (int x = 0; x < w; x++) {
            float value = gain * image[y * w + x] + a * last + b * older;
            image[y * w + x] = value;
            older = last;
            last = value;
        }
        for (int x = w - 3; x >= 0; x--)
            image[y * w + x] = gain * image[y * w + x] + a * image[y * w + x + 1] + b * image[y * w + x + 2];
    }
    for (int x = 0; x < w; x++) {
        float last = 0, older = 0;
        for (int y = 0; y < h; y++) {
            float value = gain * image[y * w + x] + a * last + b * older;
            image[y * w + x] = value;
            older = last;
            last = value;
        }
        for (int y = h - 3; y >= 0; y--)
            image[y * w + x] =
                gain * image[y * w + x] + a * image[(y + 1) * w + x] + b * image[(y + 2) * w + x];
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1400, 11200);
    void *image = floats(n * n, 1, 2);
    TIMED(kernel(n, n, 0.75f, -0.125f, image));
    report_floats("image", image, n * n);
    return 0;
}
