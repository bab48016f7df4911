/* family: particles */
/* Moves each body along its velocity, and turns its quaternion by its spin. */
#include "corpus.h"

struct body {
    float x, y, z, vx, vy, vz, a, b, c, d, roll, pitch, yaw;
};

KERNEL void kernel(int n, float step, struct body *bodies) {
    for (int at = 0; at < n; at++) {
        struct body *it = &bodies[at];
        float p = it->roll * step / 2, q = it->pitch * step / 2, r = it->yaw * step / 2;
        float a = it->a - it->b * p - it->c * q - it->d * r, b = it->b + it->a * p + it->c * r - it->d * q;
        float c = it->c + it->a * q + it->d * p - it->b * r, d = it->d + it->a * r + it->b * q - it->c * p;
        float shrink = 2 / (1 + a * a + b * b + c * c + d * d);
        it->x += it->vx * step, it->y += it->vy * step, it->z += it->vz * step;
        it->a = a * shrink, it->b = b * shrink, it->c = c * shrink, it->d = d * shrink;
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 400000, 8000000);
    void *bodies = floats(13 * (size_t)n, -1, 1);
    TIMED(kernel(n, 0.0625f, bodies));
    report_floats("bodies", bodies, 13 * (size_t)n);
    return 0;
}
