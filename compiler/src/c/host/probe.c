/* The probes of an instrumented build. They do nothing unless NESTWISE_OBSERVER names the folder of a `profile` or
   `tune`. Then all processes map its file `run`, so a crash loses nothing, and each source file leaves its manifest.

   A thread has a lane, where it says which loop it is in and counts entries. The observer samples the lanes from
   outside, so the program gets no signal and short entries read no clock. Large entries, and a thinning sample of the
   others, are timed and leave their sizes in the loop's record. `training/src/observe/shared.rs` has the same layout. */
enum { nestwise_numbers = 1 << 14, nestwise_lanes = 256, nestwise_classes = 16, nestwise_arena_lines = 1 << 20 };
enum { nestwise_large_work = 1 << 16, nestwise_huge_work = 1 << 19, nestwise_longest_interval = 4093 };

/* `counted` includes the entries that are still to come before the next sample. */
struct nestwise_tally { long until_sample, counted, optimized, refused, refusal; };
/* `current` has the number of the innermost loop, and 16 bits higher that of the outermost modelled one. */
struct nestwise_lane { long thread, current, refusal, unused[5]; struct nestwise_tally tallies[nestwise_numbers]; };
/* Of the entries whose work is within a factor of four. The rates are the least, of the original and of the versions,
   in nanoseconds for 2^20 units of work. The parameters of the first entry follow. */
struct nestwise_class { unsigned long entries, work, rates[2], timings[2], parameters[]; };
/* The observer's wishes, and the times of the originals with the station's work. The classes follow.
   `originals` is how many entries in a row are to run the original, times the number of classes, plus their class. */
struct nestwise_record { long originals, station_from_work, station_work, least_nanoseconds, nanoseconds, entries; };
struct nestwise_run {
  long bytes, is_tuning, used_lines, used_lanes;
  char socket[224];
  /* A loop's number is its place here. It holds its id, and in 24 bits the line of its record. */
  unsigned long index[nestwise_numbers];
  struct nestwise_lane lanes[nestwise_lanes];
  char arena[nestwise_arena_lines][64];
};

struct nestwise_loop { unsigned long id; unsigned number, parameters, frame_words, is_threaded; };
/* `weight` is how many entries this one stands for, if it is a sample. */
struct nestwise_probe { long outer, weight; };
struct nestwise_observation {
  struct nestwise_tally *tally;
  struct nestwise_record *record;
  struct nestwise_class *timed;
  long work, began, station;
};

static char *nestwise_variable(const char *) __attribute__((__weakref__("getenv")));
static char *nestwise_safe_variable(const char *) __attribute__((__weakref__("secure_getenv")));
static int nestwise_clock(int, long *) __attribute__((__weakref__("clock_gettime")));
static int nestwise_on_fork(void (*)(void), void (*)(void), void (*)(void), void *)
    __attribute__((__weakref__("__register_atfork")));
static void *nestwise_module __attribute__((__weakref__("__dso_handle")));

__attribute__((__weak__, __visibility__("hidden"))) struct nestwise_run *nestwise_run_1;
__attribute__((__weak__, __visibility__("hidden"), __tls_model__("initial-exec"))) __thread struct nestwise_lane *nestwise_lane_1;

static long nestwise_leave_station(const struct nestwise_loop *, const unsigned long long *, long);
static void nestwise_report_original(long, long);

static long nestwise_now(void) {
  long time[2];
  if (nestwise_clock) nestwise_clock(1, time);
  else nestwise_system(nestwise_sys_clock, 1, (long)time, 0, 0, 0);
  return time[0] * 1000000000 + time[1];
}

static void nestwise_forget_lane(void) { nestwise_lane_1 = 0; }

