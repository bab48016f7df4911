//! The host compiler: finding it, and preprocessing with it.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, ExitStatus, Output, Stdio};

use anyhow::{Context, Result, anyhow, ensure};

use crate::real_flags::{self, RealFlags};
use crate::{CommandLine, Dialect, Role};

/// The compilers that nestwise has started on the way to this process. One of them has called it again.
const CALLERS: &str = "NESTWISE_CALLERS";

/// The user's own C compiler.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compiler {
    path: PathBuf,
    leading_arguments: Vec<OsString>,
}

/// One source file after `cc -E`, with what the flags say about its meaning.
#[derive(Clone, Debug)]
pub struct Preprocessed {
    pub text: Vec<u8>,
    pub dialect: Dialect,
}

/// The host compiler refused its input. The command line shows its own message and ends with its status.
#[derive(Debug, thiserror::Error)]
#[error("{}", String::from_utf8_lossy(.diagnostics).trim_end())]
pub struct Rejected {
    pub status: ExitStatus,
    pub diagnostics: Vec<u8>,
}

impl Compiler {
    /// The one that `NESTWISE_CC` names, else `cc`.
    pub fn from_environment() -> Result<Compiler> {
        Compiler::from_environment_or("cc".as_ref())
    }

    pub fn from_environment_or(default: &OsStr) -> Result<Compiler> {
        let named = std::env::var_os("NESTWISE_CC").filter(|name| !name.is_empty() && !is_called_back());
        Compiler::from_text(named.as_deref().unwrap_or(default))
    }

    /// A program, or several words.
    pub fn from_text(name: &OsStr) -> Result<Compiler> {
        let words = name.to_str().and_then(|text| shell_words::split(text).ok()).unwrap_or_default();
        match words.split_first() {
            Some((program, rest)) if !Path::new(name).is_file() => {
                Ok(Compiler::named(program)?.with_arguments(rest))
            }
            _ => Compiler::named(name),
        }
    }

    /// Looks `name` up on `PATH`, passing over what leads back to nestwise.
    pub fn named(name: impl AsRef<OsStr>) -> Result<Compiler> {
        let name = name.as_ref();
        let mut found = which::which_all(name).into_iter().flatten();
        let path = found.find(|path| !is_nestwise(path) && !callers().contains(path)).ok_or_else(|| {
            anyhow!(
                "cannot find the C compiler `{}`: install gcc or clang, or name one in NESTWISE_CC",
                name.display()
            )
        })?;
        Ok(Compiler { path, leading_arguments: Vec::new() })
    }

    /// Words that come before any others in each command.
    pub fn with_arguments(mut self, words: impl IntoIterator<Item = impl Into<OsString>>) -> Compiler {
        self.leading_arguments.extend(words.into_iter().map(Into::into));
        self
    }

    pub fn words(&self) -> Vec<OsString> {
        [self.path.clone().into()].into_iter().chain(self.leading_arguments.iter().cloned()).collect()
    }

    /// `g++` and its like take a `.c` file for C++.
    pub fn is_for_cplusplus(&self) -> bool {
        let names = self.words();
        names.iter().filter_map(|word| Path::new(word).file_name()?.to_str()).any(|name| name.contains("++"))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The compiler, ready for its arguments.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.leading_arguments);
        let callers = std::env::join_paths(callers().iter().chain([&self.path]));
        command.env(CALLERS, callers.unwrap_or_else(|_| "unknown".into()));
        command
    }

    /// For commands of our own, which must not write to the dependency file that the environment names.
    pub fn silent_command(&self) -> Command {
        let mut command = self.command();
        command.env_remove("DEPENDENCIES_OUTPUT").env_remove("SUNPRO_DEPENDENCIES");
        command
    }

    /// Fails with [`Rejected`] on an error in the source or the flags. Warnings are left to the compile.
    pub fn preprocess(&self, line: &CommandLine, source: &Path) -> Result<Preprocessed> {
        ensure!(source.exists(), "cannot find {}", source.display());
        let probe = self.start_probe(line)?;
        let text = self.expand(line, source);
        let dialect = finish_probe(line, probe);
        Ok(Preprocessed { text: text?, dialect: dialect? })
    }

    /// The text of [`Compiler::preprocess`] alone.
    pub fn expand(&self, line: &CommandLine, source: &Path) -> Result<Vec<u8>> {
        let mut command = self.silent_command();
        command.args(line.words(&Role::FOR_SOURCE)).args(["-w", "-E", "-x", "c"]).arg(source);
        Ok(output_of(&mut command)?.stdout)
    }

    /// The dialect of [`Compiler::preprocess`] alone.
    pub fn dialect(&self, line: &CommandLine) -> Result<Dialect> {
        finish_probe(line, self.start_probe(line)?)
    }

    /// Asks for the predefined macros and the real flags, without the user's `-D`, which could imitate macros.
    fn start_probe(&self, line: &CommandLine) -> Result<[Child; 2]> {
        let ask = |question: &[&str]| {
            start(self.silent_command().args(line.words(&[Role::PassedFlag, Role::Flag])).args(question))
        };
        Ok([ask(&["-w", "-E", "-dM", "-x", "c", "/dev/null"])?, ask(&real_flags::QUESTION)?])
    }
}

fn finish_probe(line: &CommandLine, [macros, flags]: [Child; 2]) -> Result<Dialect> {
    let flags = RealFlags::read(&flags.wait_with_output()?.stderr);
    Ok(Dialect::new(line, flags, &finish(macros)?.stdout))
}

impl Rejected {
    /// Shows the compiler's message, byte for byte.
    pub fn report(&self) -> ExitCode {
        let _ = io::stderr().write_all(&self.diagnostics);
        exit_code(self.status)
    }
}

/// Runs a compiler with its output captured. Fails with [`Rejected`] if the compiler does.
pub fn output_of(command: &mut Command) -> Result<Output> {
    finish(start(command)?)
}

/// The first half of [`output_of`], for running compilers side by side.
pub fn start(command: &mut Command) -> Result<Child> {
    tracing::debug!(?command);
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    child.with_context(|| format!("cannot start {}", command.get_program().display()))
}

/// The second half of [`output_of`].
pub fn finish(child: Child) -> Result<Output> {
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), Rejected { status: output.status, diagnostics: output.stderr });
    Ok(output)
}

/// The status that a shell would give.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

/// Whether a variable such as `NESTWISE_STRICT` is set to anything but nothing or 0.
pub fn switched_on(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0")
}

fn is_nestwise(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real.ends_with("nestwise") || real.ends_with("nestwise-cc"))
}

fn callers() -> Vec<PathBuf> {
    std::env::var_os(CALLERS).map_or(Vec::new(), |paths| std::env::split_paths(&paths).collect())
}

/// Whether a host compiler that nestwise started has turned out to be a wrapper around nestwise.
pub fn is_called_back() -> bool {
    std::env::var_os(CALLERS).is_some()
}
