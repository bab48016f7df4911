static unsigned long nestwise_float_control(void) {
  unsigned long control;
  __asm__ __volatile__("mrs %0, fpcr" : "=r"(control));
  return control;
}

static void nestwise_set_float_control(unsigned long control) {
  __asm__ __volatile__("msr fpcr, %0" : : "r"(control) : "memory");
}

