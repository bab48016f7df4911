//! The pool, as generated code sees it. The tests take turns, since the process has one crew.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::sync::{Barrier, Mutex, MutexGuard};
use std::time::Duration;

use nestwise_compiler::host::Host;
use nestwise_runtime::pool;

type Task<'a> = &'a (dyn Fn(&Host, i64, i64) + Sync);

fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    outwait_the_pool();
    turn
}

/// After a stall or a meeting it runs tasks serially for a while, and tasks that wait for each other would hang.
fn outwait_the_pool() {
    std::thread::sleep(Duration::from_millis(500));
}

/// Calls a closure whose address is the first word of `env`.
unsafe extern "C" fn call(host: *const Host, env: *const u64, index: i64, worker: i64) -> i64 {
    // SAFETY: `enter` and `fork` pass such a word.
    unsafe { (*(*env as *const Task))(&*host, index, worker) };
    1
}

fn enter(threads: usize, body: Task) {
    // SAFETY: `call` suits this frame.
    assert!(unsafe { pool::run(call, &[&raw const body as u64], threads) });
}

fn fork(host: &Host, count: i64, in_order: bool, task: Task) {
    // SAFETY: `call` suits this environment.
    unsafe { (host.parallel_for)(host, call, [&raw const task as u64].as_ptr(), count, in_order.into()) }
}

fn workers(host: &Host) -> i64 {
    // SAFETY: the host is live.
    unsafe { (host.workers)(host) }
}

#[test]
fn every_index_runs_once_and_no_worker_number_is_shared() {
    let _turn = turn();
    let (runs, busy) = ([const { AtomicI64::new(0) }; 64], [const { AtomicI64::new(0) }; 4]);
    let clashes = AtomicI64::new(0);
    for round in 0..2000 {
        enter(1 + round % 4, &|host, _, _| {
            fork(host, 64, round % 5 == 0, &|host, index, worker| {
                let clash = busy[worker as usize].swap(1, SeqCst) + i64::from(worker >= workers(host));
                clashes.fetch_add(clash, SeqCst);
                runs[index as usize].fetch_add(1, SeqCst);
                busy[worker as usize].store(0, SeqCst);
            });
        });
    }
    assert_eq!(clashes.into_inner(), 0);
    assert_eq!(runs.map(AtomicI64::into_inner), [2000; 64]);
}

#[test]
fn each_worker_starts_on_its_own_share() {
    let _turn = turn();
    let (together, firsts) = (Barrier::new(3), [const { AtomicI64::new(-1) }; 3]);
    enter(3, &|host, _, _| {
        fork(host, 30, false, &|_, index, worker| {
            if firsts[worker as usize].compare_exchange(-1, index, SeqCst, SeqCst).is_ok() {
                together.wait();
            }
        });
    });
    assert_eq!(firsts.map(AtomicI64::into_inner), [0, 10, 20]);
}

#[test]
fn a_task_may_wait_for_any_earlier_one() {
    let _turn = turn();
    for threads in [1, 2, 5] {
        let (progress, order) = (AtomicI64::new(0), Mutex::new(Vec::new()));
        enter(threads, &|host, _, _| {
            // SAFETY: the progress word is atomic.
            fork(host, 100, true, &|host, index, _| unsafe {
                (host.wait)(host, progress.as_ptr(), index);
                order.lock().unwrap().push(index);
                (host.post)(host, progress.as_ptr(), index + 1);
            });
        });
        assert!(order.into_inner().unwrap().into_iter().eq(0..100));
    }
}

#[test]
fn workers_block_signals_and_hand_back_the_last_errno() {
    let _turn = turn();
    let (together, blocked) = (Barrier::new(3), AtomicI64::new(0));
    enter(3, &|host, _, _| {
        // SAFETY: these touch only the thread's own state.
        fork(host, 3, false, &|_, index, _| unsafe {
            together.wait();
            let mut mask = std::mem::zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut mask);
            blocked.fetch_add(libc::sigismember(&mask, libc::SIGALRM).into(), SeqCst);
            *libc::__errno_location() = [libc::EDOM, libc::ERANGE, 0][index as usize];
        });
    });
    assert_eq!(std::io::Error::last_os_error().raw_os_error(), Some(libc::ERANGE));
    assert_eq!(blocked.into_inner(), 2);
}

#[test]
fn an_entry_that_meets_another_runs_serially_with_its_own_scratch() {
    let _turn = turn();
    let (scratch, inner_tasks) = (Mutex::new(Vec::new()), Mutex::new(Vec::new()));
    let on_both_threads = |host: &Host| {
        let together = Barrier::new(2);
        fork(host, 2, false, &|_, _, _| _ = together.wait());
    };
    // SAFETY: the host is live.
    let allocate =
        |host: &Host| scratch.lock().unwrap().push(unsafe { (host.allocate)(host, 3 << 20) } as usize);
    enter(2, &|host, _, _| {
        allocate(host);
        on_both_threads(host);
        enter(2, &|host, _, _| {
            allocate(host);
            fork(host, 8, false, &|_, index, worker| {
                inner_tasks.lock().unwrap().push((index, worker, std::thread::current().id()));
            });
        });
    });
    outwait_the_pool();
    enter(2, &|host, _, _| {
        allocate(host);
        on_both_threads(host);
    });
    let here = std::thread::current().id();
    assert_eq!(inner_tasks.into_inner().unwrap(), (0..8).map(|index| (index, 0, here)).collect::<Vec<_>>());
    let [outer, inner, later] = scratch.into_inner().unwrap()[..] else { panic!("three entries") };
    assert!(outer != inner && outer != 0 && outer % (2 << 20) == 0);
    assert_eq!(later, outer);
}

fn allowed_cores() -> i32 {
    // SAFETY: all zeros is the empty set, and the call writes only to it.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        libc::CPU_COUNT(&set)
    }
}

#[test]
fn a_caller_lends_its_core_to_a_stalled_worker_at_the_join_and_in_a_task() {
    let (_turn, all) = (turn(), allowed_cores());
    for waits_in_task in [false, true] {
        outwait_the_pool();
        let (together, progress, seen) = (Barrier::new(2), AtomicI64::new(0), AtomicI64::new(0));
        enter(2, &|host, _, _| {
            fork(host, 2, false, &|host, _, worker| {
                together.wait();
                if worker != 0 {
                    // A worker is otherwise kept off the caller's core.
                    let is_lent = (0..5000).any(|_| {
                        std::thread::sleep(Duration::from_millis(1));
                        allowed_cores() == all
                    });
                    seen.store(is_lent.into(), SeqCst);
                    progress.store(1, SeqCst);
                } else if waits_in_task {
                    // SAFETY: the word is aligned and outlives the loop.
                    unsafe { (host.wait)(host, progress.as_ptr(), 1) };
                }
            });
        });
        assert_eq!(seen.into_inner(), 1);
    }
}
