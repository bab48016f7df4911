/* Scratch memory, mapped once and reused. A block's owner is the address of its entry. No two live entries have
   the same, so an entry takes back what an earlier one in its place left behind by `longjmp`. */
enum { nestwise_blocks = 64, nestwise_most_kept = 32 << 20, nestwise_huge_page = 2 << 20 };
struct nestwise_block { long owner, start, bytes; } __attribute__((__aligned__(64)));
__attribute__((__weak__, __visibility__("hidden"))) struct nestwise_block nestwise_scratch_2[nestwise_blocks];

static void nestwise_unmap(struct nestwise_block *block) {
  const long bytes = __atomic_exchange_n(&block->bytes, 0, nestwise_ordered);
  if (bytes) nestwise_system(nestwise_sys_munmap, block->start, bytes, 0, 0, 0);
}

static int nestwise_claim(struct nestwise_block *block, long owner) {
  long nobody = 0;
  return __atomic_compare_exchange_n(&block->owner, &nobody, owner, 0, nestwise_acquire, nestwise_relaxed);
}

/* Threads have stacks apart, and so start at different blocks, which then stay in their own caches. */
static struct nestwise_block *nestwise_block_of(const struct nestwise_host *host, int may_claim) {
  unsigned long probe;
  for (probe = 0; probe < nestwise_blocks; probe++) {
    struct nestwise_block *const block = nestwise_scratch_2 + (((unsigned long)host >> 23) + probe) % nestwise_blocks;
    const long owner = __atomic_load_n(&block->owner, nestwise_relaxed);
    if (owner == (long)host || may_claim && !owner && nestwise_claim(block, (long)host)) return block;
  }
  return 0;
}

static void nestwise_release(const struct nestwise_host *host, long memory) {
  struct nestwise_block *const block = nestwise_block_of(host, 0);
  if (!block) return;
  if (block->bytes > nestwise_most_kept) nestwise_unmap(block);
  __atomic_store_n(&block->owner, 0, nestwise_releasing);
}

static long nestwise_allocate(const struct nestwise_host *host, long bytes) {
  const long read_write = 3, private_anonymous = 0x22, advise_huge_pages = 14;
  const long alignment = bytes >= nestwise_huge_page ? nestwise_huge_page : 64;
  struct nestwise_block *const block = bytes >= 0 && bytes < 1L << 56 ? nestwise_block_of(host, 1) : 0;
  if (!block) return 0;
  bytes = (bytes + 2 * alignment) & -alignment;
  if (block->bytes < bytes) {
    nestwise_unmap(block);
    block->start = nestwise_system(nestwise_sys_mmap, 0, bytes, read_write, private_anonymous, -1);
    if (block->start < 0) return nestwise_release(host, 0), 0;
    __atomic_store_n(&block->bytes, bytes, nestwise_releasing);
    if (alignment > 64) nestwise_system(nestwise_sys_madvise, block->start, bytes, advise_huge_pages, 0, 0);
  }
  return (block->start + alignment - 1) & -alignment;
}

static __attribute__((__destructor__)) void nestwise_drop_scratch(void) {
  struct nestwise_block *block;
  for (block = nestwise_scratch_2; block < nestwise_scratch_2 + nestwise_blocks; block++) {
    if (!nestwise_claim(block, -1)) continue;
    nestwise_unmap(block);
    __atomic_store_n(&block->owner, 0, nestwise_releasing);
  }
}

