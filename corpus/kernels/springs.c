/* family: particles */
/* Steps independent damped oscillators. */
#include "corpus.h"

struct mass {
    double position, velocity, stiffness;
};

KERNEL void kernel(int n, int steps, double dt, struct mass *masses) {
    for (int t = 0; t < steps; t++)
        for (int i = 0; i < n; i++) {
            struct mass *m = &masses[i];
            m->velocity -= dt * (m->stiffness * m->position + 0.01 * m->velocity);
            m->position += dt * m->velocity;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 100000, 2000000);
    void *masses = doubles(3 * n, 1, 2);
    TIMED(kernel(n, 150, 0.01, masses));
    report_doubles("masses", masses, 3 * n);
    return 0;
}
