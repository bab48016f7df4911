//! The C back end, for gcc and clang.
//!
//! The text has no `#include` and no macro, and its global names start with `nestwise_`, so it can be pasted
//! into a preprocessed file. It uses GNU vector types, and one-instruction `asm` statements for what those
//! lack: unlike the target builtins, they are the same in every version of both compilers.

mod ahead;
mod assembly;
mod choice;
mod function;
mod guard;
mod operation;
pub mod probes;
mod x86;

use std::collections::BTreeSet;

use nestwise_ir::Type;

pub use ahead::{AheadOfTime, Build, LEAVE, NOTE_TEAM, Optimized, Site, Threads, ahead_of_time};
pub use choice::{Arm, Choices};

use crate::lir::Kernel;
use crate::{Architecture, Isa};

/// The symbol of the [`crate::host::Code`] in a shared object made from [`jit_source`].
pub const ENTRY: &str = "nestwise_entry";

/// With [`flags`], these make a shared object of [`jit_source`], wherever they stand on the command line.
pub const JIT_FLAGS: &[&str] = &[
    "-O2",
    "-w",
    "-pipe",
    "-fPIC",
    "-shared",
    "-nostartfiles",
    "-ffp-contract=off",
    "-fno-stack-protector",
    "-Wl,--no-as-needed",
    "-lm",
];

pub fn flags(isa: Isa) -> &'static [&'static str] {
    match isa {
        Isa::Baseline => &[],
        Isa::Avx2 => &["-mavx2", "-mfma"],
        Isa::Avx512 => &["-mavx2", "-mfma", "-mavx512f", "-mavx512vl", "-mavx512dq", "-mavx512bw"],
    }
}

/// The processor's features that code for `isa` needs.
fn features(isa: Isa) -> impl Iterator<Item = &'static str> {
    flags(isa).iter().map(|flag| &flag["-m".len()..])
}

pub fn jit_source(kernel: &Kernel) -> String {
    let mut unit = Unit::new(Architecture::NATIVE);
    let entry = unit.kernel(kernel, "nestwise_kernel");
    unit.text += &format!("nestwise_code {ENTRY} __attribute__((alias(\"{entry}\")));\n");
    unit.finish()
}

/// C text, and the types that it mentions.
struct Unit {
    architecture: Architecture,
    text: String,
    types: BTreeSet<(Type, u32)>,
    /// In an instrumented build: each reason for which a version may not run, numbered from 1.
    refusals: Option<Vec<String>>,
}

impl Unit {
    fn new(architecture: Architecture) -> Unit {
        Unit { architecture, text: String::new(), types: BTreeSet::new(), refusals: None }
    }

    /// An expression that is 0.
    fn refusal(&mut self, why: impl FnOnce() -> String) -> String {
        let number = self.refusal_number(why).unwrap_or(0);
        self.refusal_by(&number.to_string())
    }

    /// The same, from an expression for the reason's number.
    fn refusal_by(&self, number: &str) -> String {
        if self.refusals.is_some() { format!("nestwise_refuse({number})") } else { "0".into() }
    }

    fn refusal_number(&mut self, why: impl FnOnce() -> String) -> Option<usize> {
        let (refusals, why) = (self.refusals.as_mut()?, why());
        let index = refusals.iter().position(|known| *known == why).unwrap_or_else(|| {
            refusals.push(why);
            refusals.len() - 1
        });
        Some(index + 1)
    }

    /// The C type of `lanes` elements. With `_u` appended it is the type to access memory through.
    fn type_name(&mut self, ty: Type, lanes: u32) -> String {
        self.types.insert((ty, lanes));
        type_name(ty, lanes)
    }

    fn finish(self) -> String {
        let mut text = include_str!("host/table.c").to_owned();
        for (ty, lanes) in self.types {
            let (name, scalar) = (type_name(ty, lanes), ty.in_c());
            let size = format!("__vector_size__({})", ty.bytes() * lanes);
            let vector = if lanes == 1 { String::new() } else { format!(" __attribute__(({size}))") };
            text += &format!("typedef {scalar} {name}{vector};\n");
            text += &format!(
                "typedef {scalar} {name}_u{vector} __attribute__((__may_alias__, __aligned__(1)));\n"
            );
        }
        without_comments(&(text + &self.text))
    }
}

/// Preprocessed C has none.
fn without_comments(text: &str) -> String {
    text.split("/*").map(|piece| piece.split_once("*/").map_or(piece, |(_, code)| code)).collect()
}

fn type_name(ty: Type, lanes: u32) -> String {
    if lanes == 1 { format!("nestwise_{}", ty.name()) } else { format!("nestwise_{}x{lanes}", ty.name()) }
}

/// A `long`. The least one has no literal of its own.
fn literal(value: i64) -> String {
    if value == i64::MIN { format!("({}L - 1)", value + 1) } else { format!("{value}L") }
}
