/* The program's threads enter at once, and the last one outlives main. */
#include <pthread.h>

#include "nest.h"

static void *work(void *times) { return (void *)exercise((long)times); }

static void *outlive(void *first) {
    pthread_join(*(pthread_t *)first, NULL);
    printf("last %lx\n", exercise(2));
    return NULL;
}

int main(void) {
    static pthread_t threads[4], first, last;
    printf("alone %lx\n", exercise(1));
    for (long t = 0; t < 4; t++) pthread_create(&threads[t], NULL, work, (void *)(20 + t));
    for (int t = 0; t < 4; t++) {
        void *hash;
        pthread_join(threads[t], &hash);
        printf("thread %lx\n", (unsigned long)hash);
    }
    first = pthread_self();
    pthread_create(&last, NULL, outlive, &first);
    pthread_exit(NULL);
}