static void nestwise_announce(const char *name, const char *manifest, long bytes) {
  enum { here = -100, private_file = 02000000, read_write = 2, new_file = 0301, shared = 1 };
  const char *const path = nestwise_safe_variable ? nestwise_safe_variable("NESTWISE_OBSERVER")
                           : nestwise_variable    ? nestwise_variable("NESTWISE_OBSERVER") : 0;
  const long folder = path ? nestwise_system(nestwise_sys_openat, here, (long)path, private_file, 0, 0) : -1;
  long file;
  if (folder < 0) return;
  if ((file = nestwise_system(nestwise_sys_openat, folder, (long)name, new_file | private_file, 0600, 0)) >= 0) {
    nestwise_system(nestwise_sys_write, file, (long)manifest, bytes, 0, 0);
    nestwise_system(nestwise_sys_close, file, 0, 0, 0, 0);
  }
  if (!nestwise_run_1 && (file = nestwise_system(nestwise_sys_openat, folder, (long)"run", read_write | private_file, 0, 0)) >= 0) {
    const long run = nestwise_system(nestwise_sys_mmap, 0, sizeof *nestwise_run_1, 3, shared, file);
    nestwise_system(nestwise_sys_close, file, 0, 0, 0, 0);
    if (run > 0 && *(long *)run == sizeof *nestwise_run_1) nestwise_run_1 = (struct nestwise_run *)run;
    if (nestwise_on_fork) nestwise_on_fork(0, 0, nestwise_forget_lane, &nestwise_module ? nestwise_module : 0);
  }
  nestwise_system(nestwise_sys_close, folder, 0, 0, 0, 0);
}

/* Another module may have claimed one for this thread. Threads that find none share the first, which is not sampled. */
static struct nestwise_lane *nestwise_claim_lane(struct nestwise_run *run) {
  const long thread = nestwise_system(nestwise_sys_gettid, 0, 0, 0, 0, 0);
  long lane, nobody, used = __atomic_load_n(&run->used_lanes, nestwise_relaxed);
  for (lane = 1; lane <= used; lane++)
    if (run->lanes[lane].thread == thread) return run->lanes + lane;
  for (lane = 1; lane < nestwise_lanes; lane++) {
    nobody = 0;
    if (!__atomic_compare_exchange_n(&run->lanes[lane].thread, &nobody, thread, 0, nestwise_acquire, nestwise_relaxed)) continue;
    while (used < lane && !__atomic_compare_exchange_n(&run->used_lanes, &used, lane, 0, nestwise_relaxed, nestwise_relaxed)) {}
    return run->lanes + lane;
  }
  return run->lanes;
}

static long nestwise_class_bytes(const struct nestwise_loop *loop) {
  return sizeof(struct nestwise_class) + 8 * loop->parameters;
}

/* The first number is no loop's, and the last is shared by those that find no room. */
static unsigned nestwise_claim_number(struct nestwise_run *run, const struct nestwise_loop *loop) {
  const long lines = loop->frame_words ? (sizeof(struct nestwise_record) + nestwise_classes * nestwise_class_bytes(loop)) / 64 + 1 : 0;
  unsigned long probe, line, found;
  for (probe = 0; probe < nestwise_numbers; probe++) {
    const unsigned number = 1 + ((loop->id * 0x9e3779b97f4a7c15UL >> 32) + probe) % (nestwise_numbers - 2);
    if (!(found = __atomic_load_n(run->index + number, nestwise_relaxed))) {
      line = __atomic_fetch_add(&run->used_lines, lines, nestwise_relaxed);
      if (line + lines > nestwise_arena_lines) break;
      if (__atomic_compare_exchange_n(run->index + number, &found, loop->id << 24 | line, 0, nestwise_relaxed, nestwise_relaxed))
        return number;
    }
    if (found >> 24 == loop->id) return number;
  }
  return nestwise_numbers - 1;
}

static __attribute__((__noinline__, __cold__)) void nestwise_join(struct nestwise_loop *loop) {
  if (!nestwise_lane_1) nestwise_lane_1 = nestwise_claim_lane(nestwise_run_1);
  if (!loop->number) loop->number = nestwise_claim_number(nestwise_run_1, loop);
}

static int nestwise_take_wish(long *wish, long expected) {
  return __atomic_load_n(wish, nestwise_relaxed) == expected && __atomic_exchange_n(wish, 0, nestwise_relaxed);
}

