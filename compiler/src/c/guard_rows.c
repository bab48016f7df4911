/* The fields of one row of records have the same owner, table and index, and do not count as meeting. */
struct nestwise_row { struct nestwise_span span; unsigned long table; long index; int owner, written; };

typedef int nestwise_order(const struct nestwise_row *, const struct nestwise_row *);

static __inline__ void nestwise_sift(struct nestwise_row *rows, long at, long count, nestwise_order *order) {
  const struct nestwise_row sinking = rows[at];
  long child;
  for (; (child = 2 * at + 1) < count; at = child) {
    child += child + 1 < count && order(rows + child, rows + child + 1) < 0;
    if (order(&sinking, rows + child) >= 0) break;
    rows[at] = rows[child];
  }
  rows[at] = sinking;
}

/* A heap sort, since `qsort` may allocate and is not in every link. Rows are often in order already. */
static __inline__ void nestwise_sort(struct nestwise_row *rows, long count, nestwise_order *order) {
  long n;
  for (n = 1; n < count && order(rows + n - 1, rows + n) <= 0; n++) {}
  if (n >= count) return;
  for (n = count / 2; n--;) nestwise_sift(rows, n, count, order);
  while (--count) {
    const struct nestwise_row greatest = rows[0];
    rows[0] = rows[count], rows[count] = greatest;
    nestwise_sift(rows, 0, count, order);
  }
}

static int nestwise_by_identity(const struct nestwise_row *a, const struct nestwise_row *b) {
  if (a->owner != b->owner) return a->owner < b->owner ? -1 : 1;
  if (a->table != b->table) return a->table < b->table ? -1 : 1;
  return (a->index > b->index) - (a->index < b->index);
}

static int nestwise_by_start(const struct nestwise_row *a, const struct nestwise_row *b) {
  return (a->span.start > b->span.start) - (a->span.start < b->span.start);
}

static int nestwise_rows_meet(struct nestwise_row *rows, long count, int has_records) {
  unsigned long touched_to = 0, written_to = 0;
  long n, kept = 0;
  if (has_records && count) {
    nestwise_sort(rows, count, nestwise_by_identity);
    for (n = 1; n < count; n++) {
      if (nestwise_by_identity(rows + n, rows + kept)) rows[++kept] = rows[n];
      if (rows[n].span.start < rows[kept].span.start) rows[kept].span.start = rows[n].span.start;
      if (rows[n].span.end > rows[kept].span.end) rows[kept].span.end = rows[n].span.end;
      rows[kept].written |= rows[n].written;
    }
    count = kept + 1;
  }
  nestwise_sort(rows, count, nestwise_by_start);
  for (n = 0; n < count; n++) {
    if (rows[n].span.start < (rows[n].written ? touched_to : written_to)) return 1;
    if (rows[n].span.end > touched_to) touched_to = rows[n].span.end;
    if (rows[n].written) written_to = rows[n].span.end;
  }
  return 0;
}

static int nestwise_has_elements(const struct nestwise_dimension *shape, int rank) {
  while (rank--)
    if (shape[rank].least > shape[rank].greatest) return 0;
  return 1;
}


/* The quick proof of `ir/src/entry/ordered_rows.rs`. A block is one stretch at address 0. */
typedef long nestwise_address __attribute__((__may_alias__, __aligned__(1)));
struct nestwise_stretches { const nestwise_address *addresses; long count, below, above, start, end, least_step; int written; };

static const long nestwise_no_address = 0;

static __attribute__((__noinline__)) int nestwise_survey_rows(
    struct nestwise_stretches *rows, struct nestwise_span table, const struct nestwise_dimension *shape, int rank, long unit, int written) {
  const unsigned long middle = 1UL << 62;
  const nestwise_address *const addresses = (const nestwise_address *)table.start;
  const long count = (table.end - table.start) / 8;
  long n, least, greatest, least_step = -1UL >> 1;
  int failed = 0;
  struct nestwise_span reach;
  *rows = (struct nestwise_stretches){addresses, count};
  if (!count) return 1;
  if (!(reach = nestwise_span_of(&failed, middle, 0, shape, rank, unit)).end) return 0;
  for (least = greatest = addresses[0], n = 1; n < count; n++) {
    least = nestwise_min(least, addresses[n]), greatest = nestwise_max(greatest, addresses[n]);
    least_step = nestwise_min(least_step, (unsigned long)addresses[n] - addresses[n - 1]);
  }
  rows->below = reach.start - middle, rows->above = reach.end - middle, rows->least_step = least_step, rows->written = written;
  rows->start = nestwise_add(&failed, least, rows->below), rows->end = nestwise_add(&failed, greatest, rows->above);
  return !failed && least >= 0 && rows->start >= 0 &&
         (!written || least_step >= rows->above - rows->below && !nestwise_meets_itself(shape, shape, rank, unit));
}

static __attribute__((__noinline__)) int nestwise_surely_miss(const struct nestwise_stretches *a, const struct nestwise_stretches *b) {
  long m = 0, n = 0;
  if (!a->written && !b->written || a->end <= b->start || b->end <= a->start) return 1;
  while (a->least_step >= 0 && b->least_step >= 0 && m < a->count && n < b->count) {
    if (a->addresses[m] + a->above <= b->addresses[n] + b->below) m++;
    else if (b->addresses[n] + b->above <= a->addresses[m] + a->below) n++;
    else break;
  }
  return m == a->count || n == b->count;
}

static __attribute__((__noinline__)) int nestwise_surely_miss_block(const struct nestwise_stretches *rows, struct nestwise_span span, int written) {
  const struct nestwise_stretches block = {&nestwise_no_address, 1, span.start, span.end, span.start, span.end, 0, written};
  return block.end >= 0 && nestwise_surely_miss(rows, &block);
}
