//! Whether a program can tell, by its symbols, that it was loaded as a library and not started as an executable.
//!
//! An executable and its libraries come before the C library in the search for a symbol. A loaded program comes
//! after it, and after the other libraries that nestwise itself has.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nestwise_frontend::Site;
use nestwise_ir::{ExprKind, Node};

use crate::symbols::Symbols;

/// How the names of the libraries that this process has already begin.
const LOADED: [&str; 4] = ["libc.so", "libm.so", "libgcc_s.so", "ld-linux"];

const INSTALLS_HANDLERS: [&str; 6] =
    ["signal", "sigaction", "sigset", "bsd_signal", "sysv_signal", "__sysv_signal"];

/// Calls that would show the difference, and what the program does with them.
const TELLING: [(&str, &str); 3] = [
    ("unshare setns", "enters a namespace, which takes a process with one thread"),
    ("seccomp_load", "restricts its system calls"),
    ("getauxval dl_iterate_phdr dladdr", "looks at its own executable"),
];

/// Text that leads a program to its own file.
const OWN_FILE: [&str; 2] = ["/proc/self/exe", "/proc/self/cmdline"];

pub(super) struct Linkage {
    /// Why, if so.
    pub needs_an_executable: Option<String>,
    pub may_handle_signals: bool,
}

impl Linkage {
    /// `link_trace` is the output of `ld --trace` for the shared object `program`.
    pub(super) fn of<'a>(
        program: &Path,
        link_trace: &[u8],
        sites: impl Iterator<Item = &'a Site>,
    ) -> Linkage {
        let own = Symbols::of(program).unwrap_or_default();
        let (mut loaded, mut brought) = (Symbols::default(), Symbols::default());
        for library in libraries(link_trace) {
            let name = library.file_name().unwrap_or_default().to_string_lossy();
            let all =
                if LOADED.iter().any(|start| name.starts_with(start)) { &mut loaded } else { &mut brought };
            let symbols = Symbols::of(library).unwrap_or_default();
            all.defined.extend(symbols.defined);
            all.wanted.extend(symbols.wanted);
        }
        let called = math_functions(sites);
        let is_wanted = |name: &&String| {
            [&own.wanted, &loaded.wanted, &brought.wanted, &called].iter().any(|set| set.contains(*name))
        };
        let replaced =
            own.defined.union(&brought.defined).filter(|name| loaded.defined.contains(*name)).find(is_wanted);
        let telling =
            TELLING.iter().find(|(calls, _)| calls.split(' ').any(|call| own.wanted.contains(call)));
        let bytes = std::fs::read(program).unwrap_or_default();
        let own_file = OWN_FILE.iter().find(|path| memchr::memmem::find(&bytes, path.as_bytes()).is_some());
        Linkage {
            needs_an_executable: (replaced.map(|name| format!("the program has its own {name}")))
                .or(telling.map(|(_, what)| format!("the program {what}")))
                .or(own_file.map(|path| format!("the program reads {path}"))),
            may_handle_signals: own.wanted.contains("dlopen")
                || INSTALLS_HANDLERS
                    .iter()
                    .any(|&call| own.wanted.contains(call) || brought.wanted.contains(call)),
        }
    }
}

fn libraries(link_trace: &[u8]) -> BTreeSet<&Path> {
    let paths =
        link_trace.split(|byte| b"\n()".contains(byte)).map(|path| Path::new(OsStr::from_bytes(path)));
    paths.filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().contains(".so"))).collect()
}

/// Those that optimized code would take from the math library.
fn math_functions<'a>(sites: impl Iterator<Item = &'a Site>) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for nest in sites.filter_map(|site| site.nest.as_ref().ok()) {
        nest.visit(&mut |node, _| {
            let Node::Statement(statement) = node else { return };
            statement.visit(&mut |expr| {
                if let ExprKind::Call(function, ..) = expr.kind {
                    names.insert(function.symbol(expr.ty));
                }
            });
        });
    }
    names
}
