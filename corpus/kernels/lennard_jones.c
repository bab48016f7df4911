/* family: particles */
/* Forces between atoms within a cut-off, in arrays of structs. */
#include "corpus.h"

typedef struct {
    float x, y, z;
} vec;

KERNEL void kernel(int n, float cutoff, const vec *at, vec *force) {
    for (int i = 0; i < n; i++) {
        float fx = 0, fy = 0, fz = 0;
        for (int j = 0; j < n; j++) {
            float dx = at[i].x - at[j].x, dy = at[i].y - at[j].y, dz = at[i].z - at[j].z;
            float r2 = dx * dx + dy * dy + dz * dz + 0.5f;
            if (r2 < cutoff) {
                float s2 = 1 / r2, s6 = s2 * s2 * s2, push = 48 * s2 * s6 * (s6 - 0.5f);
                fx += push * dx;
                fy += push * dy;
                fz += push * dz;
            }
        }
        force[i].x = fx;
        force[i].y = fy;
        force[i].z = fz;
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2800, 20000);
    void *at = floats(3 * n, 0, 16);
    void *force = floats(3 * n, 0, 0);
    TIMED(kernel(n, 36.0f, at, force));
    report_floats("force", force, 3 * n);
    return 0;
}
