//! One compiler command whose C sources may be optimized: what of it runs, and how its files are made.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use nestwise_runtime::encoding::decode;

use super::rewriter::{self, Product, REPORT, Report};
use crate::symbols::Symbols;
use crate::{Argument, CommandLine, Compiler, Role, Stage, TemporaryFolder, output_of};

/// With these, the plain compile decides the status or leaves something that is wanted.
const FOR_THE_PLAIN_COMPILE: &str = "-Werror -pedantic-errors --pedantic-errors -fanalyzer -fdump -fopt-info \
    -fsave-optimization-record -ftime- -fdiagnostics-format -Wa, -Xassembler -Wsystem-headers -R -d -v";

pub struct Job<'a> {
    compiler: &'a Compiler,
    words: &'a [OsString],
    pub line: CommandLine,
}

/// What the second process has left.
pub struct Rewritten {
    /// For each source, unless it stays as it is.
    products: Vec<Option<PathBuf>>,
    pub report: Report,
    /// They wait for the user's command: if that fails, its own are the only ones.
    pub messages: Vec<u8>,
    _folder: TemporaryFolder,
}

impl<'a> Job<'a> {
    /// Nothing for a command that passes through unchanged.
    pub fn new(compiler: &'a Compiler, words: &'a [OsString]) -> Option<Job<'a>> {
        let line = CommandLine::parse(words);
        let (sources, outputs) = (line.sources(), line.outputs());
        // Pipes and devices cannot be read or written a second time.
        let is_stream = |path: &Path| {
            path == "-"
                || path.starts_with("/dev") && !path.starts_with("/dev/shm")
                || path.metadata().is_ok_and(|found| !found.is_file())
        };
        let is_stream_or_unread_response =
            |word: &std::ffi::OsStr| is_stream(word.as_ref()) || word.as_encoded_bytes().starts_with(b"@");
        let passes_through = sources.is_empty()
            || outputs.is_empty()
            || line.stage() != Stage::Link && outputs.len() != sources.len()
            || compiler.is_for_cplusplus()
            || line.obstacle().is_some()
            || line.flags().contains(&"-emit-llvm")
            || line.words(&[Role::Source, Role::OtherInput]).any(is_stream_or_unread_response)
            || outputs.iter().any(|output| is_stream(output));
        (!passes_through).then_some(Job { compiler, words, line })
    }

    pub fn rewrite(&self) -> Result<Rewritten> {
        let folder = TemporaryFolder::new()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(rewriter::arguments(folder.path(), self.compiler, self.words));
        let output = command.env("TMPDIR", folder.path()).stdin(Stdio::null()).output()?;
        let messages = output.stderr;
        ensure!(
            output.status.success(),
            "{}the optimizer ended with {}",
            String::from_utf8_lossy(&messages),
            output.status
        );
        let report =
            decode(&fs::read(folder.path().join(REPORT))?).context("the optimizer left no report")?;
        let product = Product::for_command(&self.line);
        let sources = self.line.sources().into_iter().enumerate();
        let paths = sources.map(|(at, source)| product.path(folder.path(), at, source));
        let products = paths.map(|path| path.exists().then_some(path)).collect();
        Ok(Rewritten { products, report, messages, _folder: folder })
    }

    /// Whether the rewritten sources need only be checked, and not compiled as they are written too.
    pub fn may_skip_plain_compile(&self, rewritten: &Rewritten) -> bool {
        rewritten.has_products() && !rewritten.report.needs_plain_compile && !self.line.needs_plain_compile()
    }

    /// What runs in place of the user's command then, and prints their diagnostics and dependencies.
    pub fn partial_commands(&self, rewritten: &Rewritten) -> Vec<Command> {
        let is_link = self.line.stage() == Stage::Link;
        let with_sources = |are_rewritten: bool| {
            let mut command = self.compiler.command();
            if !is_link && rewritten.products.len() == 1 {
                // As they were given: clang takes `-Wp,-MD,FILE` only in one word.
                command.args(self.words);
                return command;
            }
            for (argument, product) in rewritten.beside(&self.line) {
                let is_wanted = match argument.role {
                    Role::Source => product.is_some() == are_rewritten,
                    Role::Link | Role::OtherInput | Role::Output => !is_link,
                    _ => true,
                };
                command.args(argument.words.iter().filter(|_| is_wanted));
            }
            command
        };
        let mut check = with_sources(true);
        check.arg("-fsyntax-only");
        let has_others = !is_link && rewritten.products.iter().any(Option::is_none);
        [check].into_iter().chain(has_others.then(|| with_sources(false))).collect()
    }

    /// Puts the optimized code in the outputs. `is_built` says that they now hold the plain code.
    pub fn finish(&self, rewritten: &Rewritten, is_built: bool) -> Result<()> {
        if !rewritten.has_products() {
            return Ok(());
        }
        if self.line.stage() == Stage::Link || Product::for_command(&self.line) == Product::Text {
            let output = output_of(self.command_with(rewritten).args(is_built.then_some("-w")))?;
            if !is_built {
                io::stdout().write_all(&output.stdout)?;
                io::stderr().write_all(&output.stderr)?;
            }
            return Ok(());
        }
        let wants_libm = |object: &Path| Symbols::of(object).unwrap_or_default().want_libm();
        for (product, output) in rewritten.products.iter().zip(self.line.outputs()) {
            match product {
                Some(new) if is_built && wants_libm(new) && !wants_libm(&output) => {
                    tracing::info!(
                        "{} stays plain, since only its optimized code would need libm",
                        output.display()
                    )
                }
                Some(new) => replace(&output, new)?,
                None => {}
            }
        }
        Ok(())
    }

    /// So that a build that was stopped does not look finished the next time.
    pub fn remove_outputs(&self) {
        self.line.outputs().iter().for_each(|output| drop(fs::remove_file(output)));
    }

    /// The user's command, with each product in the place of its source.
    fn command_with(&self, rewritten: &Rewritten) -> Command {
        let mut command = self.compiler.silent_command();
        command.args(&rewritten.report.first_flags);
        let mut language: &[OsString] = &[];
        for (argument, product) in rewritten.beside(&self.line) {
            match (argument.role, product) {
                (Role::Dependency, _) => {}
                (Role::Language, _) => language = &argument.words,
                (_, Some(product)) => drop(command.arg("-xnone").arg(product)),
                (Role::Source | Role::OtherInput, None) => drop(command.args(language).args(&argument.words)),
                (_, None) => drop(command.args(&argument.words)),
            }
        }
        command
    }
}

