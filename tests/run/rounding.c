/* Workers round as the caller does, and their exceptions and errno come back to it. */
#include <errno.h>
#include <fenv.h>
#include <math.h>

#include "nest.h"

__attribute__((noinline)) static void roots(int n, Grid grid) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) grid[i][j] = sqrt(grid[i][j]);
}

int raised(int exceptions);

int main(void) {
    static Grid grid;
    printf("nearest %lx\n", exercise(30));
    fesetround(FE_UPWARD);
    printf("upward %lx\n", exercise(30));
    fesetround(FE_DOWNWARD);
    printf("downward %lx\n", exercise(30));
    for (int row = 0; row < N; row += 40) {
        errno = EBUSY;
        roots(N, grid);
        printf("untouched %d\n", errno == EBUSY);
        grid[row][7] = -1;
        feclearexcept(FE_ALL_EXCEPT);
        roots(N, grid);
        printf("domain %d, invalid %d\n", errno == EDOM, raised(FE_INVALID) != 0);
        grid[row][7] = 0;
    }
}
