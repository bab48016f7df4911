/* The lowest descriptor is free, and closing all of them breaks nothing. */
#include <fcntl.h>
#include <unistd.h>

#include "nest.h"

int main(void) {
    printf("%lx\n", exercise(2));
    printf("first %d\n", open("/dev/null", O_RDONLY));
    int file = open("scratch", O_RDWR | O_CREAT | O_TRUNC, 0600);
    for (int number = file + 1; number < 1000; number++) dup2(file, number);
    printf("%lx\n", exercise(3));
}
