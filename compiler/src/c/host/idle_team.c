/* After a parallel region, OpenMP's threads spin on their cores for milliseconds, where a pool would only get half.
   So the program's regions leave a note, and while it is fresh the pool's tasks go to that team. */
typedef void nestwise_part(void *job, long worker);

struct nestwise_idle_team {
  /* Of the thread whose team it is, and of the process that loaded the module: a forked child has lost the team. */
  unsigned long thread, process;
  unsigned long since, size;
  /* Only a file with regions of its own may refer to OpenMP's library. */
  void (*run)(nestwise_part *, void *job);
};
__attribute__((__weak__, __visibility__("hidden"))) volatile struct nestwise_idle_team nestwise_idle_team_1;

