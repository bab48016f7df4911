/* Linux on x86-64. */
enum {
  nestwise_sys_mmap = 9, nestwise_sys_munmap = 11, nestwise_sys_sigaction = 13, nestwise_sys_sigprocmask = 14,
  nestwise_sys_yield = 24, nestwise_sys_madvise = 28, nestwise_sys_getpid = 39, nestwise_sys_sigpending = 127,
  nestwise_sys_futex = 202, nestwise_sys_setaffinity = 203, nestwise_sys_getaffinity = 204, nestwise_sys_getcpu = 309,
  nestwise_sys_read = 0, nestwise_sys_write = 1, nestwise_sys_close = 3, nestwise_sys_socket = 41,
  nestwise_sys_connect = 42, nestwise_sys_clone = 56, nestwise_sys_wait = 61,
  nestwise_sys_setsid = 112, nestwise_sys_gettid = 186, nestwise_sys_clock = 228, nestwise_sys_exit = 231,
  nestwise_sys_openat = 257, nestwise_sys_list = 217, nestwise_sys_close_range = 436
};

static long nestwise_system(long number, long a, long b, long c, long d, long e) {
  register long fourth __asm__("r10") = d, fifth __asm__("r8") = e, sixth __asm__("r9") = 0;
  __asm__ __volatile__("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                       : "rcx", "r11", "memory");
  return number;
}

static unsigned long nestwise_cycles(void) { return __builtin_ia32_rdtsc(); }

static unsigned long nestwise_thread(void) {
  unsigned long pointer;
  __asm__("mov {%%fs:0, %0|%0, fs:0}" : "=r"(pointer));
  return pointer;
}

static void nestwise_pause(void) { __asm__ __volatile__("pause"); }
static void nestwise_evict(const volatile char *byte) { __asm__ __volatile__("clflush %0" : : "m"(*byte)); }

static int nestwise_float_may_trap(void) {
  unsigned sse;
  __asm__ __volatile__("stmxcsr %0" : "=m"(sse));
  return ~sse & 0x1f80;
}

/* The x87 unit counts too: the math library reads the rounding mode from it, and raises flags in it. */
static unsigned long nestwise_float_control(void) {
  unsigned sse;
  unsigned short x87;
  __asm__ __volatile__("stmxcsr %0\n\tfnstcw %1" : "=m"(sse), "=m"(x87));
  return (unsigned long)x87 << 32 | sse & ~0x3fU;
}

static unsigned long nestwise_float_flags(void) {
  unsigned sse;
  unsigned short x87;
  __asm__ __volatile__("stmxcsr %0\n\tfnstsw %1" : "=m"(sse), "=m"(x87));
  return (sse | x87) & 0x3f;
}

static void nestwise_set_float_state(unsigned long control, unsigned long flags) {
  unsigned sse = control | flags;
  unsigned short x87 = control >> 32;
  __asm__ __volatile__("fnclex\n\tldmxcsr %0\n\tfldcw %1" : : "m"(sse), "m"(x87) : "memory");
}

/* 1 for the baseline, 2 for AVX2 with FMA, 3 for AVX-512 F, VL, DQ and BW. The system must save the registers. */
static int nestwise_inspect_processor(void) {
  const unsigned fma_and_saving = 1U << 12 | 1U << 27, avx512 = 1U << 16 | 1U << 17 | 1U << 30 | 1U << 31;
  unsigned a, b, c, d, saved;
  __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "0"(0), "2"(0));
  if (a < 7) return 1;
  __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "0"(1), "2"(0));
  if (~c & fma_and_saving) return 1;
  __asm__ __volatile__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "0"(7), "2"(0));
  if (~saved & 0x06 || ~b & 1U << 5) return 1;
  return ~saved & 0xe0 || ~b & avx512 ? 2 : 3;
}

/* A hypervisor takes tens of microseconds to answer, so the objects of a module share one answer. */
__attribute__((__weak__, __visibility__("hidden"))) int nestwise_processor_1;

static int nestwise_processor(void) {
  int level = __atomic_load_n(&nestwise_processor_1, nestwise_relaxed);
  if (!level) __atomic_store_n(&nestwise_processor_1, level = nestwise_inspect_processor(), nestwise_relaxed);
  return level;
}

