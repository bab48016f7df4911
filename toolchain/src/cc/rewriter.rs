//! The second process of `nestwise cc`: rewrites each source that has something to gain, and compiles it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use nestwise_runtime::contain;
use nestwise_runtime::encoding::encode;
use serde::{Deserialize, Serialize};

use super::source::Source;
use crate::planner::{Planner, UnusablePin};
use crate::symbols::{Symbols, users_code_calls_libm};
use crate::{CommandLine, Compiler, Dialect, Role, Stage, manifest, output_of, switched_on};

/// The hidden first argument that starts this process.
pub const COMMAND: &str = "--internal-rewrite";

/// The file in the folder that gets the [`Report`].
pub const REPORT: &str = "report";

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    /// A source has a loop, so its code depends on the knowledge.
    pub has_loops: bool,
    /// Only the plain compile can tell whether a warning is the user's, or whether the plain object needs libm too.
    pub needs_plain_compile: bool,
    /// For compiling the rewritten text.
    pub first_flags: Vec<String>,
}

/// Flags that make more files, named after the output and sometimes named in it.
const SIDE_FILES: [&str; 4] = ["-gsplit-dwarf", "-fstack-usage", "-fcallgraph-info", "-save-temps"];

/// What is handed back for a rewritten source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Product {
    Object,
    Assembly,
    /// Preprocessed C, which has to be compiled straight to the user's output.
    Text,
}

impl Product {
    pub fn for_command(line: &CommandLine) -> Product {
        if line.flags().iter().any(|flag| SIDE_FILES.iter().any(|own| flag.starts_with(own))) {
            Product::Text
        } else if line.stage() == Stage::Assembly {
            Product::Assembly
        } else {
            Product::Object
        }
    }

    /// It keeps the source's stem, from which the compiler derives other names.
    pub fn path(self, folder: &Path, index: usize, source: &Path) -> PathBuf {
        let file = folder.join(index.to_string()).join(source.file_name().unwrap_or_default());
        file.with_extension(["o", "s", "i"][self as usize])
    }
}

/// The folder, the number of the compiler's words, those words, then the user's.
pub fn arguments(folder: &Path, compiler: &Compiler, words: &[OsString]) -> Vec<OsString> {
    let compiler = compiler.words();
    [&[COMMAND.into(), folder.into(), compiler.len().to_string().into()], &compiler[..], words].concat()
}

pub fn main(arguments: &[OsString]) -> Result<ExitCode> {
    let [folder, count, rest @ ..] = arguments else { bail!("{COMMAND} is not for users") };
    let split = rest.split_at_checked(count.to_string_lossy().parse()?);
    let Some(([program, leading @ ..], words)) = split else { bail!("{COMMAND} is not for users") };
    let compiler = Compiler::named(program)?.with_arguments(leading);
    let line = CommandLine::parse(words);
    let product = Product::for_command(&line);
    let mut rewriter = Rewriter {
        compiler: &compiler,
        line: &line,
        planning: None,
        exposes_aggregate: false,
        report: Report::default(),
    };
    for (index, (source, output)) in line.sources().into_iter().zip(line.outputs().iter().cycle()).enumerate()
    {
        let path = product.path(folder.as_ref(), index, source);
        let done =
            contain(|| rewriter.rewrite(source, output, &path)).map_err(|panic| anyhow!(panic)).flatten();
        if let Err(error) = done.with_context(|| format!("cannot optimize {}", source.display())) {
            if switched_on("NESTWISE_STRICT") {
                bail!("{error:#}");
            }
            match error.downcast_ref::<UnusablePin>() {
                Some(pin) => tracing::warn!("{} is not optimized: {pin}", source.display()),
                None if manifest::is_asked_for() => {
                    tracing::warn!("{} is not instrumented: {error:#}", source.display())
                }
                None => tracing::info!("{error:#}"),
            }
            let _ = fs::remove_file(path);
        }
    }
    fs::write(Path::new(folder).join(REPORT), encode(&rewriter.report))?;
    Ok(ExitCode::SUCCESS)
}

struct Rewriter<'a> {
    compiler: &'a Compiler,
    line: &'a CommandLine,
    /// Made for the first source that has a loop.
    planning: Option<(Dialect, Planner)>,
    /// In any source so far, since one command may compile them all.
    exposes_aggregate: bool,
    report: Report,
}

impl Rewriter<'_> {
    /// Makes the product at `path`, unless the source stays as it is.
    fn rewrite(&mut self, source: &Path, output: &Path, path: &Path) -> Result<()> {
        let text = self.compiler.expand(self.line, source)?;
        if !nestwise_frontend::may_have_loops(&text) {
            return Ok(());
        }
        let (dialect, planner) = match &mut self.planning {
            Some(planning) => planning,
            empty => {
                let dialect = self.compiler.dialect(self.line)?;
                // A file that cannot be used now may be mended.
                let planner = Planner::ahead_of_time(&dialect, self.line)
                    .inspect_err(|_| self.report.has_loops = true)?;
                empty.insert((dialect, planner))
            }
        };
        if dialect.obstacle.is_some() {
            return Ok(());
        }
        let source = Source::decide(&text, dialect, planner)?;
        self.exposes_aggregate |= source.exposes_aggregate();
        self.report.first_flags =
            dialect.first_flags(self.exposes_aggregate).into_iter().map(String::from).collect();
        self.report.has_loops |= source.has_loops();
        let rewritten = match manifest::is_asked_for() && source.has_loops() {
            true => Some(source.instrumented(output)?),
            false => source.optimized(),
        };
        let Some(rewritten) = rewritten else { return Ok(()) };
        let has_warned = self.deliver(&rewritten, path)?;
        self.report.needs_plain_compile |= has_warned || may_add_libm(self.line, path);
        Ok(())
    }

    /// Whether the compiler had something to say.
    fn deliver(&self, text: &[u8], path: &Path) -> Result<bool> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let preprocessed = path.with_extension("i");
        fs::write(&preprocessed, text)?;
        let stage = match Product::for_command(self.line) {
            Product::Text => return Ok(true),
            Product::Assembly => "-S",
            Product::Object => "-c",
        };
        let mut command = self.compiler.silent_command();
        command.args(&self.report.first_flags).args(self.line.words(&[Role::Flag]));
        command.args(self.line.needs_plain_compile().then_some("-w"));
        command.args([stage, "-o"]).arg(path).arg(preprocessed);
        Ok(!output_of(&mut command)?.stderr.is_empty())
    }
}

/// A link finds out by itself.
fn may_add_libm(line: &CommandLine, object: &Path) -> bool {
    line.stage() != Stage::Link
        && Symbols::of(object).unwrap_or_default().want_libm()
        && users_code_calls_libm(object) != Some(true)
}
