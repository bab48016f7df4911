//! The Cranelift back end: 128-bit vectors on any processor that Cranelift knows.

use serde::{Deserialize, Serialize};

use crate::lir::Kernel;
use crate::{Backend, CompileError, MachineCode};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Effort {
    /// Without Cranelift's own optimizer, much of whose work lowering has done.
    #[default]
    Quick,
    Optimize,
}

pub fn compile(kernel: &Kernel, _effort: Effort) -> Result<MachineCode, CompileError> {
    Err(CompileError::WrongIsa(Backend::Cranelift, kernel.isa))
}
