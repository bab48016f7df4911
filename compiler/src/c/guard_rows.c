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

