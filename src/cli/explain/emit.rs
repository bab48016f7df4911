//! The forms in which `explain --emit` shows a nest.

use anyhow::{Result, anyhow};
use nestwise_compiler::lir::Kernel;
use nestwise_compiler::{Isa, c, cranelift, wide};
use nestwise_ir::Nest;
use nestwise_optimizer::{AnalysedNest, Optimization};
use nestwise_runtime::contain;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Form {
    /// The nest as the front end modelled it
    Ir,
    /// What the knowledge base compares
    Features,
    /// The mapping of each statement under the recipe
    Mapping,
    /// The vector loop IR, for work on nestwise itself
    #[value(hide = true)]
    Lir,
    /// The optimized code as C
    C,
    /// The optimized code as the JIT assembles it
    Asm,
}

impl Form {
    /// Nothing for a form that only an optimized nest has.
    pub fn of(self, nest: &Nest, optimization: Option<&Optimization>) -> Result<Option<String>> {
        let widest = optimization.map(Optimization::widest_kernel);
        let text = || match self {
            Form::Ir => Ok(Some(nest.to_string())),
            Form::Features => {
                Ok(AnalysedNest::new(nest.clone()).features(None).ok().map(|features| features.to_string()))
            }
            Form::Mapping => Ok(optimization.map(|optimization| optimization.mappings.clone())),
            Form::Lir => Ok(widest.map(Kernel::to_string)),
            Form::C => Ok(widest.map(c::jit_source)),
            Form::Asm => widest.map(assembly).transpose(),
        };
        contain(text).map_err(|panic| anyhow!("internal error: {panic}"))?
    }
}

fn assembly(kernel: &Kernel) -> Result<String> {
    let code = match kernel.isa {
        Isa::Baseline => cranelift::compile(kernel, cranelift::Effort::Optimize)?,
        Isa::Avx2 | Isa::Avx512 => {
            wide::compile(kernel, wide::Allocator::Colouring, wide::Passes::default())?
        }
    };
    Ok(code.disassemble())
}
