/* What a generated program's `trial` may call. Each variant number gives other sizes, data and addresses. */
#include <math.h>
#include <stddef.h>

enum element { I8, U8, I16, U16, I32, U32, I64, U64, F32, F64 };

/* Flags of `array`. */
enum {
    MAY_OVERLAP = 1, /* In some variants it meets the other such arrays of its type. */
    ANY_VALUES = 2,  /* In some variants it holds ties, signed zeros, infinities, NaNs or huge integers. */
    WHOLE = 4        /* Whole numbers only, whose sums are exact in any order. */
};

int abs(int);
void trial(void);

long draw(long least, long greatest);
/* Mostly 0, 1, or next to a tile's or a vector's width. */
long trip_count(long greatest);
/* The distance between rows of this length: mostly enough, and sometimes so little that they overlap. */
long pitch(long length);

/* Placed against an inaccessible page, or misaligned. It and its surroundings are compared afterwards. */
void *array(const char *name, enum element, long count, double low, double high, int flags);
/* The same for memory that the program owns. */
void *adopt(const char *name, void *data, enum element, long count, double low, double high, int flags);
void *row_table(void *data, long rows, long row_bytes, int flags);
int *ascending(const char *name, long count, long greatest);

void keep(const char *name, const void *data, enum element, long count);
void keep_real(const char *name, double value);
void keep_integer(const char *name, long value);

#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
