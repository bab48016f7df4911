/* The choice among the arms of a nest: its original, and its versions with and without threads.

   A table has each arm's predicted rate for each class of sizes, and closes the arms that would lose or give other
   bits. Where several are open, the entries of one shape are timed in bouts, and a bout's usual rate replaces the
   prediction. The arm with the least rate runs. Another gets a bout when enough have passed to pay for its loss.

   Threads share all this without a lock. A race can spoil a measurement, but every arm that can come out is open.
   It is all in integers, which raise no floating-point flag. */
enum { nestwise_arms = 5, nestwise_bets = 256, nestwise_probes = 8, nestwise_closed = 255 };
/* In cycles: between the timed entries of a settled shape, and the length of a bout of several entries or of one. */
enum { nestwise_quiet = 1 << 17, nestwise_bout = 1 << 20, nestwise_lone_bout = 1 << 23 };
enum { nestwise_bout_entries = 64 };
/* A shape does not settle before it has tried the arms that wait fewer bouts than this, as a settled shape's bouts are
   far apart. These are the arms predicted to take up to about three times the best one's time. */
enum { nestwise_short_wait = 128 };
/* The same ratio, between two codes of the table. */
enum { nestwise_decisive = 13 };

struct nestwise_shape { unsigned long row, key, work; };

struct nestwise_bet {
  unsigned long key, timed_at, spent, usual;
  /* In cycles for 65536 units of work; 0 where closed. */
  unsigned long rate[nestwise_arms];
  unsigned bouts_waited[nestwise_arms], entries;
  unsigned char is_measured[nestwise_arms], ran_cold[nestwise_arms], running, is_ready, is_repeated, is_settled;
} __attribute__((__aligned__(64)));

static __inline__ void nestwise_add_size(struct nestwise_shape *shape, long size, int power,
                                         const unsigned char *buckets, int bucket_count) {
  const int bits = 64 - __builtin_clzl(size = size < 1 ? 1 : size);
  shape->row = shape->row * bucket_count + buckets[bits];
  shape->key = shape->key << 6 | bits;
  while (power--)
    if (__builtin_mul_overflow(shape->work, size, &shape->work)) shape->work = -1;
}

static unsigned long nestwise_rate(unsigned code) { return code == nestwise_closed ? 0 : (8UL + code % 8) << code / 8; }

/* Null if there is no room for this shape, or another thread is still making it. */
static volatile struct nestwise_bet *nestwise_bet_on(struct nestwise_bet *bets, unsigned long key,
                                                     const unsigned char *predicted, int arms, int best) {
  int probe, arm;
  for (probe = 0; probe < nestwise_probes; probe++) {
    struct nestwise_bet *const bet = bets + ((key * 0x9e3779b97f4a7c15UL >> 32) + probe) % nestwise_bets;
    unsigned long found = __atomic_load_n(&bet->key, nestwise_relaxed);
    if (!found && __atomic_compare_exchange_n(&bet->key, &found, key, 0, nestwise_relaxed, nestwise_relaxed)) {
      for (arm = 0; arm < arms; arm++) bet->rate[arm] = nestwise_rate(predicted[arm]);
      bet->running = best;
      __atomic_store_n(&bet->is_ready, 1, nestwise_releasing);
      return bet;
    }
    if (found == key) return __atomic_load_n(&bet->is_ready, nestwise_acquire) ? bet : 0;
  }
  return 0;
}

/* The timer gets the bet with the arm in its low bits, the work and the start, if this entry is to be timed. */
static int nestwise_choose(struct nestwise_bet *bets, const unsigned char *predicted, int arms,
                           const struct nestwise_shape *shape, unsigned long long *timer) {
  volatile struct nestwise_bet *bet;
  int arm, best = 0, open = 0;
  for (arm = 0; arm < arms; arm++) {
    open += predicted[arm] != nestwise_closed;
    if (predicted[arm] < predicted[best]) best = arm;
  }
  if (open < 2) return best;
  if (!(bet = nestwise_bet_on(bets, shape->key, predicted, arms, best)))
    return predicted[0] != nestwise_closed && predicted[0] - predicted[best] < nestwise_decisive ? 0 : best;
  arm = bet->running;
  timer[1] = shape->work, timer[2] = nestwise_cycles();
  if (!bet->is_settled || timer[2] - bet->timed_at >= nestwise_quiet) timer[0] = (unsigned long)bet | arm;
  return arm;
}

