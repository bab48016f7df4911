//! One compiler command whose C sources may be optimized: which files it makes, and how they are replaced.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

use super::rewriter::{self, Product};
use crate::symbols::Symbols;
use crate::{ALIGN_LOOPS, CommandLine, Compiler, Role, Stage, TemporaryFolder, output_of};

const MESSAGES: &str = "messages";

pub struct Job<'a> {
    compiler: &'a Compiler,
    words: &'a [OsString],
    line: CommandLine,
    /// One for each source, or the one linked file.
    outputs: Vec<PathBuf>,
    overwriting: Cell<bool>,
}

/// The second process and the folder that it fills. Dropping it ends the process.
pub struct Rewriting {
    process: Child,
    folder: TemporaryFolder,
}

impl<'a> Job<'a> {
    /// Nothing for a command that passes through unchanged.
    pub fn new(compiler: &'a Compiler, words: &'a [OsString]) -> Option<Job<'a>> {
        let line = CommandLine::parse(words);
        let sources = line.sources();
        let default = |extension| {
            let name =
                |source: &&Path| Path::new(source.file_name().unwrap_or_default()).with_extension(extension);
            sources.iter().map(name).collect()
        };
        let outputs: Vec<PathBuf> = match (line.stage(), line.output()) {
            (Stage::Query, _) => return None,
            (_, Some(output)) => vec![output.into()],
            (Stage::Assembly, None) => default("s"),
            (Stage::Object, None) => default("o"),
            (Stage::Link, None) => vec!["a.out".into()],
        };
        // Pipes and devices cannot be read or written a second time.
        let is_stream = |path: &Path| {
            path == "-"
                || path.starts_with("/dev") && !path.starts_with("/dev/shm")
                || path.metadata().is_ok_and(|found| !found.is_file())
        };
        let is_stream_or_unread_response =
            |word: &std::ffi::OsStr| is_stream(word.as_ref()) || word.as_encoded_bytes().starts_with(b"@");
        let passes_through = sources.is_empty()
            || compiler.is_for_cplusplus()
            || line.obstacle().is_some()
            || line.flags().contains(&"-emit-llvm")
            || line.words(&[Role::Source, Role::OtherInput]).any(is_stream_or_unread_response)
            || outputs.iter().any(|output| is_stream(output));
        (!passes_through).then_some(Job { compiler, words, line, outputs, overwriting: Cell::new(false) })
    }

    pub fn start(&self) -> Result<Rewriting> {
        let folder = TemporaryFolder::new()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(rewriter::arguments(folder.path(), self.compiler, self.words));
        command.env("TMPDIR", folder.path());
        // Its messages wait for the original command: if that fails, its own are the only ones.
        command.stderr(File::create(folder.path().join(MESSAGES))?);
        Ok(Rewriting { process: command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?, folder })
    }

    /// Once the original command has succeeded.
    pub fn finish(&self, mut rewriting: Rewriting) -> Result<()> {
        let status = rewriting.process.wait()?;
        io::copy(&mut File::open(rewriting.folder.path().join(MESSAGES))?, &mut io::stderr())?;
        ensure!(status.success(), "the optimizer ended with {status}");
        let product = Product::for_command(&self.line);
        let sources = self.line.sources();
        let paths =
            sources.iter().enumerate().map(|(at, source)| product.path(rewriting.folder.path(), at, source));
        let products: Vec<Option<PathBuf>> = paths.map(|path| path.exists().then_some(path)).collect();
        if products.iter().all(Option::is_none) {
            Ok(())
        } else if self.line.stage() == Stage::Link || product == Product::Text {
            self.repeat_with(&products)
        } else {
            let mut pairs = products.iter().zip(&self.outputs);
            pairs
                .try_for_each(|(product, output)| product.as_ref().map_or(Ok(()), |new| replace(output, new)))
        }
    }

    /// False after a failure that may have cost the original command's files.
    pub fn outputs_are_intact(&self) -> bool {
        !self.overwriting.get()
    }

    /// So that a build that was stopped does not look finished the next time.
    pub fn remove_outputs(&self) {
        self.outputs.iter().for_each(|output| drop(fs::remove_file(output)));
    }

    /// Runs the user's command again, with each product in the place of its source.
    fn repeat_with(&self, products: &[Option<PathBuf>]) -> Result<()> {
        let mut command = self.compiler.silent_command();
        command.arg(ALIGN_LOOPS);
        let mut products = products.iter();
        let mut language: &[OsString] = &["-xnone".into()];
        for argument in &self.line.arguments {
            let product =
                if argument.role == Role::Source { products.next().and_then(Option::as_ref) } else { None };
            match (argument.role, product) {
                (Role::Dependency, _) => {}
                (_, Some(product)) => drop(command.arg("-xnone").arg(product).args(language)),
                (_, None) => drop(command.args(&argument.words)),
            }
            if argument.role == Role::Language {
                language = &argument.words;
            }
        }
        self.overwriting.set(true);
        output_of(command.arg("-w")).map(drop)
    }
}

impl Drop for Rewriting {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// In one step, so that a full disk or an interrupt leaves the original.
fn replace(output: &Path, new: &Path) -> Result<()> {
    let wants_libm = |object| Symbols::of(object).is_some_and(|symbols| symbols.wants_libm());
    if wants_libm(new) && !wants_libm(output) {
        tracing::info!("{} stays plain, since only its optimized code would need libm", output.display());
        return Ok(());
    }
    let output = output.canonicalize()?;
    let mut sibling = NamedTempFile::new_in(output.parent().unwrap_or(&output))?;
    io::copy(&mut File::open(new)?, &mut sibling)?;
    sibling.as_file().set_permissions(output.metadata()?.permissions())?;
    sibling.persist(output)?;
    Ok(())
}
