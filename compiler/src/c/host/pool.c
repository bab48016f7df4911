/* Threads for the nests that never asked for any, and so must not be able to tell.

   The workers take no signals, end when they have been idle for a while, and are joined before the module is
   unloaded. A forked child starts its own. The caller holds its signals back while it has the pool, and lets
   them in when every worker has stopped, so a handler may leave by `longjmp`. No call here is a cancellation point.

   The caller opens the gate, a word with a round number, an open bit and a count of the workers inside. When no
   task is left it closes the gate and waits for those inside, so a sleeping worker delays nobody. One that loses
   its core inside a task does. When such stalls take an eighth of the time, the pool rests and nests run serially. */
static int nestwise_start_thread(unsigned long *, const void *, void *(*)(void *), void *)
    __attribute__((__weakref__("pthread_create")));
static int nestwise_join_thread(unsigned long, void **) __attribute__((__weakref__("pthread_join")));
static int nestwise_set_cancel_state(int, int *) __attribute__((__weakref__("pthread_setcancelstate")));
static int nestwise_set_thread_cores(unsigned long, unsigned long, const void *)
    __attribute__((__weakref__("pthread_setaffinity_np")));
static int nestwise_places(void) __attribute__((__weakref__("omp_get_num_places")));
static int nestwise_place_size(int) __attribute__((__weakref__("omp_get_place_num_procs")));
static void nestwise_place_cores(int, int *) __attribute__((__weakref__("omp_get_place_proc_ids")));

enum { nestwise_inside = 0x1ff, nestwise_open = 0x200, nestwise_round = 0x400 };
enum { nestwise_block_signals = 0, nestwise_set_signals = 2, nestwise_futex_wait = 128, nestwise_futex_wake = 129 };

/* In cycles. */
enum { nestwise_millisecond = 1 << 21, nestwise_most_credit = 1 << 27, nestwise_longest_rest = 1 << 30 };

struct nestwise_pool {
  unsigned gate __attribute__((__aligned__(128)));
  int sleepers, retiring;
  struct nestwise_job *job;
  /* The process in which a thread holds the pool, or 0. What follows is the holder's. */
  long holder __attribute__((__aligned__(128)));
  long process, hired, debt, avoided_core;
  unsigned long rests_from, rests_for;
  unsigned long threads[nestwise_most_workers];
};
__attribute__((__weak__, __visibility__("hidden"))) struct nestwise_pool nestwise_pool_3;

static void nestwise_next_round(unsigned open) {
  __atomic_fetch_add(&nestwise_pool_3.gate, nestwise_round | open, nestwise_ordered);
  if (__atomic_load_n(&nestwise_pool_3.sleepers, nestwise_ordered))
    nestwise_system(nestwise_sys_futex, (long)&nestwise_pool_3.gate, nestwise_futex_wake, nestwise_most_workers, 0, 0);
}

static void nestwise_retire(void) {
  __atomic_store_n(&nestwise_pool_3.retiring, 1, nestwise_ordered);
  nestwise_next_round(0);
}

static int nestwise_lock_pool(void) {
  struct nestwise_pool *const pool = &nestwise_pool_3;
  const long process = nestwise_system(nestwise_sys_getpid, 0, 0, 0, 0, 0);
  if (__atomic_exchange_n(&pool->holder, process, nestwise_acquire) == process) return 0;
  if (pool->process != process) pool->process = process, pool->hired = pool->gate = pool->sleepers = pool->retiring = 0;
  return 1;
}

static void nestwise_unlock_pool(void) { __atomic_store_n(&nestwise_pool_3.holder, 0, nestwise_releasing); }

/* Whether it slept. */
static int nestwise_await_round(unsigned last_round) {
  struct nestwise_pool *const pool = &nestwise_pool_3;
  const long began = nestwise_cycles(), timed_out = -110, patience[2] = {0, 50000000};
  unsigned gate;
  int slept = 0;
  while ((gate = __atomic_load_n(&pool->gate, nestwise_acquire)) / nestwise_round == last_round) {
    if (__atomic_load_n(&pool->retiring, nestwise_ordered)) break;
    nestwise_pause();
    if (!slept && nestwise_cycles() - began < nestwise_millisecond) continue;
    slept = 1;
    __atomic_fetch_add(&pool->sleepers, 1, nestwise_ordered);
    if (nestwise_system(nestwise_sys_futex, (long)&pool->gate, nestwise_futex_wait, gate, (long)patience, 0) == timed_out &&
        nestwise_lock_pool())
      nestwise_retire(), nestwise_unlock_pool();
    __atomic_fetch_sub(&pool->sleepers, 1, nestwise_ordered);
  }
  return slept;
}

