static void nestwise_wait(const struct nestwise_host *host, long progress, long value) {
  long spins;
  for (spins = 0; __atomic_load_n((long *)progress, nestwise_acquire) < value; spins++)
    if (spins >= 20000) nestwise_system(nestwise_sys_yield, 0, 0, 0, 0, 0);
}

static void nestwise_post(const struct nestwise_host *host, long progress, long value) {
  __atomic_store_n((long *)progress, value, nestwise_releasing);
}

static long nestwise_serial_workers(const struct nestwise_host *host) { return 1; }

static void nestwise_serial_for(const struct nestwise_host *host, long task, long env, long count, long in_order) {
  long index;
  for (index = 0; index < count; index++) ((nestwise_code *)task)(host, env, index, 0);
}

