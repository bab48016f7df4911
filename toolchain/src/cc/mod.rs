//! `nestwise cc` and the launcher: a drop-in compiler.
//!
//! First a second process rewrites and compiles the sources, so that not even a crash there fails the build. Then the
//! user's command runs, which alone prints diagnostics, writes dependency files and decides the exit status. For a
//! source that was rewritten and compiled in silence it stops after the syntax check. One compiler runs at a time, so a
//! job takes one of make's slots.

mod compiler_cache;
mod dependencies;
mod job;
pub mod rewriter;
mod source;

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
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
    let (compiler, rest) = launched(name, words)?;
    compile(&compiler, rest)
}

/// The host compiler of a build's command, which may start with nestwise, and the words that are for it.
pub fn host_command(words: &[OsString]) -> Result<(Compiler, &[OsString])> {
    let is = |word: &OsString, name: &str| Path::new(word).ends_with(name);
    match words {
        [first, rest @ ..] if is(first, "nestwise-cc") => Ok((Compiler::from_environment()?, rest)),
        [first, second, rest @ ..] if is(first, "nestwise") && second == "cc" => {
            Ok((Compiler::from_environment()?, rest))
        }
        [first, rest @ ..] if is(first, "nestwise") => host_command(rest),
        [first, rest @ ..] => launched(first, rest),
        [] => anyhow::bail!("a command is empty"),
    }
}

fn launched<'a>(name: &OsStr, words: &'a [OsString]) -> Result<(Compiler, &'a [OsString])> {
    let is_part = |word: &&OsString| sounds_like_a_compiler(word) && which::which(word).is_ok();
    let (leading, rest) = words.split_at(words.iter().take_while(is_part).count());
    Ok((Compiler::from_text(name)?.with_arguments(leading), rest))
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
    let rewritten = job.rewrite();
    let partial = rewritten.as_ref().ok().filter(|rewritten| job.may_skip_plain_compile(rewritten));
    let mut partial = partial.map(|rewritten| job.partial_commands(rewritten));
    let is_built = partial.is_none();
    for command in partial.as_deref_mut().unwrap_or(std::slice::from_mut(&mut original)) {
        let status = command.status().with_context(cannot_start)?;
        if !status.success() {
            return Ok(exit_code(status));
        }
    }
    let needs_repeat = rewritten.is_ok();
    let finished = rewritten.and_then(|rewritten| {
        io::stderr().write_all(&rewritten.messages)?;
        job.finish(&rewritten, is_built)?;
        Ok(rewritten.report.has_loops.then(|| dependencies::add_knowledge(&job.line)).transpose()?)
    });
    let Err(error) = finished else { return Ok(ExitCode::SUCCESS) };
    tracing::info!("falling back to the plain compile: {error:#}");
    if needs_repeat {
        repeat(&mut original)?;
    }
    if switched_on("NESTWISE_STRICT") {
        job.remove_outputs();
        return Err(error);
    }
    Ok(ExitCode::SUCCESS)
}

/// The diagnostics have been shown once, so they are shown again only if the command now fails.
fn repeat(original: &mut Command) -> Result<()> {
    crate::output_of(original).map(drop)
}