/* Where OpenMP binds threads, a new one inherits its creator's single place. */
static void nestwise_take_place(long worker) {
  const int places = nestwise_place_size && nestwise_place_cores ? nestwise_ask(nestwise_places, 0) : 0;
  unsigned long cores[nestwise_core_words];
  int numbers[64 * nestwise_core_words], at, size = places > 0 ? nestwise_place_size(worker % places) : 0;
  if (size < 1 || size > 64 * nestwise_core_words) return;
  nestwise_place_cores(worker % places, numbers);
  for (at = 0; at < nestwise_core_words; at++) cores[at] = 0;
  while (size--) cores[numbers[size] / 64 % nestwise_core_words] |= 1UL << numbers[size] % 64;
  nestwise_confine(cores);
}

static void *nestwise_work(void *number) {
  struct nestwise_pool *const pool = &nestwise_pool_3;
  const long worker = (long)number;
  unsigned gate, last_round = -1;
  int woken = 1;
  nestwise_take_place(worker);
  while (woken |= nestwise_await_round(last_round), !__atomic_load_n(&pool->retiring, nestwise_ordered)) {
    gate = __atomic_load_n(&pool->gate, nestwise_relaxed);
    if (gate & nestwise_open) {
      if (!__atomic_compare_exchange_n(&pool->gate, &gate, gate + 1, 0, nestwise_acquire, nestwise_relaxed)) continue;
      if (woken) nestwise_leave_core(pool->job->core, pool->job->workers);
      woken = 0;
      if (worker < pool->job->workers) nestwise_help(pool->job, worker);
      __atomic_fetch_sub(&pool->gate, 1, nestwise_releasing);
    }
    last_round = gate / nestwise_round;
  }
  return 0;
}

static void nestwise_join_workers(void) {
  struct nestwise_pool *const pool = &nestwise_pool_3;
  const int disabled = 1;
  int state;
  if (nestwise_set_cancel_state) nestwise_set_cancel_state(disabled, &state);
  while (pool->hired) nestwise_join_thread(pool->threads[--pool->hired], 0);
  if (nestwise_set_cancel_state) nestwise_set_cancel_state(state, &state);
  pool->retiring = 0;
}

static __attribute__((__destructor__)) void nestwise_dismiss_workers(void) {
  long tries;
  for (tries = 0; !nestwise_lock_pool(); tries++) {
    /* Only at exit can another thread still be in a nest. */
    if (tries > 1000) return;
    nestwise_system(nestwise_sys_yield, 0, 0, 0, 0, 0);
  }
  nestwise_retire();
  nestwise_join_workers();
  nestwise_unlock_pool();
}

/* All but the faults, and the signal by which the C library changes every thread's user. */
static unsigned long nestwise_asynchronous_signals(void) {
  return ~(1UL << 3 | 1UL << 4 | 1UL << 6 | 1UL << 7 | 1UL << 10 | 1UL << 30 | 1UL << 32);
}

static unsigned long nestwise_unless_handled(int signal) {
  long action[4];
  action[0] = 1;
  nestwise_system(nestwise_sys_sigaction, signal, 0, (long)action, 8, 0);
  return action[0] ? 0 : 1UL << (signal - 1);
}

static void nestwise_hire(long wanted) {
  struct nestwise_pool *const pool = &nestwise_pool_3;
  const unsigned long all = nestwise_asynchronous_signals();
  const int error = *nestwise_errno();
  unsigned long own;
  if (pool->retiring) nestwise_join_workers();
  if (pool->hired >= wanted || !nestwise_start_thread || !nestwise_join_thread) return;
  nestwise_system(nestwise_sys_sigprocmask, nestwise_block_signals, (long)&all, (long)&own, 8, 0);
  while (pool->hired < wanted && !nestwise_start_thread(pool->threads + pool->hired, 0, nestwise_work, (void *)(pool->hired + 1)))
    pool->hired++;
  pool->avoided_core = -1;
  nestwise_system(nestwise_sys_sigprocmask, nestwise_set_signals, (long)&own, 0, 8, 0);
  *nestwise_errno() = error;
}

/* The kernel likes to start and wake a thread on the caller's core, where it waits for milliseconds. */
static void nestwise_keep_workers_off(unsigned long core) {
  struct nestwise_pool *const pool = &nestwise_pool_3;
  unsigned long cores[nestwise_core_words];
  long worker;
  if (pool->avoided_core == (long)core) return;
  pool->avoided_core = core;
  if (!nestwise_set_thread_cores || core >= 64 * nestwise_core_words || nestwise_ask(nestwise_places, 0) > 0) return;
  if (nestwise_allowed_cores(cores) > pool->hired) cores[core / 64] &= ~(1UL << core % 64);
  for (worker = 0; worker < pool->hired; worker++) nestwise_set_thread_cores(pool->threads[worker], sizeof cores, cores);
}

