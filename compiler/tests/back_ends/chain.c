/* Follows the text that `ahead_of_time` made for the kernel `chain`. */
#include <errno.h>
#include <fenv.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TASKS = 64 };
static double x[TASKS + 1];

/* Whether any task ran on another thread than the caller's. */
static int run(double last) {
  long workers[TASKS];
  unsigned long long nestwise_frame[] = {(unsigned long)x, (unsigned long)workers};
  int others = 0;
  for (int n = 0; n < TASKS; n++) x[n] = 1;
  x[TASKS] = last;
  if (!ENTER) _exit(9);
  for (int n = 0; n < TASKS; n++) others |= workers[n] != 0;
  return others;
}

/* Each task gives up its core, or the caller could finish all of them before another thread runs. */
double __real_log(double);
double __wrap_log(double value) {
  usleep(20);
  return __real_log(value);
}

static int run_until_shared(double last, int error) {
  for (int attempt = 0; attempt < 20; attempt++) {
    errno = error;
    if (run(last)) return 1;
  }
  return 0;
}

int main(void) {
  int nested = 0, status;
  printf("threads %d\n", run_until_shared(1, 0));

  fesetround(FE_UPWARD);
  run_until_shared(1, EPIPE);
  int error = errno, wrong = 0;
  for (int n = 0; n < TASKS; n++) wrong |= x[n + 1] != x[n] / 3;
  printf("rounding %s\nerrno %s\n", wrong ? "lost" : "kept", error == EPIPE ? "kept" : "lost");
  run_until_shared(-1, 0);
  printf("errno %s\n", errno == EDOM ? "set" : "not set");

#pragma omp parallel
#pragma omp single
  nested = run_until_shared(1, 0);
  printf("nested %d\n", nested);

  /* As in the original, libgomp's team would hang in a child. */
  if (HAS_TEAM) return 0;
  if (fork() == 0) _exit(run_until_shared(1, 0));
  wait(&status);
  printf("child %d\n", WIFEXITED(status) ? WEXITSTATUS(status) : -1);
}
