//! Loading a built program into this process, hooking its sites, and becoming it.
#![allow(unsafe_code)]

use std::ffi::{CString, OsString, c_char, c_int};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::AtomicI64;

use anyhow::{Context, Result, anyhow, bail};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};
use nestwise_frontend::Hookup;
pub use nestwise_runtime::Hooks;
use nestwise_runtime::{aside, contain, pool};

use super::Program;
use crate::signals;

type Main = unsafe extern "C" fn(c_int, *const *mut c_char, *const *mut c_char) -> c_int;

unsafe extern "C" {
    static environ: *const *mut c_char;
    static mut program_invocation_name: *mut c_char;
    static mut program_invocation_short_name: *mut c_char;
}

/// The program's `struct nestwise_site`. All zeros, as it is while constructors run, means unhooked.
#[repr(C)]
struct Slot {
    enter: Option<unsafe extern "C" fn(&Hooked, *const u64, &mut [u64; 3]) -> c_int>,
    leave: Option<extern "C" fn(&Hooked, &mut [u64; 3])>,
    hooked: Option<&'static Hooked>,
}

struct Hooked {
    hooks: &'static dyn Hooks,
    frame_words: usize,
}

/// The thresholds have a table of their own. Were they in the slots, gcc would keep the slots' address in a
/// saved register, and short entries would pay for a stack frame.
pub(super) fn prelude(unit: usize, sites: usize) -> String {
    let sites = sites.max(1);
    format!(
        "long nestwise_least_work_{unit}[{sites}] = {{0}}; __extension__ struct nestwise_site {{ \
         int (*enter)(void *, const unsigned long long *, unsigned long long *); \
         void (*leave)(void *, unsigned long long *); void *hooked; }} nestwise_sites_{unit}[{sites}] = {{{{0}}}};\n"
    )
}

pub(super) fn hookup(unit: usize, site: usize) -> Hookup {
    let slot = format!("nestwise_sites_{unit}[{site}]");
    Hookup {
        least_work: format!("nestwise_least_work_{unit}[{site}]"),
        enter: format!("({slot}.enter && {slot}.enter({slot}.hooked, nestwise_frame, nestwise_state))"),
        leave: Some(format!("({slot}.leave ? {slot}.leave({slot}.hooked, nestwise_state) : (void)0)")),
    }
}

pub struct LoadedProgram {
    main: Main,
    /// `None` where the nest is not modelled.
    sites: Vec<Option<LoadedSite>>,
    uses_openmp: bool,
}

#[derive(Clone, Copy)]
struct LoadedSite {
    slot: *mut Slot,
    least_work: &'static AtomicI64,
    frame_words: usize,
}

impl Program {
    /// Runs the program's constructors. It stays loaded for the life of the process.
    pub fn load(self) -> Result<LoadedProgram> {
        if let Some(why) = &self.description.plain {
            bail!("{why}");
        }
        signals::restore();
        pool::note_cores();
        if self.description.may_handle_signals {
            pool::expect_handlers();
        }
        // SAFETY: running the user's program is what was asked for. The symbols have the types that
        // C, OpenMP and `prelude` give them, and the library is never closed.
        unsafe {
            let library = Library::open(Some(&self.object), RTLD_LAZY | RTLD_GLOBAL);
            let library = library.inspect_err(|_| signals::await_children())?;
            let library = std::mem::ManuallyDrop::new(library);
            let mut loaded = Vec::new();
            for (unit, sites) in self.description.units.iter().enumerate() {
                for (at, site) in sites.iter().enumerate() {
                    let table = || library.get::<*mut Slot>(format!("nestwise_sites_{unit}").as_bytes());
                    let thresholds =
                        || library.get::<*mut i64>(format!("nestwise_least_work_{unit}").as_bytes());
                    loaded.push(match &site.nest {
                        Ok(nest) => Some(LoadedSite {
                            slot: table()?.add(at),
                            least_work: AtomicI64::from_ptr(thresholds()?.add(at)),
                            frame_words: nest.frame_words(),
                        }),
                        Err(_) => None,
                    });
                }
            }
            let in_parallel = library.get::<pool::InParallel>(b"omp_in_parallel");
            let uses_openmp = in_parallel.map(|in_parallel| pool::defer_to_openmp(*in_parallel)).is_ok();
            Ok(LoadedProgram { main: *library.get(b"main")?, sites: loaded, uses_openmp })
        }
    }