/* Whether a version may run in this entry. */
static __attribute__((__noinline__)) int nestwise_observe(struct nestwise_observation *seen, const struct nestwise_loop *loop,
                                                          long weight, const unsigned long long *frame, long work) {
  struct nestwise_run *const run = nestwise_run_1;
  struct nestwise_lane *const lane = nestwise_lane_1;
  long size, word, wanted, current, originals;
  seen->tally = 0, seen->timed = 0, seen->station = 0;
  if (!run || !lane || !run->index[loop->number]) return 1;
  seen->tally = lane->tallies + loop->number, lane->refusal = 0;
  if (work >= nestwise_large_work) weight = 1;
  if (!weight || work < 1) return !run->is_tuning;

  size = (63 - __builtin_clzl(work)) / 2, size = size < nestwise_classes ? size : nestwise_classes - 1;
  seen->record = (struct nestwise_record *)run->arena[run->index[loop->number] & 0xffffff];
  seen->timed = (struct nestwise_class *)((char *)(seen->record + 1) + size * nestwise_class_bytes(loop));
  seen->work = work;
  originals = seen->record->originals;
  if (originals < nestwise_classes || originals % nestwise_classes != size) originals = 0;
  /* The next entry is a sample too, so that a short original is also timed with its code in the cache. */
  else seen->record->originals = originals - nestwise_classes, seen->tally->counted -= seen->tally->until_sample,
       seen->tally->until_sample = 0, weight = 1;
  if (!__atomic_fetch_add(&seen->timed->entries, weight, nestwise_relaxed))
    for (word = 0; word < loop->parameters; word++) seen->timed->parameters[word] = frame[word];
  __atomic_fetch_add(&seen->timed->work, weight * work, nestwise_relaxed);
  wanted = seen->record->station_from_work;
  /* A huge entry may be the only one, so it cannot wait for a wish. */
  if (wanted ? work >= wanted && nestwise_take_wish(&seen->record->station_from_work, wanted)
             : run->is_tuning && work >= nestwise_huge_work && work / 2 > seen->record->station_work) {
    seen->record->station_work = work;
    seen->record->least_nanoseconds = seen->record->nanoseconds = seen->record->entries = 0;
    current = lane->current, *(volatile long *)&lane->current = 0;
    if (!(seen->station = nestwise_leave_station(loop, frame, work))) lane->current = current;
  }
  seen->began = nestwise_now();
  return !seen->station && !run->is_tuning && !originals;
}

static int nestwise_refuse(long refusal) {
  if (nestwise_lane_1) nestwise_lane_1->refusal = refusal;
  return 0;
}

/* Races between threads can lose a least time, and nothing else. */
static __attribute__((__noinline__)) int nestwise_conclude(const struct nestwise_observation *seen, int is_optimized) {
  unsigned long nanoseconds, rate, *least;
  if (!seen->tally) return 1;
  nanoseconds = seen->timed ? nestwise_now() - seen->began + 1 : 0;
  if (seen->station) nestwise_report_original(seen->station, nanoseconds);
  if (is_optimized) seen->tally->optimized++;
  else if (nestwise_lane_1 && nestwise_lane_1->refusal) seen->tally->refused++, seen->tally->refusal = nestwise_lane_1->refusal;
  if (!seen->timed) return 1;
  rate = (nanoseconds << 20) / seen->work + 1, least = seen->timed->rates + is_optimized;
  if (!*least || rate < *least) *least = rate;
  seen->timed->timings[is_optimized]++;
  if (is_optimized || seen->work != seen->record->station_work) return 1;
  least = (unsigned long *)&seen->record->least_nanoseconds;
  if (!*least || nanoseconds < *least) *least = nanoseconds;
  __atomic_fetch_add(&seen->record->nanoseconds, nanoseconds, nestwise_relaxed);
  __atomic_fetch_add(&seen->record->entries, 1, nestwise_relaxed);
  return 1;
}