static void nestwise_leave_pool(struct nestwise_entry *entry) {
  if (entry->holds_pool) nestwise_unlock_pool();
  if (entry->holds_signals) nestwise_system(nestwise_sys_sigprocmask, nestwise_set_signals, (long)&entry->old_signals, 0, 8, 0);
  entry->holds_pool = entry->holds_signals = 0;
}

/* SIGINT and SIGTERM end a program that does not handle them at once. */
static void nestwise_enter_pool(struct nestwise_entry *entry) {
  const unsigned long held = nestwise_asynchronous_signals() & ~nestwise_unless_handled(2) & ~nestwise_unless_handled(15);
  entry->holds_signals = !nestwise_system(nestwise_sys_sigprocmask, nestwise_block_signals, (long)&held, (long)&entry->old_signals, 8, 0);
  entry->holds_pool = entry->holds_signals && nestwise_lock_pool();
  entry->polled = nestwise_cycles() / nestwise_millisecond;
  if (entry->holds_pool) nestwise_hire(entry->workers - 1);
  else nestwise_leave_pool(entry);
}

static int nestwise_signal_waits(struct nestwise_entry *entry) {
  const long now = nestwise_cycles() / nestwise_millisecond;
  unsigned long pending = 0;
  if (now == entry->polled) return 0;
  entry->polled = now;
  nestwise_system(nestwise_sys_sigpending, (long)&pending, 8, 0, 0, 0);
  return (pending & ~entry->old_signals) != 0;
}

/* A wait at the join that is longer than the caller's own part is a stall. */
static void nestwise_judge_threads(long own, long waited) {
  struct nestwise_pool *const pool = &nestwise_pool_3;
  const long stall = waited - own - nestwise_millisecond / 4;
  const long credit = nestwise_most_credit - pool->debt + own - (stall > 0 ? 8 * stall : 0);
  pool->debt = credit < 0 ? nestwise_most_credit : credit < nestwise_most_credit ? nestwise_most_credit - credit : 0;
  if (credit >= 0) return;
  __atomic_store_n(&pool->rests_from, nestwise_cycles(), nestwise_relaxed);
  __atomic_store_n(&pool->rests_for, -credit < nestwise_longest_rest / 4 ? -4 * credit : nestwise_longest_rest, nestwise_relaxed);
}

static int nestwise_pool_rests(void) {
  return nestwise_cycles() - __atomic_load_n(&nestwise_pool_3.rests_from, nestwise_relaxed) <
         __atomic_load_n(&nestwise_pool_3.rests_for, nestwise_relaxed);
}

static void nestwise_pool_for(const struct nestwise_host *host, long task, long env, long count, long in_order) {
  struct nestwise_pool *const pool = &nestwise_pool_3;
  struct nestwise_entry *const entry = (struct nestwise_entry *)host;
  struct nestwise_job job __attribute__((__aligned__(64)));
  unsigned long began, ended, spins;
  if (count <= 1 || nestwise_workers(host) == 1 || nestwise_pool_rests())
    return nestwise_serial_for(host, task, env, count, in_order);
  nestwise_begin_job(&job, host, task, env, count, in_order);
  do {
    if (job.stopped) nestwise_leave_pool(entry);
    job.stopped = 0;
    if (!entry->holds_pool) nestwise_enter_pool(entry);
    if (!entry->holds_pool) {
      nestwise_take_part(&job, 0, 0);
      break;
    }
    job.core = nestwise_core();
    nestwise_keep_workers_off(job.core);
    pool->job = &job;
    nestwise_next_round(nestwise_open);
    began = nestwise_cycles();
    nestwise_take_part(&job, 0, nestwise_signal_waits);
    ended = nestwise_cycles();
    __atomic_fetch_and(&pool->gate, ~nestwise_open, nestwise_ordered);
    for (spins = 0; __atomic_load_n(&pool->gate, nestwise_acquire) & nestwise_inside; spins++)
      if (spins < 1000) nestwise_pause();
      else nestwise_system(nestwise_sys_yield, 0, 0, 0, 0, 0);
    nestwise_judge_threads(ended - began, nestwise_cycles() - ended);
  } while (job.stopped);
  nestwise_end_job(&job);
}

