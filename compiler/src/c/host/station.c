/* A station: a copy of the program that stays at one entry of a nest, where the observer can read the nest's data
   and have its original timed. It ends with its connection. `training/src/station/remote.rs` is the other end. */
enum { nestwise_send_bytes, nestwise_warm_bytes, nestwise_own_bytes, nestwise_evict_bytes, nestwise_fork_worker, nestwise_run_original };

static int nestwise_fork(void) __attribute__((__weakref__("fork")));
static void nestwise_open_team(void (*)(void *), void *, unsigned) __attribute__((__weakref__("GOMP_parallel_start")));

static void nestwise_quit(long status) { nestwise_system(nestwise_sys_exit, status, 0, 0, 0, 0); }

static void nestwise_send(long socket, const void *data, long bytes) {
  long sent;
  for (; bytes > 0; data = (const char *)data + sent, bytes -= sent)
    if ((sent = nestwise_system(nestwise_sys_write, socket, (long)data, bytes, 0, 0)) <= 0) nestwise_quit(1);
}

static void nestwise_do_nothing(void *unused) {}

/* Returns in a worker that is to run the original. */
static void nestwise_serve(long socket, int is_threaded) {
  enum { any_child = 0x40000000 };
  struct { long order, address, bytes; } request;
  long at, worker;
  int status;
  while (nestwise_system(nestwise_sys_read, socket, (long)&request, sizeof request, 0, 0) == sizeof request) {
    volatile char *const data = (char *)request.address;
    switch (request.order) {
    case nestwise_send_bytes: nestwise_send(socket, (void *)data, request.bytes); break;
    case nestwise_warm_bytes: for (at = 0; at < request.bytes; at += 64) data[at]; break;
    case nestwise_own_bytes: for (at = 0; at < request.bytes; at += 64) data[at] = data[at]; break;
    case nestwise_evict_bytes: for (at = 0; at < request.bytes; at += 64) nestwise_evict(data + at); break;
    case nestwise_fork_worker:
      /* The C library's fork lets LLVM's OpenMP start anew, but waits for locks that a lost thread may hold. */
      worker = is_threaded && nestwise_fork ? nestwise_fork() : nestwise_system(nestwise_sys_clone, 0, 0, 0, 0, 0);
      if (worker < 0 || worker && (nestwise_system(nestwise_sys_wait, worker, (long)&status, any_child, 0, 0) < 0 || status))
        nestwise_quit(1);
      /* GNU's would wait for its lost threads, but gives new ones to a team inside another. */
      if (!worker && is_threaded && nestwise_open_team) nestwise_open_team(nestwise_do_nothing, 0, 1);
      /* The worker says that it is there, and the station that the worker has ended. */
      worker = nestwise_system(nestwise_sys_getpid, 0, 0, 0, 0, 0);
      nestwise_send(socket, &worker, sizeof worker);
      break;
    case nestwise_run_original: return;
    default: nestwise_quit(0);
    }
  }
  nestwise_quit(0);
}

/* Gives 0 in the program, and in each worker its connection plus 1. The station's end sends the program no signal,
   its `wait` does not see the station, and the station keeps none of its files open. */
static __attribute__((__cold__)) long nestwise_leave_station(const struct nestwise_loop *loop, const unsigned long long *frame, long work) {
  enum { local = 1, private_stream = 02000001, set_mask = 2, child_ended = 17 };
  const unsigned long all_signals = -1, default_action[4] = {0, 0, 0, 0};
  const long socket = nestwise_system(nestwise_sys_socket, local, private_stream, 0, 0, 0);
  unsigned long signals;
  struct nestwise_entry entry = {{0}};
  const long threads = nestwise_workers(&entry.host);
  long arrival[5];
  if (socket < 0) return 0;
  nestwise_system(nestwise_sys_sigprocmask, set_mask, (long)&all_signals, (long)&signals, 8, 0);
  /* Connecting first means that the observer knows every station once the program has ended. */
  if (nestwise_system(nestwise_sys_connect, socket, (long)nestwise_run_1->socket, 110, 0, 0) < 0 ||
      nestwise_system(nestwise_sys_clone, 0, 0, 0, 0, 0)) {
    nestwise_system(nestwise_sys_close, socket, 0, 0, 0, 0);
    nestwise_system(nestwise_sys_sigprocmask, set_mask, (long)&signals, 0, 8, 0);
    return 0;
  }
  nestwise_run_1 = 0, nestwise_lane_1 = 0;
  nestwise_system(nestwise_sys_setsid, 0, 0, 0, 0, 0);
  nestwise_system(nestwise_sys_sigaction, child_ended, (long)default_action, 0, 8, 0);
  if (socket) nestwise_system(nestwise_sys_close_range, 0, socket - 1, 0, 0, 0);
  nestwise_system(nestwise_sys_close_range, socket + 1, ~0U, 0, 0, 0);
  arrival[0] = loop->id, arrival[1] = nestwise_system(nestwise_sys_getpid, 0, 0, 0, 0, 0);
  arrival[2] = work, arrival[3] = threads, arrival[4] = loop->frame_words;
  nestwise_send(socket, arrival, sizeof arrival);
  nestwise_send(socket, frame, 8 * loop->frame_words);
  nestwise_serve(socket, loop->is_threaded);
  return socket + 1;
}

static void nestwise_report_original(long station, long nanoseconds) {
  nestwise_send(station - 1, &nanoseconds, sizeof nanoseconds);
  nestwise_serve(station - 1, 0);
  nestwise_quit(1);
}

