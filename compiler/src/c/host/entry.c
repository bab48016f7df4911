/* The host of `cc` must link wherever the plain object does. So it calls the kernel directly, and reaches the C
   library only through weak references, under names that cannot clash with the user's. What the objects of a
   module share is weak and hidden, with the version of its layout in its name. */

/* The memory orders' own names are macros. */
enum { nestwise_relaxed = 0, nestwise_acquire = 2, nestwise_releasing = 3, nestwise_ordered = 5 };

/* One entry of a nest. */
struct nestwise_entry {
  struct nestwise_host host;
  /* 0 until it is asked for. */
  long workers;
  int holds_pool, holds_signals, borrows_team;
  unsigned long old_signals;
  long polled;
};

