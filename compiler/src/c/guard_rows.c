/* The fields of one row of records have the same owner, table and index, and do not count as meeting. */
struct nestwise_row { struct nestwise_span span; unsigned long table; long index; int owner, written; };

extern void nestwise_sort(void *, unsigned long, unsigned long, int (*)(const void *, const void *))
    __asm__("qsort");

static int nestwise_by_identity(const void *left, const void *right) {
  const struct nestwise_row *a = left, *b = right;
  if (a->owner != b->owner) return a->owner < b->owner ? -1 : 1;
  if (a->table != b->table) return a->table < b->table ? -1 : 1;
  return (a->index > b->index) - (a->index < b->index);
}

static int nestwise_by_start(const void *left, const void *right) {
  const struct nestwise_row *a = left, *b = right;
  return (a->span.start > b->span.start) - (a->span.start < b->span.start);
}

static int nestwise_rows_meet(struct nestwise_row *rows, long count, int has_records) {
  const int error = *nestwise_errno();
  unsigned long touched_to = 0, written_to = 0;
  long n, kept = 0;
  if (has_records && count) {
    nestwise_sort(rows, count, sizeof *rows, nestwise_by_identity);
    for (n = 1; n < count; n++) {
      if (nestwise_by_identity(rows + n, rows + kept)) rows[++kept] = rows[n];
      if (rows[n].span.start < rows[kept].span.start) rows[kept].span.start = rows[n].span.start;
      if (rows[n].span.end > rows[kept].span.end) rows[kept].span.end = rows[n].span.end;
      rows[kept].written |= rows[n].written;
    }
    count = kept + 1;
  }
  nestwise_sort(rows, count, sizeof *rows, nestwise_by_start);
  *nestwise_errno() = error;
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

