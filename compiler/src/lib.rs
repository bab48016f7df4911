//! Lowering to one vector loop IR, and the thin back ends that print it.
//!
//! Internal to nestwise: this API changes between releases.

pub mod c;
pub mod cranelift;
pub mod host;
pub mod lir;
#[path = "lir/interpret.rs"]
mod lir_interpret;
#[path = "lir/print.rs"]
mod lir_print;
#[path = "lir/usage.rs"]
mod lir_usage;
#[path = "lir/verify.rs"]
mod lir_verify;
#[path = "lir/walk.rs"]
mod lir_walk;
mod loaded;
pub mod lower;
mod machine_code;
mod target;
pub mod wide;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use lir_interpret::interpret;
pub use lir_verify::Invalid;
pub use loaded::{LoadError, Loaded};
pub use machine_code::MachineCode;
pub use target::{Architecture, Isa, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Cranelift,
    Wide,
    C,
}

impl Backend {
    pub const ALL: [Backend; 3] = [Backend::Cranelift, Backend::Wide, Backend::C];

    pub fn name(self) -> &'static str {
        match self {
            Backend::Cranelift => "cranelift",
            Backend::Wide => "wide",
            Backend::C => "c",
        }
    }

    /// What to lower for when the processor and flags allow `widest`; `None` if this back end cannot serve.
    pub fn isa(self, widest: Isa) -> Option<Isa> {
        match self {
            Backend::Cranelift => Some(Isa::Baseline),
            Backend::Wide => (widest > Isa::Baseline).then_some(widest),
            Backend::C => Some(widest),
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Backend {
    type Err = String;
    fn from_str(name: &str) -> Result<Backend, String> {
        let found = Backend::ALL.into_iter().find(|backend| backend.name() == name);
        found.ok_or_else(|| format!("`{name}` is not a back end: choose cranelift, wide or c"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CompileError {
    #[error("the {0} back end does not generate {1:?} code")]
    WrongIsa(Backend, Isa),
    #[error("the {0} back end failed: {1}")]
    Internal(Backend, String),
}
