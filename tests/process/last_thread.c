#include "product.h"
#include <signal.h>

/* The process ends with its last thread, and a signal that every thread of the program blocks stays pending. */
int main(void) {
    sigset_t user;
    int signal;
    report_threads();
    sigemptyset(&user), sigaddset(&user, SIGUSR1);
    sigprocmask(SIG_BLOCK, &user, NULL);
    kill(getpid(), SIGUSR1);
    sigwait(&user, &signal);
    printf("%d %d %lx\n", signal, setgid(getgid()), checked_product());
    pthread_exit(NULL);
}
