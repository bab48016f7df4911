/* Another thread calls exit, and an exit handler and a destructor still run the nest. */
#include <pthread.h>
#include <unistd.h>

#include "nest.h"

static void handler(void) { printf("handler %lx\n", exercise(2)); }
__attribute__((constructor)) static void begin(void) { printf("constructor %lx\n", exercise(1)); }
__attribute__((destructor)) static void end(void) { printf("destructor %lx\n", exercise(3)); }

static void *quit(void *unused) {
    printf("thread %lx\n", exercise(4));
    exit(unused ? 0 : 42);
}

int main(void) {
    pthread_t thread;
    atexit(handler);
    if (chdir("/") == 0) pthread_create(&thread, NULL, quit, NULL);
    pause();
}
