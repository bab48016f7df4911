/* Runs one variant of a program's `trial` and logs every element that it may have changed. */
#define _DEFAULT_SOURCE
#include "support.h"
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SLOTS = 64, SLOT_BYTES = 64 << 20, FENCE_BYTES = 1 << 20, MARGIN = 64, ENTRIES = 512 };

int (*trial_enter)(int site, const unsigned long long *frame);

static const int bytes_of[] = {1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
static char *slots[SLOTS], *shared[F64 + 1];
static uint64_t state, *words;
static long word_count, word_capacity;
static int slots_used, overlapping, hostile, unsigned_zeros, live_count, logged_count;
static struct entry {
    const char *name;
    const char *data;
    enum element element;
    long count;
} live[ENTRIES], logged[ENTRIES];

static uint64_t next(void) {
    uint64_t z = state += 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return z ^ z >> 31;
}

long draw(long least, long greatest) {
    return least + (long)(next() % (uint64_t)(greatest - least + 1));
}

long trip_count(long greatest) {
    static const long widths[] = {1, 4, 8, 8, 16, 16, 24, 32, 32, 48, 64, 128, 256};
    for (;;) {
        long count = draw(0, 3) ? widths[draw(0, 12)] + draw(-1, 1) : draw(0, greatest);
        if (count <= greatest)
            return count;
    }
}

long pitch(long length) {
    return overlapping && !draw(0, 3) ? draw(0, length) : length + (draw(0, 2) ? 0 : draw(1, 5));
}

static char *fresh_slot(long bytes) {
    if (slots_used == SLOTS || bytes > SLOT_BYTES / 2)
        abort();
    if (!slots[slots_used]) {
        char *fenced = mmap(0, SLOT_BYTES + 2 * FENCE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
        if (fenced == MAP_FAILED || mprotect(fenced + FENCE_BYTES, SLOT_BYTES, PROT_READ | PROT_WRITE))
            abort();
        slots[slots_used] = fenced + FENCE_BYTES;
    }
    return slots[slots_used++];
}

static void watch_margin(char *margin) {
    memset(margin, 0x3c, MARGIN);
    live[live_count++] = (struct entry){"the bytes next to an array", margin, U8, MARGIN};
}

static char *place(long bytes, long alignment) {
    char *slot = fresh_slot(bytes);
    long choice = draw(0, 3);
    char *data = choice == 0 ? slot : choice == 1 ? slot + MARGIN + alignment * draw(0, 15) : slot + SLOT_BYTES - bytes;
    if (choice != 0)
        watch_margin(data - MARGIN);
    if (choice <= 1)
        watch_margin(data + bytes);
    return data;
}

void *adopt(const char *name, void *data, enum element element, long count, double low, double high, int flags) {
    static const double special[] = {0.0, -0.0, 0.0, -0.0, 1, 1, -1, 0.5, INFINITY, -INFINITY, NAN};
    int odd = flags & ANY_VALUES ? hostile : 0;
    unsigned_zeros |= flags & WHOLE;
    for (long i = 0; i < count; i++) {
        double value = low + (high - low) * ((next() >> 11) * 0x1p-53);
        long whole = (long)value;
        if (odd) {
            value = special[draw(0, odd == 1 || draw(0, 7) ? 7 : 10)];
            whole = odd == 1 ? draw(-1, 1) : (long)next();
        }
        if (element == F64)
            ((double *)data)[i] = flags & WHOLE ? whole : value;
        else if (element == F32)
            ((float *)data)[i] = flags & WHOLE ? whole : value;
        else
            memcpy((char *)data + i * bytes_of[element], &whole, bytes_of[element]);
    }
    live[live_count++] = (struct entry){name, data, element, count};
    return data;
}

void *array(const char *name, enum element element, long count, double low, double high, int flags) {
    long size = bytes_of[element];
    char *data;
    count = MAX(count, 0);
    if (overlapping && flags & MAY_OVERLAP && draw(0, 3)) {
        if (!shared[element])
            shared[element] = fresh_slot(count * size);
        data = shared[element] + size * (overlapping == 1 ? 0 : draw(0, 1) ? draw(0, 3) : draw(0, count));
    } else
        data = place(count * size, size);
    return adopt(name, data, element, count, low, high, flags);
}

void *row_table(void *data, long rows, long row_bytes, int flags) {
    char **table = (char **)place(rows * sizeof(char *), sizeof(char *));
    int reversed = flags && draw(0, 1);
    for (long i = 0; i < rows; i++)
        table[i] = (char *)data + (reversed ? rows - 1 - i : i) * row_bytes;
    if (overlapping && flags & MAY_OVERLAP && rows > 1)
        table[draw(1, rows - 1)] = table[0];
    return table;
}

int *ascending(const char *name, long count, long greatest) {
    int *values = array(name, I32, count, 0, 0, 0);
    for (long i = 1; i < count; i++) {
        long value = values[i - 1] + (overlapping && !draw(0, 7) ? -1 : draw(0, 2 * greatest / count + 1));
        values[i] = MAX(0, MIN(value, greatest));
    }
    return values;
}

void keep(const char *name, const void *data, enum element element, long count) {
    if (word_count + count > word_capacity)
        words = realloc(words, (word_capacity = 2 * (word_count + count)) * sizeof *words);
    for (long i = 0; i < count; i++) {
        uint64_t word = 0;
        if (element >= F32) {
            double value = element == F32 ? ((const float *)data)[i] : ((const double *)data)[i];
            value = value != value ? NAN : unsigned_zeros && value == 0 ? 0 : value;
            memcpy(&word, &value, sizeof word);
        } else
            memcpy(&word, (const char *)data + i * bytes_of[element], bytes_of[element]);
        words[word_count++] = word;
    }
    logged[logged_count++] = (struct entry){name, 0, element, count};
}

void keep_real(const char *name, double value) {
    keep(name, &value, F64, 1);
}

void keep_integer(const char *name, long value) {
    keep(name, &value, I64, 1);
}

/* Gives the number of words in the log, which lasts until the next call. */
long trial_run(unsigned variant, const uint64_t **log) {
    state = variant;
    overlapping = variant % 8 == 3 ? 1 : variant % 8 == 7 ? 2 : 0;
    hostile = variant % 8 == 2 ? 1 : variant % 8 == 5 ? 2 : 0;
    slots_used = live_count = logged_count = word_count = unsigned_zeros = 0;
    memset(shared, 0, sizeof shared);
    errno = 0;
    trial();
    keep_integer("whether errno is set", errno == EDOM || errno == ERANGE);
    for (int i = 0; i < live_count; i++)
        keep(live[i].name, live[i].data, live[i].element, live[i].count);
    *log = words;
    return word_count;
}

/* Says what a word of the last log is, and what it should be. */
const char *trial_describe(long position, uint64_t expected) {
    static char text[200];
    uint64_t found = words[position];
    double reals[2];
    struct entry *entry = logged;
    for (; position >= entry->count; entry++)
        position -= entry->count;
    memcpy(&reals[0], &found, sizeof found);
    memcpy(&reals[1], &expected, sizeof expected);
    int length = snprintf(text, 100, "%s, element %ld of %ld, is ", entry->name, position, entry->count);
    if (entry->element >= F32)
        snprintf(text + length, 100, "%.17g, not %.17g", reals[0], reals[1]);
    else
        snprintf(text + length, 100, "%#lx, not %#lx", (unsigned long)found, (unsigned long)expected);
    return text;
}
