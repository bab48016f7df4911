static long nestwise_workers(const struct nestwise_host *host) { return 1; }

static void nestwise_parallel_for(const struct nestwise_host *host, long task, long env, long count, long in_order) {
  nestwise_in_order(host, task, env, count);
}

