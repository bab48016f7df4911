/* The workers of the pool, and the cores on which they run. */
static int nestwise_set_thread_cores(unsigned long, unsigned long, const void *)
    __attribute__((__weakref__("pthread_setaffinity_np")));
static int nestwise_places(void) __attribute__((__weakref__("omp_get_num_places")));
static int nestwise_place_size(int) __attribute__((__weakref__("omp_get_place_num_procs")));
static void nestwise_place_cores(int, int *) __attribute__((__weakref__("omp_get_place_proc_ids")));

/* In cycles: how often a waiting caller looks for a worker without a core, and how long its clock must stand still. */
enum { nestwise_glance_every = 1 << 16, nestwise_glance = 1 << 12 };

struct nestwise_seat {
  unsigned long thread __attribute__((__aligned__(64)));
  /* The kernel's name for the worker's own processor time. */
  long clock;
  int is_at_work, may_share_callers_core;
};

/* All but the seats belongs to the caller. */
struct nestwise_crew {
  long hired, avoided_core;
  struct nestwise_seat seats[nestwise_most_workers];
};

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

static long nestwise_clock_of(long thread) {
  const long of_a_thread = 6;
  return ~thread * 8 + of_a_thread;
}

static long nestwise_own_clock(void) { return nestwise_clock_of(nestwise_system(nestwise_sys_gettid, 0, 0, 0, 0, 0)); }

static int nestwise_may_move_workers(unsigned long core) {
  return nestwise_set_thread_cores && core < 64 * nestwise_core_words && nestwise_ask(nestwise_places, 0) <= 0;
}

/* The kernel likes to start and wake a thread on the caller's core, where it waits for milliseconds. */
static void nestwise_keep_workers_off(struct nestwise_crew *crew, unsigned long core) {
  unsigned long cores[nestwise_core_words];
  struct nestwise_seat *seat;
  int may_move;
  if (crew->avoided_core == (long)core) return;
  crew->avoided_core = core;
  may_move = nestwise_may_move_workers(core);
  if (may_move && nestwise_allowed_cores(cores) > crew->hired) cores[core / 64] &= ~(1UL << core % 64);
  for (seat = crew->seats; seat < crew->seats + crew->hired; seat++) {
    if (may_move) nestwise_set_thread_cores(seat->thread, sizeof cores, cores);
    __atomic_store_n(&seat->may_share_callers_core, 0, nestwise_relaxed);
  }
}

static int nestwise_has_lost_core(struct nestwise_seat *seat) {
  long before[2], after[2];
  unsigned long began;
  if (!__atomic_load_n(&seat->is_at_work, nestwise_acquire)) return 0;
  if (nestwise_system(nestwise_sys_clock, seat->clock, (long)before, 0, 0, 0)) return 0;
  for (began = nestwise_cycles(); nestwise_cycles() - began < nestwise_glance;) nestwise_pause();
  return !nestwise_system(nestwise_sys_clock, seat->clock, (long)after, 0, 0, 0) && before[1] == after[1];
}

/* A worker that lost its core would wait out a time slice there, while the caller's core has nothing to do. */
static void nestwise_lend_core(struct nestwise_crew *crew) {
  unsigned long cores[nestwise_core_words], core;
  struct nestwise_seat *seat = crew->seats;
  int word;
  while (seat < crew->seats + crew->hired && !nestwise_has_lost_core(seat)) seat++;
  if (seat == crew->seats + crew->hired || !nestwise_may_move_workers(core = nestwise_core())) return;
  crew->avoided_core = -1;
  __atomic_store_n(&seat->may_share_callers_core, 1, nestwise_relaxed);
  for (word = 0; word < nestwise_core_words; word++) cores[word] = word == core / 64 ? 1UL << core % 64 : 0;
  nestwise_set_thread_cores(seat->thread, sizeof cores, cores);
  /* It stays until the kernel finds it a better core. */
  if (nestwise_allowed_cores(cores)) nestwise_set_thread_cores(seat->thread, sizeof cores, cores);
}

/* One turn of the caller's wait for its workers. */
static void nestwise_await_crew(struct nestwise_crew *crew, unsigned long *looked) {
  if (crew->avoided_core < 0) nestwise_system(nestwise_sys_yield, 0, 0, 0, 0, 0);
  else nestwise_pause();
  if (nestwise_cycles() - *looked < nestwise_glance_every) return;
  nestwise_lend_core(crew);
  nestwise_system(nestwise_sys_yield, 0, 0, 0, 0, 0);
  *looked = nestwise_cycles();
}
