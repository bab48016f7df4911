/* A child runs the nest on its own threads, and `wait` finds no process of ours. */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "nest.h"

static volatile sig_atomic_t children;
static void count(int signal) { children += signal == SIGCHLD; }

int main(void) {
    signal(SIGCHLD, count);
    printf("before %lx\n", exercise(2));
    fflush(stdout);
    if (fork() == 0) {
        printf("child %lx\n", exercise(3));
        exit(5);
    }
    int status;
    while (wait(&status) > 0) printf("status %d\n", WEXITSTATUS(status));
    printf("none left %d, signals %d\n", errno == ECHILD, children);
    printf("after %lx\n", exercise(4));
}
