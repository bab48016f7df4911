//! A server process that the program cannot see, and the socket to it.
//!
//! A *keeper* is cloned with no exit signal, so `wait` and `SIGCHLD` pass it over. It forks the server
//! when the first request comes, and again after a crash, which it reports with an empty message.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self};
use std::os::fd::{AsRawFd, IntoRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::RecvFlags;

use crate::Channel;

/// Far above the descriptors that the program's own `open` will get.
const HIGH_DESCRIPTOR: RawFd = 900;

/// It is never closed, since the program may have closed and reused its number.
pub(super) struct Connection {
    channel: &'static Channel,
    inode: u64,
    /// Its process, at the client's end.
    keeper: Option<libc::pid_t>,
}

impl Connection {
    /// Must be called while this process has one thread.
    pub(super) fn to_server(serve: impl Fn(&Connection)) -> io::Result<Connection> {
        let (ours, theirs) = UnixStream::pair()?;
        let ours = rustix::io::fcntl_dupfd_cloexec(&ours, HIGH_DESCRIPTOR).map_or(ours, UnixStream::from);
        match invisible_fork()? {
            0 => {
                // Unwinding must not carry this copy of the process on into the user's program.
                _ = crate::contain(|| Connection::new(theirs).map(|connection| keep(&connection, serve)));
                exit_now(0)
            }
            keeper => Ok(Connection { keeper: Some(keeper), ..Connection::new(ours)? }),
        }
    }

    fn new(socket: UnixStream) -> io::Result<Connection> {
        Ok(Connection {
            inode: rustix::fs::fstat(&socket)?.st_ino,
            channel: Box::leak(Box::new(Channel(socket))),
            keeper: None,
        })
    }

    pub(super) fn channel(&self) -> io::Result<&Channel> {
        let is_ours = rustix::fs::fstat(&self.channel.0)?.st_ino == self.inode;
        if is_ours { Ok(self.channel) } else { Err(Errno::BADF.into()) }
    }

    /// Whether [`Channel::receive`] has something to say, if only an error.
    pub(super) fn is_ready_within(&self, patience: Duration) -> bool {
        let timeout = Timespec::try_from(patience).ok();
        poll(&mut [PollFd::new(&self.channel.0, PollFlags::IN)], timeout.as_ref()) == Ok(1)
    }

    /// Whether the other end is closed, which `poll` reports without being asked.
    pub(super) fn has_hung_up(&self) -> bool {
        poll(&mut [PollFd::new(&self.channel.0, PollFlags::empty())], Some(&Timespec::default())) == Ok(1)
    }

    /// Frees a server that is stuck on a reply which nobody will read.
    pub(super) fn stop_receiving(&self) {
        _ = self.channel().and_then(|channel| channel.0.shutdown(std::net::Shutdown::Read));
    }

    /// Ends the server and waits for that, since a child that ends after an `exec` is signalled after all.
    pub(super) fn dismiss(self) {
        if self.channel.0.shutdown(std::net::Shutdown::Both).is_ok() {
            self.keeper.and_then(wait_for);
        }
    }

    fn awaits_request(&self) -> bool {
        retry_on_intr(|| rustix::net::recv(&self.channel.0, &mut [0], RecvFlags::PEEK))
            .is_ok_and(|got| got.0 > 0)
    }
}

/// Like `fork`, but the child's end is signalled to nobody and no `pthread_atfork` handler runs.
pub(crate) fn invisible_fork() -> io::Result<libc::pid_t> {
    // SAFETY: with no flags the child gets a copy of everything, as with `fork`.
    match unsafe { libc::syscall(libc::SYS_clone, 0usize, 0usize, 0usize, 0usize, 0usize) } {
        -1 => Err(io::Error::last_os_error()),
        child => Ok(child as libc::pid_t),
    }
}

/// Gives the wait status.
pub(crate) fn wait_for(child: libc::pid_t) -> Option<libc::c_int> {
    let mut status = 0;
    // SAFETY: it writes only the status.
    while unsafe { libc::waitpid(child, &mut status, libc::__WALL) } != child {
        if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return None;
        }
    }
    Some(status)
}

/// Runs no exit handlers and flushes none of the program's buffers.
pub(crate) fn exit_now(status: libc::c_int) -> ! {
    // SAFETY: it does not return.
    unsafe { libc::_exit(status) }
}

/// From now on this process gets only the time that nothing else wants.
pub(super) fn become_idle() {
    // SAFETY: the parameters are plain data, for which zero is the priority of this policy.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed()) };
}

fn keep(connection: &Connection, serve: impl Fn(&Connection)) {
    detach(connection.channel.0.as_raw_fd());
    while connection.awaits_request() {
        // SAFETY: the keeper has one thread.
        match unsafe { libc::fork() } {
            -1 => return,
            0 => exit_now(crate::contain(|| serve(connection)).is_err().into()),
            server if wait_for(server) == Some(0) => return,
            _ => _ = connection.channel.send(&()),
        }
    }
}

/// Lets go of the terminal's signals and of the program's files, whose readers wait for them to close.
fn detach(socket: RawFd) {
    let logging = tracing::enabled!(tracing::Level::INFO);
    let null = File::options().read(true).write(true).open("/dev/null").map_or(-1, IntoRawFd::into_raw_fd);
    // SAFETY: this process never returns to code that owns those descriptors.
    unsafe {
        libc::setpgid(0, 0);
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        (0..if logging { 2 } else { 3 }).for_each(|standard| _ = libc::dup2(null, standard));
        libc::syscall(libc::SYS_close_range, 3, socket - 1, 0);
        libc::syscall(libc::SYS_close_range, socket + 1, RawFd::MAX, 0);
    }
}