impl Rewritten {
    fn has_products(&self) -> bool {
        self.products.iter().any(Option::is_some)
    }

    fn beside<'a>(
        &'a self,
        line: &'a CommandLine,
    ) -> impl Iterator<Item = (&'a Argument, Option<&'a PathBuf>)> {
        let mut products = self.products.iter();
        line.arguments.iter().map(move |argument| match argument.role {
            Role::Source => (argument, products.next().and_then(Option::as_ref)),
            _ => (argument, None),
        })
    }
}

impl CommandLine {
    /// Whatever the sources hold.
    pub(super) fn needs_plain_compile(&self) -> bool {
        let is_link = self.stage() == Stage::Link;
        let is_linked_as_it_is = |input: &std::ffi::OsStr| {
            is_link
                && Path::new(input)
                    .extension()
                    .is_some_and(|ending| ["o", "a", "so"].iter().any(|it| ending == *it))
        };
        self.flags().iter().any(|flag| FOR_THE_PLAIN_COMPILE.split(' ').any(|start| flag.starts_with(start)))
            || !self.words(&[Role::OtherInput]).all(is_linked_as_it_is)
            || (is_link || self.sources().len() > 1) && self.words(&[Role::Dependency]).next().is_some()
    }
}

/// In one step, so that a full disk or an interrupt leaves what was there.
fn replace(output: &Path, new: &Path) -> Result<()> {
    let output = output.canonicalize().or_else(|_| std::path::absolute(output))?;
    let mut builder = tempfile::Builder::new();
    let mut sibling =
        builder.permissions(Permissions::from_mode(0o666)).tempfile_in(output.parent().unwrap_or(&output))?;
    io::copy(&mut File::open(new)?, &mut sibling)?;
    sibling.persist(output)?;
    Ok(())
}
