#include "product.h"

static void *work(void *hash) {
    *(unsigned long *)hash = checked_product();
    return hash;
}

int main(void) {
    unsigned long hash;
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 16384);
    pthread_create(&thread, &small, work, &hash);
    pthread_join(thread, NULL);
    printf("%lx\n", hash);
    report_threads();
}
