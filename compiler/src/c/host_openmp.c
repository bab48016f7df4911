extern int nestwise_region_depth(void) __asm__("omp_get_level");
extern int nestwise_most_threads(void) __asm__("omp_get_max_threads");
extern int nestwise_thread_number(void) __asm__("omp_get_thread_num");
extern int nestwise_at_fork(void (*)(void), void (*)(void), void (*)(void)) __asm__("pthread_atfork");
extern char *nestwise_getenv(const char *) __asm__("getenv");
extern int nestwise_core(void) __asm__("sched_getcpu");
extern int nestwise_get_cores(int, unsigned long, unsigned long *) __asm__("sched_getaffinity");
extern int nestwise_set_cores(int, unsigned long, const unsigned long *) __asm__("sched_setaffinity");

/* From NESTWISE_THREADS, or 0 to leave it to OpenMP. A forked child has one: libgomp would hang there. */
static long nestwise_threads;

static void nestwise_after_fork(void) { nestwise_threads = 1; }

static __attribute__((__constructor__)) void nestwise_start(void) {
  const char *digit = nestwise_getenv("NESTWISE_THREADS");
  long threads = 0;
  for (; digit && *digit >= '0' && *digit <= '9' && threads < 1000; digit++)
    threads = threads * 10 + *digit - '0';
  nestwise_threads = digit && !*digit ? threads : 0;
  if (nestwise_at_fork(0, 0, nestwise_after_fork)) nestwise_threads = 1;
}

static long nestwise_workers(const struct nestwise_host *host) {
  if (nestwise_region_depth() > 0) return 1;
  return nestwise_threads ? nestwise_threads : nestwise_most_threads();
}

/* The kernel likes to wake a thread on its waker's core, where the two then spin in turn for milliseconds. */
static void nestwise_leave_core(int core, long workers) {
  unsigned long allowed[16];
  long word, count = 0;
  if (core < 0 || core >= 16 * 64 || nestwise_core() != core) return;
  if (nestwise_get_cores(0, sizeof allowed, allowed)) return;
  for (word = 0; word < 16; word++) count += __builtin_popcountl(allowed[word]);
  if (count < workers) return;
  allowed[core / 64] ^= 1UL << core % 64;
  nestwise_set_cores(0, sizeof allowed, allowed);
  allowed[core / 64] ^= 1UL << core % 64;
  nestwise_set_cores(0, sizeof allowed, allowed);
}

static void nestwise_parallel_for(const struct nestwise_host *host, long task, long env, long count, long in_order) {
  const long workers = nestwise_workers(host);
  const int error = *nestwise_errno();
  const long shares = in_order ? 1 : workers < 64 ? workers : 64;
  /* Each share's next index, on a cache line of its own. */
  long next[64][16], share;
  int core;
  const unsigned long control = nestwise_float_control();
  /* The failure is the index of the last task that set errno, above that value. */
  long failure = 0;
  if (workers == 1 || count <= 1) {
    nestwise_in_order(host, task, env, count);
    return;
  }
  for (share = 0; share < shares; share++) next[share][0] = count * share / shares;
  core = nestwise_core();
#pragma omp parallel num_threads(workers)
  {
    const long worker = nestwise_thread_number();
    const unsigned long own_control = nestwise_float_control();
    int *const task_error = nestwise_errno();
    const int own_error = *task_error;
    long turn, index, own_failure = 0, seen = 0;
    if (worker) nestwise_leave_core(core, workers);
    if (own_control != control) nestwise_set_float_control(control);
    for (turn = 0; turn < shares; turn++) {
      const long at = (worker + turn) % shares, end = count * (at + 1) / shares;
      while (__atomic_load_n(next[at], 0) < end && (index = __atomic_fetch_add(next[at], 1, 0)) < end) {
        *task_error = 0;
        ((nestwise_code *)task)(host, env, index, worker);
        if (*task_error && index << 16 >= own_failure) own_failure = index << 16 | *task_error;
      }
    }
    while (own_failure > seen && !__atomic_compare_exchange_n(&failure, &seen, own_failure, 0, 0, 0)) {}
    *task_error = own_error;
    if (own_control != control) nestwise_set_float_control(own_control);
  }
  *nestwise_errno() = failure ? failure & 0xffff : error;
}

