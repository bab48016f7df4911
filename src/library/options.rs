//! How a kernel is compiled and what it remembers.

use std::path::PathBuf;

use nestwise_ir::Permissions;
use nestwise_runtime::cache::Cache;
use nestwise_runtime::embedded::Settings;

/// Settings for [`Kernel::with_options`](super::Kernel::with_options).
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(super) float_mode: FloatMode,
    pub(super) threads: Option<usize>,
    pub(super) eager: bool,
    pub(super) record: bool,
    pub(super) home: Option<PathBuf>,
}

/// What may change the last bits of floating-point results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FloatMode {
    /// Nothing: results equal those of a C compiler with `-ffp-contract=off`.
    #[default]
    Exact,
    /// Multiply-adds may fuse, as with `-ffp-contract=fast`.
    Contract,
    /// Sums may also be reordered, as with `-fassociative-math`.
    Reorder,
}

impl Options {
    /// Exact results, all cores, optimizing when it pays, and recording outcomes.
    pub fn new() -> Options {
        Options { float_mode: FloatMode::Exact, threads: None, eager: false, record: true, home: None }
    }

    /// Licenses floating-point results that differ in their last bits between calls.
    pub fn float_mode(self, float_mode: FloatMode) -> Options {
        Options { float_mode, ..self }
    }

    /// The most threads for one call. The default is `NESTWISE_THREADS`, `OMP_NUM_THREADS`, or all cores.
    pub fn threads(self, threads: usize) -> Options {
        Options { threads: Some(threads.max(1)), ..self }
    }

    /// Optimizes at the first call, however small it is.
    pub fn eager(self, eager: bool) -> Options {
        Options { eager, ..self }
    }

    /// Whether measured times go to the knowledge base. If not, no file is written.
    pub fn record(self, record: bool) -> Options {
        Options { record, ..self }
    }

    /// The folder of the knowledge base, instead of `NESTWISE_HOME` or the user's data folder.
    pub fn home(self, home: impl Into<PathBuf>) -> Options {
        Options { home: Some(home.into()), ..self }
    }

    pub(super) fn settings(self) -> Settings {
        let Options { threads, eager, record, home, .. } = self;
        Settings {
            threads,
            eager,
            has_original: false,
            maintains_store: true,
            record,
            home,
            cache: Cache::none(),
            build: String::new(),
        }
    }

    pub(super) fn dialect(&self) -> nestwise_frontend::Options {
        let permissions = Permissions {
            contract: self.float_mode != FloatMode::Exact,
            reassociate: self.float_mode == FloatMode::Reorder,
            ignore_errno: true,
            approximate: false,
        };
        // A safe call cannot leave overflow undefined.
        let (signed_wraps, char_is_unsigned) = (true, std::ffi::c_char::MIN == 0);
        nestwise_frontend::Options { permissions, signed_wraps, char_is_unsigned, ..Default::default() }
    }
}

impl Default for Options {
    fn default() -> Options {
        Options::new()
    }
}
