/* family: euler */
/* Pressure and temperature from the conserved variables of a gas. */
#include "corpus.h"

struct state {
    double mass, mx, my, energy;
};

KERNEL void kernel(int n, double gamma, double cv, struct state u[n][n], double pressure[n][n],
                   double temperature[n][n]) {
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++) {
            double kinetic = 0.5 * (u[i][j].mx * u[i][j].mx + u[i][j].my * u[i][j].my) / u[i][j].mass;
            double internal = u[i][j].energy - kinetic;
            pressure[i][j] = (gamma - 1) * internal;
            temperature[i][j] = internal / (u[i][j].mass * cv);
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1200, 9600);
    void *u = doubles(4 * n * n, 1, 2);
    void *pressure = doubles(n * n, 0, 0);
    void *temperature = doubles(n * n, 0, 0);
    TIMED(kernel(n, 1.4, 717.5, u, pressure, temperature));
    report_doubles("pressure", pressure, n * n);
    report_doubles("temperature", temperature, n * n);
    return 0;
}
