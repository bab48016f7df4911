//! The system calls behind stations.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::fmt::Display;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;

/// Which process returns from a fork.
pub enum Side {
    Child,
    /// Once the child has ended, with the signal that ended it.
    Parent(Option<c_int>),
}

/// The parent waits. The child has only the calling thread; the C library keeps its allocator usable.
pub fn fork_and_wait() -> io::Result<Side> {
    let mut status = 0;
    // SAFETY: the children take no lock of ours that another thread could hold, and end by `quit`.
    unsafe {
        let child = match libc::fork() {
            -1 => return Err(io::Error::last_os_error()),
            0 => return Ok(Side::Child),
            child => child,
        };
        while libc::waitpid(child, &mut status, 0) < 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
    }
    Ok(Side::Parent(libc::WIFSIGNALED(status).then(|| libc::WTERMSIG(status))))
}

/// Returns `true` in a grandchild, which the program's `wait` cannot see, and which has none of its signal
/// handlers or open files but `keep`.
pub fn fork_detached(keep: &UnixStream) -> bool {
    release_openmp_threads();
    let Ok(Side::Child) = fork_and_wait() else { return false };
    let keep = keep.as_raw_fd() as libc::c_uint;
    // SAFETY: as in `fork_and_wait`. Nothing that runs from here on uses the files that are closed.
    unsafe {
        if libc::fork() != 0 {
            quit();
        }
        if keep > 0 {
            libc::syscall(libc::SYS_close_range, 0, keep - 1, 0);
        }
        libc::syscall(libc::SYS_close_range, keep + 1, libc::c_uint::MAX, 0);
        (1..32).for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
        libc::pthread_sigmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
    true
}

/// A forked process would wait for ever for the threads that OpenMP believes it has.
fn release_openmp_threads() {
    const SOFT_PAUSE: c_int = 1;
    // SAFETY: OpenMP gives the function this signature. It starts new threads when it next needs them.
    unsafe {
        let this = libloading::os::unix::Library::this();
        if let Ok(pause) = this.get::<unsafe extern "C" fn(c_int) -> c_int>(b"omp_pause_resource_all") {
            pause(SOFT_PAUSE);
        }
    }
}

/// Ends the process without the program's exit handlers, and without writing its buffered output.
pub fn quit() -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(0) }
}

/// Ends the process with `SIGALRM` after so many seconds. Zero cancels that.
pub fn set_alarm(seconds: f64) {
    let it_value = libc::timeval { tv_sec: seconds as _, tv_usec: (seconds.fract() * 1e6) as _ };
    let timer = libc::itimerval { it_value, it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 } };
    // SAFETY: the old timer may be null.
    unsafe { libc::setitimer(libc::ITIMER_REAL, &timer, std::ptr::null_mut()) };
}

/// Takes the socket that is standard output, which from then on discards what it gets.
pub fn take_standard_output() -> io::Result<UnixStream> {
    let socket = io::stdout().as_fd().try_clone_to_owned()?;
    let null = File::options().write(true).open("/dev/null")?;
    // SAFETY: standard output stays open.
    unsafe { libc::dup2(null.as_raw_fd(), libc::STDOUT_FILENO) };
    Ok(socket.into())
}

/// Zeroed memory that forked processes share, and that is never freed.
pub fn shared_memory(bytes: usize) -> io::Result<*mut u8> {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
    // SAFETY: the system picks the address.
    let memory = unsafe { libc::mmap(std::ptr::null_mut(), bytes.max(1), access, kind, -1, 0) };
    if memory == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(memory.cast()) }
}

/// Zeroed memory at these very addresses, which is never freed.
pub fn memory_at(pages: Range<usize>) -> io::Result<&'static mut [u8]> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: it fails where anything is mapped, so the memory is nobody else's.
    unsafe {
        match libc::mmap(pages.start as *mut _, pages.len(), access, kind, -1, 0) {
            memory if memory as usize == pages.start => {
                // The program's data may lie in small pages, and large ones would flatter the trials.
                libc::madvise(memory, pages.len(), libc::MADV_NOHUGEPAGE);
                Ok(std::slice::from_raw_parts_mut(memory.cast(), pages.len()))
            }
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// The bytes of a page, and the pages of the machine.
pub fn pages() -> [usize; 2] {
    // SAFETY: it touches no memory.
    [libc::_SC_PAGESIZE, libc::_SC_PHYS_PAGES].map(|name| unsafe { libc::sysconf(name) }.max(1) as usize)
}

pub struct Mapping {
    pub addresses: Range<usize>,
    pub writable: bool,
    /// A fork does not copy it: it is a mapped file, say.
    pub shared: bool,
}

/// The readable memory of the process with this id, or of `self`.
pub fn mappings(process: impl Display) -> io::Result<Vec<Mapping>> {
    let mapping = |line: &str| {
        let (addresses, rest) = line.split_once(' ')?;
        let ((start, end), access) = (addresses.split_once('-')?, rest.get(..4)?);
        let addresses = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        let (writable, shared) = (access.contains('w'), access.contains('s'));
        access.contains('r').then_some(Mapping { addresses, writable, shared })
    };
    Ok(String::from_utf8_lossy(&std::fs::read(format!("/proc/{process}/maps"))?)
        .lines()
        .filter_map(mapping)
        .collect())
}

/// Runs `work`, and then waits for every process that it left behind. This process has no other children.
pub fn outwaiting_orphans<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: neither call touches our memory.
    unsafe {
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
        let result = work();
        while libc::waitpid(-1, std::ptr::null_mut(), libc::__WALL) > 0 {}
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 0);
        result
    }
}

/// Runs `work` and leaves `errno` as it was.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the location is this thread's own.
    unsafe {
        let errno = *libc::__errno_location();
        let result = work();
        *libc::__errno_location() = errno;
        result
    }
}
