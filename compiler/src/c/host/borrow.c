/* Whether the pool may borrow the program's team. A team waits for each of its threads, so one without a core would
   cost a time slice; and a program that has dismissed its team in order to fork must not get a new one. So enough
   threads must be seen to run right now. */

/* In cycles. */
enum { nestwise_team_spins_for = 1 << 24 };

/* The clocks of the threads that ran when last seen. They belong to the holder of the pool. */
struct nestwise_spinners { long count, clocks[nestwise_most_workers]; };
__attribute__((__weak__, __visibility__("hidden"))) struct nestwise_spinners nestwise_spinners_1;

static int nestwise_is_running(long clock) {
  long before[2], after[2];
  return !nestwise_system(nestwise_sys_clock, clock, (long)before, 0, 0, 0) &&
         !nestwise_system(nestwise_sys_clock, clock, (long)after, 0, 0, 0) && before[1] != after[1];
}

static int nestwise_is_stranger(const struct nestwise_crew *crew, long clock) {
  long at;
  for (at = 0; at < crew->hired; at++)
    if (__atomic_load_n(&crew->seats[at].clock, nestwise_relaxed) == clock) return 0;
  return clock != nestwise_own_clock();
}

static void nestwise_find_spinners(const struct nestwise_crew *crew, long wanted) {
  enum { here = -100, private_file = 02000000, length_at = 16, name_at = 19 };
  struct nestwise_spinners *const found = &nestwise_spinners_1;
  const long folder = nestwise_system(nestwise_sys_openat, here, (long)"/proc/self/task", private_file, 0, 0);
  unsigned char entries[512] __attribute__((__aligned__(8)));
  long bytes, at, digit, thread;
  found->count = 0;
  if (folder < 0) return;
  while (found->count < wanted && (bytes = nestwise_system(nestwise_sys_list, folder, (long)entries, sizeof entries, 0, 0)) > 0)
    for (at = 0; at < bytes && found->count < wanted; at += entries[at + length_at]) {
      for (thread = 0, digit = at + name_at; entries[digit] >= '0'; digit++) thread = 10 * thread + entries[digit] - '0';
      found->clocks[found->count] = nestwise_clock_of(thread);
      found->count += thread && nestwise_is_stranger(crew, nestwise_clock_of(thread)) && nestwise_is_running(nestwise_clock_of(thread));
    }
  nestwise_system(nestwise_sys_close, folder, 0, 0, 0, 0);
}

static int nestwise_may_borrow_team(const struct nestwise_crew *crew, long workers, long process) {
  volatile struct nestwise_idle_team *const team = &nestwise_idle_team_1;
  const struct nestwise_spinners *const known = &nestwise_spinners_1;
  long running = 0;
  if (team->thread != nestwise_thread() || team->process != process || team->size != workers ||
      nestwise_cycles() - team->since >= nestwise_team_spins_for || nestwise_ask(nestwise_most_threads, 0) != workers)
    return 0;
  while (running < known->count && nestwise_is_running(known->clocks[running])) running++;
  if (running < workers - 1) nestwise_find_spinners(crew, workers - 1), running = known->count;
  /* Only the next region is worth another look. */
  if (running < workers - 1) team->thread = 0;
  return running >= workers - 1;
}

