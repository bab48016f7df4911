#include "product.h"

static volatile int products;

/* The request is there from the start, and only the program's own cancellation point may act on it. */
static void *work(void *unused) {
    pthread_cancel(pthread_self());
    while (products < 3) product(N, c), products++;
    pthread_testcancel();
    return unused;
}

int main(void) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, &result);
    printf("%d after %d, %lx\n", result == PTHREAD_CANCELED, products, checked_product());
    report_threads();
}
