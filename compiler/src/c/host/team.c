/* A nest with its own `omp parallel` has the team that the original would have. */
extern int nestwise_team_depth(void) __asm__("omp_get_level");

/* Its references are strong, so that a static link takes these functions from the archive. */
static long nestwise_team_workers(const struct nestwise_host *host) {
  return nestwise_team_depth() > 0 || nestwise_team_size() < 1 ? 1 : nestwise_workers(host);
}

static void nestwise_team_for(const struct nestwise_host *host, long task, long env, long count, long in_order) {
  struct nestwise_job job __attribute__((__aligned__(64)));
  if (count <= 1 || nestwise_workers(host) == 1) return nestwise_serial_for(host, task, env, count, in_order);
  nestwise_begin_job(&job, host, task, env, count, in_order);
  job.core = nestwise_core();
#pragma omp parallel num_threads(job.workers)
  {
    const long worker = nestwise_thread_number();
    if (worker) nestwise_leave_core(job.core, job.workers), nestwise_help(&job, worker);
    else nestwise_take_part(&job, 0, 0);
  }
  if (job.workers == nestwise_team_size()) nestwise_note_team(0);
  nestwise_end_job(&job);
}

