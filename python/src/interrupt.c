/* Rust cannot call `sigsetjmp`. Only the main thread comes here, so one set of variables will do. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

static sigjmp_buf escape;
static pthread_t owner;
static struct sigaction earlier;
static volatile sig_atomic_t is_working, was_interrupted;

static void on_interrupt(int signal) {
  if (!pthread_equal(pthread_self(), owner)) {
    pthread_kill(owner, signal);
    return;
  }
  was_interrupted = 1;
  if (is_working) {
    is_working = 0;
    siglongjmp(escape, 1);
  }
}

/* Whether SIGINT came, in which case `work` may not have ended. */
int nestwise_interruptibly(void (*work)(void *), void *data) {
  const struct sigaction ours = {.sa_handler = on_interrupt};
  owner = pthread_self();
  was_interrupted = 0;
  sigaction(SIGINT, &ours, &earlier);
  if (!sigsetjmp(escape, 1)) {
    is_working = 1;
    if (!was_interrupted) work(data);
    is_working = 0;
  }
  sigaction(SIGINT, &earlier, 0);
  return was_interrupted;
}
