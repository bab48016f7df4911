//! Timing the original of a nest on a copy of the process, which cannot touch the program's data.
//!
//! The copy returns into the program, runs the original loop, and ends when that does or its time is up.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::MmapRaw;
use nestwise_ir::Region;
use rustix::time::{ClockId, clock_gettime};

use crate::helper::process::{exit_now, invisible_fork, wait_for};

const MOST_COPIED_BYTES: usize = 1 << 30;
const PAGE: usize = 4096;

/// Only in a copy: where its result goes, and its processor time when the original began.
static IN_COPY: OnceLock<(MmapRaw, f64)> = OnceLock::new();

pub(super) struct Copy {
    process: libc::pid_t,
    result: MmapRaw,
}

pub(super) enum Forked {
    Program(Copy),
    /// The caller is the copy, and must go on to the original loop.
    Copy,
}

pub(super) enum Finding {
    Took(f64),
    OutOfTime,
    Nothing,
}

impl Copy {
    /// `None` if what the nest writes is too large to copy, or is shared and would not be copied.
    ///
    /// # Safety
    /// `regions` hold everything that the original writes, and it ends by calling [`original_has_run`].
    pub(super) unsafe fn start(regions: &[Region], cap_seconds: f64) -> Option<Forked> {
        let written: Vec<_> =
            regions.iter().filter(|region| region.written).map(|at| at.start..at.end).collect();
        if written.iter().map(Range::len).sum::<usize>() > MOST_COPIED_BYTES || is_any_shared(&written)? {
            return None;
        }
        let file = tempfile::tempfile().ok()?;
        std::io::Write::write_all(&mut &file, &[0; 8]).ok()?;
        let result = MmapRaw::map_raw(&file).ok()?;
        match invisible_fork().ok()? {
            0 => {
                // SAFETY: this is the copy.
                unsafe { isolate(&written, cap_seconds) };
                std::mem::forget(file);
                IN_COPY.get_or_init(|| (result, processor_seconds()));
                Some(Forked::Copy)
            }
            process => Some(Forked::Program(Copy { process, result })),
        }
    }

    pub(super) fn finding(self) -> Finding {
        match wait_for(self.process) {
            Some(0) => Finding::Took(f64::from_bits(word(&self.result).load(Ordering::Acquire))),
            Some(status) if libc::WIFSIGNALED(status) && libc::WTERMSIG(status) == libc::SIGPROF => {
                Finding::OutOfTime
            }
            _ => Finding::Nothing,
        }
    }
}

pub(super) fn is_copy() -> bool {
    IN_COPY.get().is_some()
}

/// Ends the process if it is a copy.
pub(super) fn original_has_run() {
    if let Some((result, began)) = IN_COPY.get() {
        word(result).store((processor_seconds() - began).to_bits(), Ordering::Release);
        exit_now(0);
    }
}

fn word(page: &MmapRaw) -> &AtomicU64 {
    // SAFETY: the page is aligned, writable, and reached only through this atomic.
    unsafe { AtomicU64::from_ptr(page.as_mut_ptr().cast()) }
}

fn processor_seconds() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

fn is_any_shared(ranges: &[Range<usize>]) -> Option<bool> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    Some(String::from_utf8_lossy(&maps).lines().any(|line| {
        let mut fields = line.split(['-', ' ']).map(|field| usize::from_str_radix(field, 16).unwrap_or(0));
        let (start, end) = (fields.next().unwrap_or(0), fields.next().unwrap_or(0));
        let is_shared = line.split(' ').nth(1).is_some_and(|permissions| permissions.ends_with('s'));
        is_shared && ranges.iter().any(|range| range.start < end && start < range.end)
    }))
}

/// Cuts the copy off from the program's files and handlers, copies its pages, and starts its clock.
///
/// # Safety
/// Only the copy may call it.
unsafe fn isolate(written: &[Range<usize>], cap_seconds: f64) {
    let after = |seconds: f64| libc::itimerval {
        it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 },
        it_value: libc::timeval { tv_sec: seconds as _, tv_usec: (seconds.fract() * 1e6) as _ },
    };
    // SAFETY: these change only this process, and are safe after a fork of a threaded one.
    unsafe {
        libc::setpgid(0, 0);
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::syscall(libc::SYS_close_range, 0, libc::c_int::MAX, 0);
        (1..=libc::SIGRTMAX()).for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
        libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
        for range in written {
            let start = range.start / PAGE * PAGE;
            libc::madvise(start as *mut _, range.end - start, libc::MADV_POPULATE_WRITE);
        }
        libc::setitimer(libc::ITIMER_REAL, &after(10.0 * cap_seconds + 1.0), std::ptr::null_mut());
        libc::setitimer(libc::ITIMER_PROF, &after(cap_seconds.max(1e-3)), std::ptr::null_mut());
    }
}