    /// Replaces this process by a plain program. `arguments` begin with its name.
    pub fn execute(self, arguments: &[OsString]) -> Result<std::convert::Infallible> {
        let file = File::open(&self.object).context("cannot open the built program")?;
        drop(self);
        let mut command = Command::new(format!("/proc/self/fd/{}", file.as_raw_fd()));
        command.arg0(&arguments[0]).args(&arguments[1..]);
        // SAFETY: nothing is forked, and the closure only sets signal actions.
        unsafe {
            command.pre_exec(|| {
                signals::restore();
                Ok(())
            })
        };
        Err(anyhow!(command.exec()).context("cannot start the built program"))
    }
}

impl LoadedProgram {
    /// Whether it is linked to an OpenMP runtime, which does not survive `fork`.
    pub fn uses_openmp(&self) -> bool {
        self.uses_openmp
    }

    /// The inline test of a modelled site: an entry with less work does not reach its hooks. It starts at 0.
    pub fn least_work(&self, site: usize) -> &'static AtomicI64 {
        self.sites[site].expect("a modelled site").least_work
    }

    /// Sends the entries of a modelled site to `hooks`.
    pub fn hook(&mut self, site: usize, hooks: &'static dyn Hooks) {
        unsafe extern "C" fn enter(hooked: &Hooked, frame: *const u64, state: &mut [u64; 3]) -> c_int {
            // SAFETY: the rewritten site passes the frame of its nest.
            unsafe { hooked.hooks.enter(std::slice::from_raw_parts(frame, hooked.frame_words), state).into() }
        }
        extern "C" fn leave(hooked: &Hooked, state: &mut [u64; 3]) {
            hooked.hooks.leave(state);
        }
        let LoadedSite { slot, frame_words, .. } = self.sites[site].expect("a modelled site");
        // SAFETY: the slot is in the loaded program, whose `main` has not begun.
        unsafe {
            (*slot).hooked = Some(Box::leak(Box::new(Hooked { hooks, frame_words })));
            (*slot).leave = Some(leave);
            (*slot).enter = Some(enter);
        }
    }

    /// Runs `main` on this thread and exits with its status. `arguments` begin with the program's name.
    pub fn run(self, arguments: &[OsString]) -> ! {
        let text = |argument: &OsString| CString::new(argument.as_bytes()).unwrap_or_default().into_raw();
        let argv = arguments.iter().map(text).chain([std::ptr::null_mut()]).collect::<Vec<_>>().leak();
        extern "C" fn main_thread_ends(_: *mut libc::c_void) {
            pool::retire_when_idle();
        }
        // SAFETY: this is what the C library's start-up code does. The key's destructor runs only if
        // `main` leaves by `pthread_exit`, after which our workers must not keep the process alive.
        unsafe {
            let mut key = 0;
            libc::pthread_key_create(&mut key, Some(main_thread_ends));
            libc::pthread_setspecific(key, argv.as_ptr().cast());
            (program_invocation_name, program_invocation_short_name) = (argv[0], argv[0]);
            *libc::__errno_location() = 0;
            libc::exit(call_main(arguments.len() as c_int, argv.as_ptr(), environ, self.main))
        }
    }
}

/// Calls `action` when any thread of the program calls `exit`, after the handlers registered later.
/// Only the first action counts.
pub fn at_exit(action: impl Fn() + Send + Sync + 'static) {
    static ACTION: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();
    extern "C" fn act() {
        aside(|| contain(|| ACTION.get().map(|action| action())));
    }
    if ACTION.set(Box::new(action)).is_ok() {
        // SAFETY: the handler does not unwind.
        unsafe { libc::atexit(act) };
    }
}

/// Has no unwind information, so that `pthread_exit` stops unwinding here, short of Rust's frames.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "C" fn call_main(_: c_int, _: *const *mut c_char, _: *const *mut c_char, _: Main) -> c_int {
    std::arch::naked_asm!("push rax", "call rcx", "pop rcx", "ret")
}

#[cfg(not(target_arch = "x86_64"))]
unsafe fn call_main(count: c_int, argv: *const *mut c_char, envp: *const *mut c_char, main: Main) -> c_int {
    // SAFETY: the caller passes the arguments of a C `main`.
    unsafe { main(count, argv, envp) }
}
