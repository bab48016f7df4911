/* A parallel loop, whoever's threads run it. */
static int *nestwise_errno(void) __attribute__((__weakref__("__errno_location")));
static char *nestwise_getenv(const char *) __attribute__((__weakref__("getenv")));
static int nestwise_region_depth(void) __attribute__((__weakref__("omp_get_level")));
static int nestwise_most_threads(void) __attribute__((__weakref__("omp_get_max_threads")));

enum { nestwise_most_workers = 256, nestwise_most_shares = 32, nestwise_core_words = 16 };

struct nestwise_job {
  /* Each share's next index, on a cache line of its own. */
  long next[nestwise_most_shares][8];
  const struct nestwise_host *host;
  long task, env, count, shares, workers, stopped, core;
  unsigned long control, flags;
  /* The index of the last task that set errno, above that value. */
  long failure;
};

/* From NESTWISE_THREADS, and what OpenMP would take if it were linked. */
static long nestwise_asked_threads, nestwise_default_threads;

/* Through a volatile pointer, or clang would move a call to OpenMP ahead of the test that it is linked. */
static int nestwise_ask(int (*volatile question)(void), int otherwise) { return question ? question() : otherwise; }

static long nestwise_count_in(const char *name) {
  const char *digit = nestwise_getenv ? nestwise_getenv(name) : 0;
  long count = 0;
  for (; digit && *digit >= '0' && *digit <= '9' && count < 1000; digit++) count = count * 10 + *digit - '0';
  return digit && (!*digit || *digit == ',') ? count : 0;
}

static long nestwise_allowed_cores(unsigned long *cores) {
  const long bytes = nestwise_system(nestwise_sys_getaffinity, 0, 8 * nestwise_core_words, (long)cores, 0, 0);
  long word, count = 0;
  unsigned long rest;
  for (word = 0; word < nestwise_core_words; word++) {
    if (8 * word >= bytes) cores[word] = 0;
    for (rest = cores[word]; rest; rest >>= 1) count += rest & 1;
  }
  return count;
}

static void nestwise_confine(const unsigned long *cores) {
  nestwise_system(nestwise_sys_setaffinity, 0, 8 * nestwise_core_words, (long)cores, 0, 0);
}

static __attribute__((__constructor__)) void nestwise_count_threads(void) {
  unsigned long cores[nestwise_core_words];
  nestwise_asked_threads = nestwise_count_in("NESTWISE_THREADS");
  if (nestwise_most_threads) return;
  nestwise_default_threads = nestwise_count_in("OMP_NUM_THREADS");
  if (!nestwise_default_threads) nestwise_default_threads = nestwise_allowed_cores(cores);
}

static long nestwise_workers(const struct nestwise_host *host) {
  struct nestwise_entry *const entry = (struct nestwise_entry *)host;
  long workers = nestwise_asked_threads;
  if (entry->workers) return entry->workers;
  if (!workers) workers = nestwise_ask(nestwise_most_threads, nestwise_default_threads);
  if (workers < 1 || !nestwise_errno || nestwise_ask(nestwise_region_depth, 0) > 0) workers = 1;
  return entry->workers = workers < nestwise_most_workers ? workers : nestwise_most_workers;
}

static long nestwise_core(void) {
  unsigned core = -1;
  nestwise_system(nestwise_sys_getcpu, (long)&core, 0, 0, 0, 0);
  return core;
}

/* The kernel likes to wake a thread on its waker's core, where the two then spin in turn for milliseconds. */
static void nestwise_leave_core(unsigned long core, long workers) {
  unsigned long cores[nestwise_core_words];
  if (core >= 64 * nestwise_core_words || nestwise_core() != core) return;
  if (nestwise_allowed_cores(cores) < workers) return;
  cores[core / 64] ^= 1UL << core % 64;
  nestwise_confine(cores);
  cores[core / 64] ^= 1UL << core % 64;
  nestwise_confine(cores);
}

static void nestwise_begin_job(struct nestwise_job *job, const struct nestwise_host *host, long task, long env,
                               long count, long in_order) {
  long share;
  job->host = host, job->task = task, job->env = env, job->count = count;
  job->workers = nestwise_workers(host);
  job->shares = in_order ? 1 : job->workers < nestwise_most_shares ? job->workers : nestwise_most_shares;
  job->control = nestwise_float_control();
  job->flags = nestwise_float_flags();
  job->stopped = job->failure = 0;
  for (share = 0; share < job->shares; share++) job->next[share][0] = count * share / job->shares;
}

/* Runs tasks until none is left or the job is stopped, which `interrupted` may ask for before each. */
static void nestwise_take_part(struct nestwise_job *job, long worker, int (*interrupted)(struct nestwise_entry *)) {
  int *const error = nestwise_errno();
  const int own_error = *error;
  long turn, index, failure = 0, seen = 0;
  for (turn = 0; turn < job->shares; turn++) {
    const long at = (worker + turn) % job->shares, end = job->count * (at + 1) / job->shares;
    while (__atomic_load_n(job->next[at], nestwise_relaxed) < end && !__atomic_load_n(&job->stopped, nestwise_relaxed)) {
      if (interrupted && interrupted((struct nestwise_entry *)job->host)) {
        __atomic_store_n(&job->stopped, 1, nestwise_relaxed);
      } else if ((index = __atomic_fetch_add(job->next[at], 1, nestwise_relaxed)) < end) {
        *error = 0;
        ((nestwise_code *)job->task)(job->host, job->env, index, worker);
        if (*error && index << 16 >= failure) failure = index << 16 | *error;
      }
    }
  }
  while (failure > seen && !__atomic_compare_exchange_n(&job->failure, &seen, failure, 0, nestwise_relaxed, nestwise_relaxed)) {}
  *error = own_error;
}

/* On another thread than the caller's. */
static void nestwise_help(struct nestwise_job *job, long worker) {
  const unsigned long control = nestwise_float_control(), flags = nestwise_float_flags();
  if (control != job->control || flags & ~__atomic_load_n(&job->flags, nestwise_relaxed))
    nestwise_set_float_state(job->control, 0);
  nestwise_take_part(job, worker, 0);
  __atomic_fetch_or(&job->flags, nestwise_float_flags(), nestwise_relaxed);
  if (control != job->control) nestwise_set_float_state(control, flags);
}

static void nestwise_end_job(const struct nestwise_job *job) {
  const unsigned long flags = nestwise_float_flags();
  if (job->flags & ~flags) nestwise_set_float_state(job->control, flags | job->flags);
  if (job->failure) *nestwise_errno() = job->failure & 0xffff;
}

