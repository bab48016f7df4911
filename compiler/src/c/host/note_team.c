extern int nestwise_thread_number(void) __asm__("omp_get_thread_num");
extern int nestwise_team_size(void) __asm__("omp_get_max_threads");

static __attribute__((__constructor__)) void nestwise_note_process(void) {
  nestwise_idle_team_1.process = nestwise_system(nestwise_sys_getpid, 0, 0, 0, 0, 0);
}

static void nestwise_run_in_team(nestwise_part *part, void *job) {
#pragma omp parallel
  part(job, nestwise_thread_number());
}

/* At the end of a region. */
static __attribute__((__noinline__)) void nestwise_note_team(const char *unused) {
  nestwise_idle_team_1.run = nestwise_run_in_team;
  nestwise_idle_team_1.size = nestwise_team_size();
  nestwise_idle_team_1.since = nestwise_cycles();
  nestwise_idle_team_1.thread = nestwise_thread();
}