/* A look at a measured arm loses about a fiftieth of the time since the last. A prediction is doubted sooner if it
   is close, and later if it is decisive. */
static unsigned long nestwise_patience(unsigned long rate, unsigned long best, int is_measured) {
  const unsigned long sixteenths = rate / 4096 > best ? 65536 : 16 * rate / best;
  const unsigned long loss = sixteenths > 16 ? sixteenths - 12 : 4;
  return is_measured ? 3 * loss : sixteenths * loss / 16;
}

/* What made the first arm quicker than predicted, such as the processor or data in the cache, may help the others too. */
static void nestwise_scale_predictions(volatile struct nestwise_bet *bet, int ran, unsigned long rate) {
  const unsigned long sixteenths = 16 * bet->rate[ran] / (rate | 1);
  int arm;
  for (arm = 0; arm < nestwise_arms; arm++)
    if (bet->is_measured[arm] || sixteenths <= 16) return;
  for (arm = 0; arm < nestwise_arms; arm++)
    if (bet->rate[arm]) bet->rate[arm] = 16 * bet->rate[arm] / sixteenths + 1;
}

static void nestwise_end_bout(volatile struct nestwise_bet *bet, int ran, unsigned long rate) {
  unsigned long rates[nestwise_arms];
  int arm, best = ran, next, is_in_doubt = 0, is_first = 1;
  for (arm = 0; arm < nestwise_arms; arm++) is_first &= !bet->is_measured[arm];
  /* Where one entry fills a bout, a needless look at another arm would cost too much. */
  if (ran && bet->entries > 1) nestwise_scale_predictions(bet, ran, rate);
  /* One slow bout may be noise. */
  if (bet->is_repeated && rate > bet->rate[ran]) rate = (rate + bet->rate[ran]) / 2;
  bet->rate[ran] = rate, bet->is_measured[ran] = 1, bet->ran_cold[ran] = is_first, bet->bouts_waited[ran] = 0;
  for (arm = 0; arm < nestwise_arms; arm++) rates[arm] = bet->rate[arm];
  for (arm = 0; arm < nestwise_arms; arm++)
    if (rates[arm] && rates[arm] < rates[best]) best = arm;
  for (next = best, arm = 0; arm < nestwise_arms; arm++) {
    unsigned long patience;
    if (!rates[arm] || arm == best) continue;
    patience = nestwise_patience(rates[arm], rates[best], bet->is_measured[arm]);
    is_in_doubt |= !bet->is_measured[arm] && patience < nestwise_short_wait;
    /* A first look at the original only forgoes a gain, and it may end a loss. */
    if (!arm && !bet->is_measured[arm]) patience /= 4;
    /* A shape's first bout may have paid for the first touch of its pages. */
    if (bet->ran_cold[arm]) patience /= 12;
    if (++bet->bouts_waited[arm] > patience) next = arm;
  }
  bet->is_repeated = next == ran, bet->is_settled = next == ran && !is_in_doubt, bet->running = next;
  bet->entries = 0, bet->spent = 0;
}

/* About the mean, since an arm may win only on the few entries that find their data in the cache. The first entry may be
   cold and any may be interrupted, so a slow one counts for less. It is one word, which a race cannot tear. */
static unsigned long nestwise_usual_rate(unsigned long usual, unsigned long rate, unsigned long entries) {
  if (entries == 1 || !usual) return rate;
  if (rate < usual) return usual - (usual - rate) / (entries - 1);
  return usual + (rate - usual < usual ? rate - usual : usual) / (entries + 8);
}

static __attribute__((__noinline__)) void nestwise_stop_timer(const unsigned long long *timer) {
  volatile struct nestwise_bet *const bet = (struct nestwise_bet *)(timer[0] & -8UL);
  const int arm = timer[0] % 8;
  unsigned long cycles, usual, entries, spent;
  if (!bet) return;
  cycles = (bet->timed_at = nestwise_cycles()) - timer[2];
  /* The clocks of two cores may differ. */
  if (arm != bet->running || cycles >> 42) return;
  entries = ++bet->entries, spent = bet->spent += cycles;
  bet->usual = usual = nestwise_usual_rate(bet->usual, (cycles << 16) / timer[1] + 1, entries);
  if (entries >= nestwise_bout_entries || spent >= (entries == 1 ? nestwise_lone_bout : nestwise_bout))
    nestwise_end_bout(bet, arm, usual);
}
