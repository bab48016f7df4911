/* Threads for the nests that never asked for any, and so must not be able to tell.

   The workers take no signals, end when they have been idle for a while, and are joined before the module is
   unloaded. A forked child starts its own. The caller holds its signals back while it has the pool, and lets
   them in when every worker has stopped, so a handler may leave by `longjmp`. No call here is a cancellation point.

   The caller opens the gate, a word with a round number, an open bit and a count of the workers inside. When no
   task is left it closes the gate and waits for those inside, so a sleeping worker delays nobody. One that loses
   its core inside a task does, and is lent the caller's. When stalls still take an eighth of the time, the pool
   rests and nests run serially. */
static int nestwise_start_thread(unsigned long *, const void *, void *(*)(void *), void *)
    __attribute__((__weakref__("pthread_create")));
static int nestwise_join_thread(unsigned long, void **) __attribute__((__weakref__("pthread_join")));
static int nestwise_set_cancel_state(int, int *) __attribute__((__weakref__("pthread_setcancelstate")));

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
  long process, debt;
  unsigned long rests_from, rests_for;
  struct nestwise_crew crew;
};
__attribute__((__weak__, __visibility__("hidden"))) struct nestwise_pool nestwise_pool_4;

static void nestwise_next_round(unsigned open) {
  __atomic_fetch_add(&nestwise_pool_4.gate, nestwise_round | open, nestwise_ordered);
  if (__atomic_load_n(&nestwise_pool_4.sleepers, nestwise_ordered))
    nestwise_system(nestwise_sys_futex, (long)&nestwise_pool_4.gate, nestwise_futex_wake, nestwise_most_workers, 0, 0);
}

static void nestwise_retire(void) {
  __atomic_store_n(&nestwise_pool_4.retiring, 1, nestwise_ordered);
  nestwise_next_round(0);
}

static int nestwise_lock_pool(void) {
  struct nestwise_pool *const pool = &nestwise_pool_4;
  const long process = nestwise_system(nestwise_sys_getpid, 0, 0, 0, 0, 0);
  if (__atomic_exchange_n(&pool->holder, process, nestwise_acquire) == process) return 0;
  if (pool->process != process) pool->process = process, pool->crew.hired = pool->gate = pool->sleepers = pool->retiring = 0;
  return 1;
}

static void nestwise_unlock_pool(void) { __atomic_store_n(&nestwise_pool_4.holder, 0, nestwise_releasing); }

