struct nestwise_dimension { long least, greatest, stride; };
/* Bytes from start up to end. One that is all 0 meets nothing. */
struct nestwise_span { unsigned long start, end; };

static __inline__ long nestwise_add(int *failed, long a, long b) {
  *failed |= __builtin_add_overflow(a, b, &a);
  return a;
}

static __inline__ long nestwise_mul(int *failed, long a, long b) {
  *failed |= __builtin_mul_overflow(a, b, &a);
  return a;
}

static __inline__ long nestwise_unsigned(int *failed, long a) {
  *failed |= a < 0;
  return a;
}

static __inline__ long nestwise_div(long a, long b) { return a / b - (a % b < 0); }
static __inline__ long nestwise_min(long a, long b) { return a < b ? a : b; }
static __inline__ long nestwise_max(long a, long b) { return a > b ? a : b; }

static __inline__ int nestwise_meet(struct nestwise_span a, struct nestwise_span b) {
  return a.start < b.end && b.start < a.end;
}

static __attribute__((__noinline__)) struct nestwise_span nestwise_span_of(
    int *failed, unsigned long address, long offset, const struct nestwise_dimension *shape, int rank, long unit) {
  struct nestwise_span span = {0, 0};
  long below = offset, above = offset + unit;
  int overflow = 0, n;
  for (n = 0; n < rank; n++) {
    const long a = nestwise_mul(&overflow, shape[n].least, shape[n].stride);
    const long b = nestwise_mul(&overflow, shape[n].greatest, shape[n].stride);
    if (shape[n].least > shape[n].greatest) return span;
    below = nestwise_add(&overflow, below, nestwise_min(a, b));
    above = nestwise_add(&overflow, above, nestwise_max(a, b));
  }
  *failed |= overflow | __builtin_add_overflow(address, below, &span.start) |
             __builtin_add_overflow(address, above, &span.end);
  return span;
}

/* Whether two elements in the union of two shapes may share bytes. None do if the strides agree, and each
   clears an element plus the spans of the dimensions with smaller strides. */
static __attribute__((__noinline__)) int nestwise_meets_itself(
    const struct nestwise_dimension *a, const struct nestwise_dimension *b, int rank, long unit) {
  int overflow = 0, n, m;
  for (n = 0; n < rank; n++) {
    const long stride = nestwise_mul(&overflow, a[n].stride, a[n].stride < 0 ? -1 : 1);
    long covered = unit;
    if (a[n].stride != b[n].stride) return 1;
    if (nestwise_min(a[n].least, b[n].least) == nestwise_max(a[n].greatest, b[n].greatest)) continue;
    for (m = 0; m < rank; m++) {
      const long other = nestwise_mul(&overflow, a[m].stride, a[m].stride < 0 ? -1 : 1);
      long steps;
      if (other > stride || (other == stride && m >= n)) continue;
      overflow |= __builtin_sub_overflow(nestwise_max(a[m].greatest, b[m].greatest),
                                         nestwise_min(a[m].least, b[m].least), &steps);
      covered = nestwise_add(&overflow, covered, nestwise_mul(&overflow, other, steps));
    }
    if (stride < covered) return 1;
  }
  return overflow;
}

static __inline__ unsigned long nestwise_stride_in_use(struct nestwise_dimension dimension) {
  return dimension.least == dimension.greatest ? 0 : dimension.stride < 0 ? -dimension.stride : dimension.stride;
}

/* Whether two blocks take different columns of one matrix: their bytes are apart modulo the longest stride. */
static int nestwise_take_other_columns(
    struct nestwise_span a, const struct nestwise_dimension *a_shape, int a_rank,
    struct nestwise_span b, const struct nestwise_dimension *b_shape, int b_rank) {
  unsigned long row = 0, ahead;
  int n;
  for (n = 0; n < a_rank + b_rank; n++)
    row = nestwise_max(row, nestwise_stride_in_use(n < a_rank ? a_shape[n] : b_shape[n - a_rank]));
  if (!row) return 0;
  for (n = 0; n < a_rank + b_rank; n++) {
    const struct nestwise_dimension dimension = n < a_rank ? a_shape[n] : b_shape[n - a_rank];
    if (nestwise_stride_in_use(dimension) == row) *(n < a_rank ? &a.end : &b.end) -= row * (dimension.greatest - dimension.least);
  }
  ahead = (b.start % row + row - a.start % row) % row;
  return a.end - a.start <= ahead && b.end - b.start <= row - ahead;
}

/* Of a block: the word of the frame with its address, where its dimensions start, their number, and its unit. */
struct nestwise_layout { unsigned word, shape, rank, unit; };
struct nestwise_pair { unsigned short a, b, may_be_one; unsigned refusal; };

static __attribute__((__noinline__)) const struct nestwise_pair *nestwise_first_conflict(
    const struct nestwise_pair *pair, int count, const struct nestwise_layout *layouts, const struct nestwise_span *spans,
    const struct nestwise_dimension *shapes, const unsigned long long *frame) {
  for (; count--; pair++) {
    const struct nestwise_layout *a, *b;
    if (__builtin_expect(!nestwise_meet(spans[pair->a], spans[pair->b]), 1)) continue;
    a = layouts + pair->a, b = layouts + pair->b;
    if (pair->may_be_one && frame[a->word] == frame[b->word] &&
        !nestwise_meets_itself(shapes + a->shape, shapes + b->shape, a->rank, a->unit))
      continue;
    if (!nestwise_take_other_columns(spans[pair->a], shapes + a->shape, a->rank, spans[pair->b], shapes + b->shape, b->rank))
      return pair;
  }
  return 0;
}
