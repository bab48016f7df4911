/* The x87 word counts too: the math library reads the rounding mode from it. */
static unsigned long nestwise_float_control(void) {
  unsigned sse;
  unsigned short x87;
  __asm__ __volatile__("stmxcsr %0\n\tfnstcw %1" : "=m"(sse), "=m"(x87));
  return (unsigned long)x87 << 32 | sse & ~0x3fU;
}

static void nestwise_set_float_control(unsigned long control) {
  unsigned sse = control;
  unsigned short x87 = control >> 32;
  __asm__ __volatile__("ldmxcsr %0\n\tfldcw %1" : : "m"(sse), "m"(x87) : "memory");
}

