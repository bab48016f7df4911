/* Entries inside the program's parallel region, and outside it. */
#include "nest.h"

int main(void) {
    unsigned long hashes[3];
    printf("outside %lx\n", exercise(2));
#pragma omp parallel for num_threads(3)
    for (int t = 0; t < 3; t++) hashes[t] = exercise(5 + t);
    printf("inside %lx %lx %lx\n", hashes[0], hashes[1], hashes[2]);
}
