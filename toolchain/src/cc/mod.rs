//! `nestwise cc` and the launcher: a drop-in compiler.
//!
//! The user's command always runs as it was given. It alone prints diagnostics, writes dependency files and
//! decides the exit status, and what it makes is the fallback. Beside it a second process rewrites and
//! compiles the sources, so that not even a crash there fails the build. When both have succeeded, the
//! optimized code takes the place of the original's.

mod compiler_cache;
mod job;
pub mod rewriter;

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use crate::{Compiler, exit_code, is_called_back, switched_on};
use job::Job;

/// Compiler caches and distributors, which take the compiler's name as their first argument.
const WRAPPERS: [&str; 4] = ["ccache", "sccache", "distcc", "icecc"];

/// `nestwise cc WORDS`. Under a link named after a compiler, it stands for that compiler.
pub fn main(own_name: &OsStr, words: &[OsString]) -> Result<ExitCode> {
    let name = Path::new(own_name).file_name().filter(|name| sounds_like_a_compiler(name));
    let name = name.filter(|name| Compiler::named(name).is_ok());
    compile(&Compiler::from_environment_or(name.unwrap_or("cc".as_ref()))?, words)
}

/// Whether `nestwise NAME ...` means the launcher, and not a mistyped command.
pub fn names_a_compiler(name: &OsStr) -> bool {
    let text = name.to_string_lossy();
    let is_program = || Path::new(name).components().count() > 1 && which::which(name).is_ok();
    !text.starts_with('-')
        && (text.split(' ').any(|word| sounds_like_a_compiler(word.as_ref())) || is_program())
}

fn sounds_like_a_compiler(name: &OsStr) -> bool {
    let file = Path::new(name).file_name().unwrap_or_default().to_string_lossy();
    let sounds_like_one =
        ["gcc", "clang", "++"].iter().any(|part| file.contains(part)) || file.ends_with("cc");
    let is_input = file.starts_with('-') || file.ends_with(".c") || file.contains(".so");
    !is_input && (sounds_like_one || WRAPPERS.contains(&&*file))
}

/// `nestwise COMPILER WORDS`. The compiler may be several words, as `ccache gcc` and `zig cc` are.
pub fn launch(name: &OsStr, words: &[OsString]) -> Result<ExitCode> {
    if Path::new(name).ends_with("nestwise-cc") {
        return main("cc".as_ref(), words);
    }
    let is_part = |word: &&OsString| sounds_like_a_compiler(word) && which::which(word).is_ok();
    let (leading, rest) = words.split_at(words.iter().take_while(is_part).count());
    compile(&Compiler::from_text(name)?.with_arguments(leading), rest)
}

fn compile(compiler: &Compiler, words: &[OsString]) -> Result<ExitCode> {
    let mut original = compiler.command();
    original.args(words);
    let cannot_start = || format!("cannot start {}", compiler.path().display());
    if compiler_cache::is_asking(words) {
        let status = original.status().with_context(cannot_start)?;
        if status.success() {
            compiler_cache::add_hidden_inputs(compiler, words)?;
        }
        return Ok(exit_code(status));
    }
    let Some(job) = Job::new(compiler, words).filter(|_| !is_called_back()) else {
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
    crate::output_of(original).map(|_| ExitCode::SUCCESS)
}