/* Whether it slept. */
static int nestwise_await_round(struct nestwise_seat *seat, unsigned last_round) {
  struct nestwise_pool *const pool = &nestwise_pool_4;
  const long began = nestwise_cycles(), timed_out = -110, patience[2] = {0, 50000000};
  unsigned gate;
  int slept = 0;
  while ((gate = __atomic_load_n(&pool->gate, nestwise_acquire)) / nestwise_round == last_round) {
    if (__atomic_load_n(&pool->retiring, nestwise_ordered)) break;
    if (__atomic_load_n(&seat->may_share_callers_core, nestwise_relaxed)) nestwise_system(nestwise_sys_yield, 0, 0, 0, 0, 0);
    else nestwise_pause();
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

static void *nestwise_work(void *number) {
  struct nestwise_pool *const pool = &nestwise_pool_4;
  const long worker = (long)number;
  struct nestwise_seat *const seat = pool->crew.seats + worker - 1;
  unsigned gate, last_round = -1;
  int woken = 1;
  __atomic_store_n(&seat->clock, nestwise_own_clock(), nestwise_relaxed);
  nestwise_take_place(worker);
  while (woken |= nestwise_await_round(seat, last_round), !__atomic_load_n(&pool->retiring, nestwise_ordered)) {
    gate = __atomic_load_n(&pool->gate, nestwise_relaxed);
    if (gate & nestwise_open) {
      if (!__atomic_compare_exchange_n(&pool->gate, &gate, gate + 1, 0, nestwise_acquire, nestwise_relaxed)) continue;
      __atomic_store_n(&seat->is_at_work, 1, nestwise_releasing);
      if (woken) nestwise_leave_core(pool->job->core, pool->job->workers);
      woken = 0;
      if (worker < pool->job->workers) nestwise_help(pool->job, worker);
      __atomic_fetch_sub(&pool->gate, 1, nestwise_releasing);
      __atomic_store_n(&seat->is_at_work, 0, nestwise_relaxed);
    }
    last_round = gate / nestwise_round;
  }
  return 0;
}

static void nestwise_join_workers(void) {
  struct nestwise_pool *const pool = &nestwise_pool_4;
  const int disabled = 1;
  int state;
  if (nestwise_set_cancel_state) nestwise_set_cancel_state(disabled, &state);
  while (pool->crew.hired) nestwise_join_thread(pool->crew.seats[--pool->crew.hired].thread, 0);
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
  struct nestwise_pool *const pool = &nestwise_pool_4;
  struct nestwise_crew *const crew = &pool->crew;
  const unsigned long all = nestwise_asynchronous_signals();
  const int error = *nestwise_errno();
  unsigned long own;
  if (crew->hired >= wanted || !nestwise_start_thread || !nestwise_join_thread) return;
  nestwise_system(nestwise_sys_sigprocmask, nestwise_block_signals, (long)&all, (long)&own, 8, 0);
  for (; crew->hired < wanted; crew->hired++) {
    crew->seats[crew->hired].may_share_callers_core = 1;
    if (nestwise_start_thread(&crew->seats[crew->hired].thread, 0, nestwise_work, (void *)(crew->hired + 1))) break;
  }
  crew->avoided_core = -1;
  nestwise_system(nestwise_sys_sigprocmask, nestwise_set_signals, (long)&own, 0, 8, 0);
  *nestwise_errno() = error;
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
  if (!entry->holds_pool) return nestwise_leave_pool(entry);
  if (nestwise_pool_4.retiring) nestwise_join_workers();
  entry->borrows_team = nestwise_may_borrow_team(&nestwise_pool_4.crew, entry->workers, nestwise_pool_4.process);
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
  struct nestwise_pool *const pool = &nestwise_pool_4;
  const long stall = waited - own - nestwise_millisecond / 4;
  const long credit = nestwise_most_credit - pool->debt + own - (stall > 0 ? 8 * stall : 0);
  pool->debt = credit < 0 ? nestwise_most_credit : credit < nestwise_most_credit ? nestwise_most_credit - credit : 0;
  if (credit >= 0) return;
  __atomic_store_n(&pool->rests_from, nestwise_cycles(), nestwise_relaxed);
  __atomic_store_n(&pool->rests_for, -credit < nestwise_longest_rest / 4 ? -4 * credit : nestwise_longest_rest, nestwise_relaxed);
}

static int nestwise_pool_rests(void) {
  return nestwise_cycles() - __atomic_load_n(&nestwise_pool_4.rests_from, nestwise_relaxed) <
         __atomic_load_n(&nestwise_pool_4.rests_for, nestwise_relaxed);
}

/* The workers share the caller's entry, so only their clocks tell them from it. */
static void nestwise_pool_wait(const struct nestwise_host *host, long progress, long value) {
  struct nestwise_crew *const crew = &nestwise_pool_4.crew;
  const struct nestwise_entry *const entry = (const struct nestwise_entry *)host;
  struct nestwise_seat *seat;
  unsigned long looked;
  long spins, clock;
  for (spins = 0; spins < 20000; spins++)
    if (__atomic_load_n((long *)progress, nestwise_acquire) >= value) return;
  if (!entry->holds_pool || entry->borrows_team) return nestwise_wait(host, progress, value);
  for (seat = crew->seats, clock = nestwise_own_clock(); seat < crew->seats + crew->hired; seat++)
    if (__atomic_load_n(&seat->clock, nestwise_relaxed) == clock) return nestwise_wait(host, progress, value);
  for (looked = nestwise_cycles(); __atomic_load_n((long *)progress, nestwise_acquire) < value;) nestwise_await_crew(crew, &looked);
}

static void nestwise_run_with_crew(struct nestwise_job *job) {
  struct nestwise_pool *const pool = &nestwise_pool_4;
  unsigned long began, ended, looked;
  nestwise_hire(job->workers - 1);
  nestwise_keep_workers_off(&pool->crew, job->core);
  pool->job = job;
  nestwise_next_round(nestwise_open);
  began = nestwise_cycles();
  nestwise_take_part(job, 0, nestwise_signal_waits);
  ended = nestwise_cycles();
  __atomic_fetch_and(&pool->gate, ~nestwise_open, nestwise_ordered);
  for (looked = ended; __atomic_load_n(&pool->gate, nestwise_acquire) & nestwise_inside;)
    nestwise_await_crew(&pool->crew, &looked);
  nestwise_keep_workers_off(&pool->crew, job->core);
  nestwise_judge_threads(ended - began, nestwise_cycles() - ended);
}

static void nestwise_part_in_team(void *shared, long worker) {
  struct nestwise_job *const job = shared;
  if (worker) return nestwise_leave_core(job->core, job->workers), nestwise_help(job, worker);
  nestwise_take_part(job, 0, nestwise_signal_waits);
  nestwise_idle_team_1.since = nestwise_cycles();
}

static void nestwise_run_with_team(struct nestwise_job *job) {
  const unsigned long began = nestwise_cycles();
  unsigned long ended;
  nestwise_idle_team_1.run(nestwise_part_in_team, job);
  ended = nestwise_idle_team_1.since;
  nestwise_judge_threads(ended - began, nestwise_cycles() - ended);
}

static void nestwise_pool_for(const struct nestwise_host *host, long task, long env, long count, long in_order) {
  struct nestwise_entry *const entry = (struct nestwise_entry *)host;
  struct nestwise_job job __attribute__((__aligned__(64)));
  if (count <= 1 || nestwise_workers(host) == 1 || nestwise_pool_rests())
    return nestwise_serial_for(host, task, env, count, in_order);
  nestwise_begin_job(&job, host, task, env, count, in_order);
  do {
    if (job.stopped) nestwise_leave_pool(entry);
    job.stopped = 0;
    if (!entry->holds_pool) nestwise_enter_pool(entry);
    job.core = nestwise_core();
    if (!entry->holds_pool) nestwise_take_part(&job, 0, 0);
    else if (entry->borrows_team) nestwise_run_with_team(&job);
    else nestwise_run_with_crew(&job);
  } while (job.stopped);
  nestwise_end_job(&job);
}

