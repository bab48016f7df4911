//! The wide back end: x86-64 code with AVX2 or AVX-512, without a C compiler.

mod allocate;
pub(crate) mod condition;
mod emit;
mod forms;
mod mir;
pub(crate) mod packed;
mod pool;
mod select;
pub(crate) mod shuffle;
mod strength;

use serde::{Deserialize, Serialize};

use crate::lir::Kernel;
use crate::lir_usage::Usage;
use crate::{Backend, CompileError, Isa, MachineCode};
use pool::Pool;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Allocator {
    #[default]
    LinearScan,
    /// Briggs's optimistic colouring, with coalescing.
    Colouring,
}

/// The optional passes. None changes a result; the default has them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Passes {
    /// Turns products of a loop's counter, and addresses made from them, into running sums.
    pub reduce_strength: bool,
    /// Makes a load that is used once an operand of its user.
    pub fold_loads: bool,
    /// Starts innermost loops at a multiple of 32 bytes.
    pub align_loops: bool,
}

impl Default for Passes {
    fn default() -> Passes {
        Passes { reduce_strength: true, fold_loads: true, align_loops: true }
    }
}

pub fn compile(kernel: &Kernel, allocator: Allocator, passes: Passes) -> Result<MachineCode, CompileError> {
    let _span = tracing::debug_span!("wide", ?allocator).entered();
    if kernel.isa == Isa::Baseline {
        return Err(CompileError::WrongIsa(Backend::Wide, kernel.isa));
    }
    let failed = |problem: String| CompileError::Internal(Backend::Wide, problem);
    let mut pool = Pool::default();
    let mut programs = Vec::new();
    for function in &kernel.functions {
        let mut function = function.clone();
        if passes.reduce_strength {
            strength::reduce(&mut function);
        }
        let usage = Usage::without_dead_code(&mut function);
        programs.push(select::select(&function, &usage, kernel.isa, passes, &mut pool));
    }
    let Pool { bytes, relocations, .. } = pool;
    let mut code =
        MachineCode { isa: kernel.isa, bytes, functions: Vec::new(), relocations, unwinding: Vec::new() };
    for mut program in programs {
        let assignment = allocate::allocate(&mut program, allocator).map_err(failed)?;
        if cfg!(debug_assertions) {
            allocate::check(&program, &assignment).map_err(failed)?;
        }
        let start = code.bytes.len().next_multiple_of(64);
        code.bytes.resize(start, 0);
        emit::emit(&program, &assignment, passes.align_loops, &mut code)
            .map_err(|error| failed(error.to_string()))?;
        code.functions.push(start..code.bytes.len());
    }
    Ok(code)
}
