/* Follows `host/choice.c`, with a clock that only the arms move. Arm 0 is the original. */
extern int printf(const char *, ...);

static struct nestwise_bet bets[nestwise_bets];
/* Every so many entries, the version has this cost instead. */
static long odd_period = 1L << 40, odd_cost;
/* What the first entry of a shape costs besides, on either arm. */
static long first_touch;

/* Prints the percentage of entries that arm 1 got. Costs are in cycles for a unit of work. */
static void enter(const char *name, long size, int entries, const unsigned char *predicted, long original, long version) {
  static const unsigned char buckets[64];
  int entry, chosen = 0;
  for (entry = 0; entry < entries; entry++) {
    struct nestwise_shape shape = {0, 1, 1};
    unsigned long long timer[3] = {0};
    int arm;
    nestwise_add_size(&shape, size, 1, buckets, 1);
    arm = nestwise_choose(bets, predicted, 2, &shape, timer);
    now += size * (!arm ? original : (entry + 1) % odd_period ? version : odd_cost), chosen += arm;
    if (!entry) now += size * first_touch;
    nestwise_stop_timer(timer);
  }
  printf("%s %d\n", name, (100 * chosen + entries / 2) / entries);
}

/* Prints the percentage of so many new shapes that start with arm 1. */
static void crowd(const char *name, int shapes, const unsigned char *predicted) {
  static struct nestwise_shape shape = {0, 1000, 1};
  unsigned long long timer[3];
  int at, chosen = 0;
  for (at = 0; at < shapes; at++, shape.key++) chosen += nestwise_choose(bets, predicted, 2, &shape, timer);
  printf("%s %d\n", name, 100 * chosen / shapes);
}

int main(void) {
  /* The codes of 1, 2 and 4 cycles. */
  const unsigned char promising[] = {120, 112}, doubtful[] = {104, 112}, closed[] = {nestwise_closed, 112};
  const unsigned char slow_machine[] = {160, 152}, decisive[] = {136, 112};
  enter("all-quicker-than-predicted", 1 << 9, 20000, slow_machine, 1, 2);
  enter("right", 1 << 14, 20000, promising, 4, 2);
  enter("wrong", 1 << 15, 20000, promising, 1, 3);
  enter("changed", 1 << 15, 20000, promising, 9, 3);
  enter("looks-again", 1 << 14, 60000, promising, 1, 2);
  enter("short-and-overrated", 1 << 10, 20000, promising, 1, 3);
  enter("short-and-right", 1 << 11, 20000, promising, 4, 2);
  enter("wrong-in-a-short-run", 1 << 20, 130, promising, 1, 2);
  enter("long", 1 << 24, 20, promising, 4, 40);
  enter("sparse", 1 << 25, 20, doubtful, 0, 2);
  enter("dense", 1 << 26, 20, doubtful, 8, 2);
  enter("closed", 1 << 16, 20000, closed, 1, 9);
  first_touch = 12;
  enter("cold-at-first", 1 << 23, 500, promising, 4, 1);
  first_touch = 0;
  odd_period = 11, odd_cost = 1;
  enter("seldom-faster", 1 << 12, 20000, promising, 3, 4);
  odd_period = 11, odd_cost = 400;
  enter("interrupted", 1 << 13, 20000, promising, 4, 2);
  crowd("many-shapes", 120, promising);
  crowd("filling", 5000, promising);
  crowd("no-room", 100, promising);
  crowd("no-room-and-decisive", 100, decisive);
  return 0;
}
