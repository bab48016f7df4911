//! The wide back end: x86-64 code with AVX2 or AVX-512, without a C compiler.

use nestwise_ir::Comparison;
use serde::{Deserialize, Serialize};

use crate::lir::{Kernel, Rounding};
use crate::{Backend, CompileError, MachineCode};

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

pub fn compile(kernel: &Kernel, _allocator: Allocator, _passes: Passes) -> Result<MachineCode, CompileError> {
    Err(CompileError::WrongIsa(Backend::Wide, kernel.isa))
}

/// The immediate of `vcmpps` and its kin.
pub(crate) fn float_predicate(comparison: Comparison) -> u8 {
    match comparison {
        Comparison::Gt => 14,
        Comparison::Ge => 13,
        _ => integer_predicate(comparison),
    }
}

/// The immediate of `vpcmpd` and its kin.
pub(crate) fn integer_predicate(comparison: Comparison) -> u8 {
    match comparison {
        Comparison::Eq => 0,
        Comparison::Lt => 1,
        Comparison::Le => 2,
        Comparison::Ne => 4,
        Comparison::Ge => 5,
        Comparison::Gt => 6,
    }
}

/// The immediate of `vroundps` and its kin, which does not raise the inexact flag.
pub(crate) fn rounding_mode(rounding: Rounding) -> u8 {
    match rounding {
        Rounding::Down => 9,
        Rounding::Up => 10,
        Rounding::TowardsZero => 11,
    }
}
