//! `nestwise cc` and the launcher: a drop-in compiler.
//!
//! The user's command always runs as it was given. It alone prints diagnostics, writes dependency files and
//! decides the exit status, and what it makes is the fallback. Beside it a second process rewrites and
//! compiles the sources, so that not even a crash there fails the build. When both have succeeded, the
//! optimized code takes the place of the original's.

mod dense;
mod job;
pub mod planner;
mod repayment;
pub mod rewriter;

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use super::toolchain::{Compiler, exit_code, switched_on};
use job::Job;

/// Compiler caches and distributors, which take the compiler's name as their first argument.
const WRAPPERS: [&str; 4] = ["ccache", "sccache", "distcc", "icecc"];

pub const DETAILS: &str = "\
The host compiler is NESTWISE_CC, by default cc. It gets every word, also --help and --version.
Nests are optimized from -O1 up, and use threads only under -fopenmp.

Examples:
  nestwise cc -O2 -fopenmp heat.c -o heat -lm
  make CC=nestwise-cc
  cmake -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_COMPILER_LAUNCHER=nestwise";

/// `nestwise cc WORDS`.
pub fn main(words: &[OsString]) -> Result<ExitCode> {
    compile(&Compiler::from_environment()?, words)
}

/// Whether `nestwise NAME ...` means the launcher, and not a mistyped command.
pub fn names_a_compiler(name: &OsStr) -> bool {
    let path = Path::new(name);
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let sounds_like_one =
        ["gcc", "clang", "++"].iter().any(|part| file.contains(part)) || file.ends_with("cc");
    let is_program = || path.components().count() > 1 && which::which(path).is_ok();
    !file.starts_with('-')
        && !file.ends_with(".c")
        && (sounds_like_one || WRAPPERS.contains(&&*file) || is_program())
}

/// `nestwise COMPILER WORDS`.
pub fn launch(name: &OsStr, words: &[OsString]) -> Result<ExitCode> {
    let is = |file: &str| Path::new(name).ends_with(file);
    match words.split_first() {
        _ if is("nestwise-cc") => main(words),
        Some((inner, rest)) if WRAPPERS.into_iter().any(is) => {
            compile(&Compiler::named(name)?.with_arguments([inner]), rest)
        }
        _ => compile(&Compiler::named(name)?, words),
    }
}

fn compile(compiler: &Compiler, words: &[OsString]) -> Result<ExitCode> {
    let mut original = compiler.command();
    original.args(words);
    let cannot_start = || format!("cannot start {}", compiler.path().display());
    let Some(job) = Job::new(compiler, words) else {
        return Err(original.exec()).with_context(cannot_start);
    };
    let mut running = original.spawn().with_context(cannot_start)?;
    let rewriting = job.start();
    let status = running.wait()?;
    if !status.success() {
        return Ok(exit_code(status));
    }
    match rewriting.and_then(|rewriting| job.finish(rewriting)) {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(error) if switched_on("NESTWISE_STRICT") => {
            job.remove_outputs();
            Err(error)
        }
        Err(error) => {
            tracing::info!("falling back to the plain compile: {error:#}");
            Ok(if job.outputs_are_intact() { ExitCode::SUCCESS } else { repeat(&mut original)? })
        }
    }
}

/// The diagnostics have been shown once, so they are shown again only if the command now fails.
fn repeat(original: &mut Command) -> Result<ExitCode> {
    super::toolchain::output_of(original).map(|_| ExitCode::SUCCESS)
}
