//! From loop IR to code that can be stored and loaded, through any back end.
#![allow(unsafe_code)]

use std::fmt::{self, Display, Formatter};
use std::io::{self, Write};
use std::process::Command;

use nestwise_compiler::cranelift::{self, Effort};
use nestwise_compiler::lir::Kernel;
use nestwise_compiler::wide::{self, Allocator, Passes};
use nestwise_compiler::{Backend, CompileError, LoadError, Loaded, MachineCode, c};
use serde::{Deserialize, Serialize};

/// A back end with its options.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Generator {
    Cranelift(Effort),
    Wide(Allocator, Passes),
    /// With the host compiler's `-O` level.
    C(u8),
}

/// Position-independent code for one nest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Artifact {
    Machine(MachineCode),
    SharedObject(Vec<u8>),
}

/// Gives the host compiler, ready for its arguments.
pub type HostCompiler<'a> = &'a dyn Fn() -> Command;

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(transparent)]
    Compile(#[from] CompileError),
    #[error("the C back end needs a C compiler")]
    NoCompiler,
    #[error("the host compiler refused the generated C: {0}")]
    Refused(String),
    #[error("cannot run the host compiler: {0}")]
    Io(#[from] io::Error),
}

impl Generator {
    pub fn backend(self) -> Backend {
        match self {
            Generator::Cranelift(_) => Backend::Cranelift,
            Generator::Wide(..) => Backend::Wide,
            Generator::C(_) => Backend::C,
        }
    }

    /// `kernel` was lowered for what [`Backend::isa`] gives.
    pub fn generate(self, kernel: &Kernel, compiler: Option<HostCompiler>) -> Result<Artifact, BuildError> {
        Ok(match self {
            Generator::Cranelift(effort) => Artifact::Machine(cranelift::compile(kernel, effort)?),
            Generator::Wide(allocator, passes) => {
                Artifact::Machine(wide::compile(kernel, allocator, passes)?)
            }
            Generator::C(level) => through_c(kernel, level, compiler.ok_or(BuildError::NoCompiler)?())?,
        })
    }
}

impl From<Backend> for Generator {
    fn from(backend: Backend) -> Generator {
        match backend {
            Backend::Cranelift => Generator::Cranelift(Effort::default()),
            Backend::Wide => Generator::Wide(Allocator::default(), Passes::default()),
            Backend::C => Generator::C(2),
        }
    }
}

impl Display for Generator {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.backend().fmt(f)?;
        match *self {
            Generator::Cranelift(Effort::Quick) => Ok(()),
            Generator::Cranelift(Effort::Optimize) => f.write_str(", optimizing"),
            Generator::Wide(allocator, passes) => {
                let options = [
                    (allocator == Allocator::Colouring, "colouring"),
                    (!passes.reduce_strength, "no strength reduction"),
                    (!passes.fold_loads, "no folded loads"),
                    (!passes.align_loops, "no loop alignment"),
                ];
                options.iter().filter(|(set, _)| *set).try_for_each(|(_, name)| write!(f, ", {name}"))
            }
            Generator::C(level) => write!(f, " -O{level}"),
        }
    }
}

fn through_c(kernel: &Kernel, level: u8, mut compiler: Command) -> Result<Artifact, BuildError> {
    let folder = tempfile::Builder::new().prefix("nestwise").tempdir()?;
    let (source, object) = (folder.path().join("nest.c"), folder.path().join("nest.so"));
    std::fs::write(&source, c::jit_source(kernel))?;
    compiler.arg(source).args(c::JIT_FLAGS).args(c::flags(kernel.isa)).arg(format!("-O{level}"));
    let output = compiler.arg("-o").arg(&object).output()?;
    if !output.status.success() {
        return Err(BuildError::Refused(String::from_utf8_lossy(&output.stderr).into()));
    }
    Ok(Artifact::SharedObject(std::fs::read(object)?))
}

impl Artifact {
    /// `name` is for profilers.
    pub fn load(&self, name: &str) -> Result<Loaded, LoadError> {
        match self {
            Artifact::Machine(code) => Loaded::machine_code(code, name),
            Artifact::SharedObject(bytes) => {
                let mut file = tempfile::Builder::new().prefix("nestwise").rand_bytes(12).tempfile()?;
                file.write_all(bytes)?;
                // SAFETY: `through_c` compiled these bytes, and the cache keeps them intact and private.
                unsafe { Loaded::shared_object(file.path()) }
            }
        }
    }
}
