/* What a probe does at every entry. `probe.c` has the rest. */
static __inline__ struct nestwise_probe nestwise_begin(struct nestwise_loop *loop, int is_modelled) {
  struct nestwise_probe probe = {0, 0};
  if (nestwise_run_1) {
    struct nestwise_lane *lane;
    struct nestwise_tally *tally;
    long number;
    if (__builtin_expect(!nestwise_lane_1 || !loop->number, 0)) nestwise_join(loop);
    lane = nestwise_lane_1, number = loop->number, tally = lane->tallies + number;
    probe.outer = lane->current;
    *(volatile long *)&lane->current = number | (probe.outer >> 16 ? probe.outer & -65536 : is_modelled ? number << 16 : 0);
    if (__builtin_expect(--tally->until_sample < 0, 0)) {
      probe.weight = tally->counted / 8 < nestwise_longest_interval ? tally->counted / 8 | 1 : nestwise_longest_interval;
      tally->counted += probe.weight, tally->until_sample += probe.weight;
    }
  }
  return probe;
}

static __inline__ void nestwise_end(const struct nestwise_probe *probe) {
  if (nestwise_lane_1) *(volatile long *)&nestwise_lane_1->current = probe->outer;
}

/* The work from which an entry leaves the inline test. */
static __inline__ long nestwise_threshold(long weight, long least_work) {
  return weight ? 0 : least_work < nestwise_large_work ? least_work : nestwise_large_work;
}

