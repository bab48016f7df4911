/* Linux on AArch64. */
enum {
  nestwise_sys_futex = 98, nestwise_sys_setaffinity = 122, nestwise_sys_getaffinity = 123, nestwise_sys_yield = 124,
  nestwise_sys_sigaction = 134, nestwise_sys_sigprocmask = 135, nestwise_sys_sigpending = 136, nestwise_sys_getcpu = 168,
  nestwise_sys_getpid = 172, nestwise_sys_munmap = 215, nestwise_sys_mmap = 222, nestwise_sys_madvise = 233,
  nestwise_sys_openat = 56, nestwise_sys_close = 57, nestwise_sys_read = 63, nestwise_sys_write = 64,
  nestwise_sys_exit = 94, nestwise_sys_clock = 113, nestwise_sys_setsid = 157, nestwise_sys_gettid = 178,
  nestwise_sys_socket = 198, nestwise_sys_connect = 203, nestwise_sys_clone = 220,
  nestwise_sys_wait = 260, nestwise_sys_list = 61, nestwise_sys_close_range = 436
};

static long nestwise_system(long number, long a, long b, long c, long d, long e) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c,
                x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = 0;
  __asm__ __volatile__("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
}

/* Of a clock of 2.5 GHz. */
static unsigned long nestwise_cycles(void) {
  unsigned long count, rate;
  __asm__ __volatile__("mrs %0, cntvct_el0\n\tmrs %1, cntfrq_el0" : "=r"(count), "=r"(rate));
  return count * (2500000000UL / (rate + 1) + 1);
}

static unsigned long nestwise_thread(void) { return (unsigned long)__builtin_thread_pointer(); }
static void nestwise_pause(void) { __asm__ __volatile__("yield"); }
static void nestwise_evict(const volatile char *byte) { __asm__ __volatile__("dc civac, %0" : : "r"(byte) : "memory"); }

static unsigned long nestwise_float_control(void) {
  unsigned long control;
  __asm__ __volatile__("mrs %0, fpcr" : "=r"(control));
  return control;
}

static int nestwise_float_may_trap(void) { return nestwise_float_control() & 0x9f00; }

static unsigned long nestwise_float_flags(void) {
  unsigned long flags;
  __asm__ __volatile__("mrs %0, fpsr" : "=r"(flags));
  return flags;
}

static void nestwise_set_float_state(unsigned long control, unsigned long flags) {
  __asm__ __volatile__("msr fpcr, %0\n\tmsr fpsr, %1" : : "r"(control), "r"(flags) : "memory");
}

