//! The Cranelift back end: 128-bit vectors on any processor that Cranelift knows.

mod function;
mod memory;
mod operation;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{ExternalName, LibCall, UserExternalName};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, FinalizedRelocTarget};
use nestwise_ir::{MathFunction, Type};
use serde::{Deserialize, Serialize};

use crate::lir::Kernel;
use crate::machine_code::{Relocation, Symbol};
use crate::{Backend, CompileError, Isa, MachineCode};

type Failure = Box<dyn std::error::Error>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Effort {
    /// Without Cranelift's own optimizer, much of whose work lowering has done.
    #[default]
    Quick,
    Optimize,
}

/// The code uses whatever this processor has for 128 bits, so it is for this kind of processor only.
pub fn compile(kernel: &Kernel, effort: Effort) -> Result<MachineCode, CompileError> {
    let _span = tracing::debug_span!("cranelift", ?effort).entered();
    if kernel.isa != Isa::Baseline {
        return Err(CompileError::WrongIsa(Backend::Cranelift, kernel.isa));
    }
    link(kernel, effort).map_err(|error| CompileError::Internal(Backend::Cranelift, error.to_string()))
}

fn link(kernel: &Kernel, effort: Effort) -> Result<MachineCode, Failure> {
    let isa = native_isa(effort)?;
    let mut code = MachineCode {
        isa: kernel.isa,
        bytes: Vec::new(),
        functions: Vec::new(),
        relocations: Vec::new(),
        unwinding: Vec::new(),
    };
    for function in &kernel.functions {
        let (translated, symbols) = function::translate(function, &*isa);
        let mut context = Context::for_function(translated);
        context.compile(&*isa, &mut ControlPlane::default()).map_err(|error| format!("{:?}", error.inner))?;
        let compiled = context.compiled_code().ok_or("no code came out")?;
        let start = code.bytes.len().next_multiple_of(64);
        code.bytes.resize(start, 0);
        code.bytes.extend(compiled.code_buffer());
        code.functions.push(start..code.bytes.len());
        for relocation in compiled.buffer.relocs() {
            let symbol = match (&relocation.target, relocation.kind, relocation.addend) {
                (FinalizedRelocTarget::ExternalName(ExternalName::User(name)), Reloc::Abs8, 0) => {
                    let UserExternalName { index, .. } = context.func.params.user_named_funcs()[*name];
                    Some(symbols[index as usize])
                }
                (FinalizedRelocTarget::ExternalName(ExternalName::LibCall(call)), Reloc::Abs8, 0) => {
                    library_call(*call)
                }
                _ => None,
            };
            let symbol = symbol.ok_or_else(|| format!("cannot resolve {relocation:?}"))?;
            code.relocations.push(Relocation { offset: start + relocation.offset as usize, symbol });
        }
    }
    Ok(code)
}

fn native_isa(effort: Effort) -> Result<OwnedTargetIsa, Failure> {
    let mut flags = settings::builder();
    flags.set("opt_level", if effort == Effort::Quick { "none" } else { "speed" })?;
    flags.set("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" })?;
    flags.set("unwind_info", "false")?;
    flags.set("enable_probestack", "true")?;
    flags.set("probestack_strategy", "inline")?;
    Ok(cranelift_native::builder()?.finish(settings::Flags::new(flags))?)
}

/// What Cranelift calls on a processor that lacks the instruction.
fn library_call(call: LibCall) -> Option<Symbol> {
    let (function, ty) = match call {
        LibCall::FloorF32 => (MathFunction::Floor, Type::F32),
        LibCall::FloorF64 => (MathFunction::Floor, Type::F64),
        LibCall::CeilF32 => (MathFunction::Ceil, Type::F32),
        LibCall::CeilF64 => (MathFunction::Ceil, Type::F64),
        LibCall::TruncF32 => (MathFunction::Trunc, Type::F32),
        LibCall::TruncF64 => (MathFunction::Trunc, Type::F64),
        LibCall::FmaF32 => (MathFunction::Fma, Type::F32),
        LibCall::FmaF64 => (MathFunction::Fma, Type::F64),
        _ => return None,
    };
    Some(Symbol::Math(function, ty))
}
