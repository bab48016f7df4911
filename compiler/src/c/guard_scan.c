/* Printed once for each type that is scanned, whose name and C type replace NAME and ELEMENT. */
typedef ELEMENT nestwise_NAME_to_scan __attribute__((__vector_size__(16), __may_alias__, __aligned__(1)));

/* Takes in as many of these neighbouring elements as fill whole vectors, and says how many. */
static __attribute__((__noinline__)) long nestwise_scan_NAME(unsigned long first, long count, long *least, long *greatest) {
  enum { lanes = 16 / sizeof(ELEMENT) };
  typedef nestwise_NAME_to_scan vector;
  const vector *at = (const vector *)first, *const end = at + count / (2 * lanes) * 2;
  vector low, high;
  int lane;
  if (at == end) return 0;
  for (low = high = *at; at < end; at += 2) {
    const vector exchange = (at[0] ^ at[1]) & (vector)(at[1] < at[0]), less = at[0] ^ exchange, greater = at[1] ^ exchange;
    low ^= (low ^ less) & (vector)(less < low), high ^= (high ^ greater) & (vector)(greater > high);
  }
  for (lane = 0; lane < lanes; lane++) *least = nestwise_min(*least, low[lane]), *greatest = nestwise_max(*greatest, high[lane]);
  return count / (2 * lanes) * 2 * lanes;
}
