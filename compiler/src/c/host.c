/* The C library is declared under names of our own, so that the user's declarations cannot clash. */
extern int *nestwise_errno(void) __asm__("__errno_location");
extern int nestwise_madvise(void *, unsigned long, int) __asm__("madvise");
extern int nestwise_yield(void) __asm__("sched_yield");

/* The block that malloc gave is noted just before the aligned memory. */
static long nestwise_allocate(const struct nestwise_host *host, long bytes) {
  const long huge_page = 2L << 20, alignment = bytes >= huge_page ? huge_page : 64;
  const int error = *nestwise_errno(), advise_huge_pages = 14;
  long block = 0, memory = 0;
  if (bytes >= 0 && bytes < 1L << 56) {
    bytes = (bytes + alignment - 1) & -alignment;
    block = (long)__builtin_malloc(bytes + alignment);
  }
  if (block) {
    memory = (block + alignment) & -alignment;
    ((long *)memory)[-1] = block;
    if (alignment == huge_page) nestwise_madvise((void *)memory, bytes, advise_huge_pages);
  }
  *nestwise_errno() = error;
  return memory;
}

static void nestwise_release(const struct nestwise_host *host, long memory) {
  const int error = *nestwise_errno();
  if (memory) __builtin_free((void *)((long *)memory)[-1]);
  *nestwise_errno() = error;
}

/* The memory orders are numbers because their names are macros: 0 relaxed, 2 acquire, 3 release. */
static void nestwise_wait(const struct nestwise_host *host, long progress, long value) {
  long spins;
  for (spins = 0; __atomic_load_n((long *)progress, 2) < value; spins++)
    if (spins >= 20000) nestwise_yield();
}

static void nestwise_post(const struct nestwise_host *host, long progress, long value) {
  __atomic_store_n((long *)progress, value, 3);
}

static void nestwise_in_order(const struct nestwise_host *host, long task, long env, long count) {
  long index;
  for (index = 0; index < count; index++) ((nestwise_code *)task)(host, env, index, 0);
}

