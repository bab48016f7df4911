typedef int nestwise_ints __attribute__((__vector_size__(16), __may_alias__, __aligned__(1)));

/* Takes in as many of these neighbouring `int`s as fill whole vectors, and says how many. */
static __attribute__((__noinline__)) long nestwise_scan_ints(unsigned long first, long count, long *least, long *greatest) {
  const nestwise_ints *at = (const nestwise_ints *)first, *const end = at + count / 8 * 2;
  nestwise_ints low, high;
  int lane;
  if (at == end) return 0;
  for (low = high = *at; at < end; at += 2) {
    const nestwise_ints exchange = (at[0] ^ at[1]) & (at[1] < at[0]), less = at[0] ^ exchange, greater = at[1] ^ exchange;
    low ^= (low ^ less) & (less < low), high ^= (high ^ greater) & (greater > high);
  }
  for (lane = 0; lane < 4; lane++) *least = nestwise_min(*least, low[lane]), *greatest = nestwise_max(*greatest, high[lane]);
  return count / 8 * 8;
}
