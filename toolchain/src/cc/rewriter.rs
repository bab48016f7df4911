//! The second process of `nestwise cc`: rewrites each source that has something to gain, and compiles it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use nestwise_compiler::c::{self, Build, Threads, ahead_of_time};
use nestwise_frontend::{Hookup, Unit};
use nestwise_optimizer::{Dispatch, Optimized, Verdict};
use nestwise_runtime::contain;

use crate::planner::{Planner, UnusablePin};
use crate::{ALIGN_LOOPS, CommandLine, Compiler, Dialect, Role, Stage, output_of, switched_on};

/// The hidden first argument that starts this process.
pub const COMMAND: &str = "--internal-rewrite";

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
    let mut rewriter = Rewriter { compiler: &compiler, line: &line, planning: None };
    for (index, source) in line.sources().into_iter().enumerate() {
        let path = product.path(folder.as_ref(), index, source);
        let rewritten = contain(|| rewriter.rewrite(source)).map_err(|panic| anyhow!(panic)).flatten();
        let done = rewritten.and_then(|text| match text {
            Some(text) => deliver(&compiler, &line, &text, product, &path),
            None => Ok(()),
        });
        if let Err(error) = done.with_context(|| format!("cannot optimize {}", source.display())) {
            if switched_on("NESTWISE_STRICT") {
                bail!("{error:#}");
            }
            match error.downcast_ref::<UnusablePin>() {
                Some(pin) => tracing::warn!("{} is not optimized: {pin}", source.display()),
                None => tracing::info!("{error:#}"),
            }
            let _ = fs::remove_file(path);
        }
    }
    Ok(ExitCode::SUCCESS)
}

struct Rewriter<'a> {
    compiler: &'a Compiler,
    line: &'a CommandLine,
    /// Made for the first source that has a loop.
    planning: Option<(Dialect, Planner)>,
}

impl Rewriter<'_> {
    /// Nothing when no nest is optimized.
    fn rewrite(&mut self, source: &Path) -> Result<Option<Vec<u8>>> {
        let text = self.compiler.expand(self.line, source)?;
        if !has_loop_keyword(&text) {
            return Ok(None);
        }
        let (dialect, planner) = match &mut self.planning {
            Some(planning) => planning,
            empty => {
                let dialect = self.compiler.dialect(self.line)?;
                let planner = Planner::ahead_of_time(&dialect, self.line)?;
                empty.insert((dialect, planner))
            }
        };
        if dialect.obstacle.is_some() {
            return Ok(None);
        }

        let unit = Unit::parse(&text, &dialect.options);
        let mut chosen = Vec::new();
        for (index, site) in unit.sites().iter().enumerate() {
            let Ok(nest) = &site.nest else { continue };
            let place = format!("{}:{}", site.file, site.line);
            // Every guard reads memory by the strides as written, since it has yet to test them.
            for verdict in planner.decide(nest, site).context(place.clone())?.into_verdicts() {
                match verdict {
                    Verdict::Kept(why) => tracing::info!("{place}: kept: {why}"),
                    Verdict::Optimized(optimized) => {
                        optimized
                            .versions
                            .iter()
                            .for_each(|how| tracing::info!("{place}: optimized: {}", how.recipe));
                        chosen.push((index, nest, optimized));
                    }
                }
            }
        }
        if chosen.is_empty() {
            return Ok(None);
        }

        let sites = chosen.iter().map(|(index, nest, Optimized { versions, dispatch })| {
            let threads = match unit.sites()[*index].threaded {
                _ if !dialect.options.openmp => Threads::None,
                true => Threads::Team,
                false => Threads::Pool,
            };
            let versions = versions.iter().map(|how| c::Optimized {
                nest,
                guard: &how.guard,
                kernels: &how.kernels,
                threads,
            });
            c::Site {
                versions: versions.collect(),
                choices: dispatch.as_ref().map(|dispatch| &dispatch.choices),
            }
        });
        let build = Build { architecture: dialect.architecture, isa: dialect.isa };
        let code = ahead_of_time(&sites.collect::<Vec<_>>(), build);
        let hookup_of = |site: usize| {
            let own = chosen.iter().zip(&code.enter).filter(|((index, ..), _)| *index == site);
            hookup(
                &own.map(|((.., optimized), enter)| (optimized.dispatch.as_ref(), &enter[..]))
                    .collect::<Vec<_>>(),
            )
        };
        let hookups: Vec<Option<Hookup>> = (0..unit.sites().len()).map(hookup_of).collect();
        Ok(Some(unit.rewrite(code.prelude.as_bytes(), &hookups)))
    }
}

/// For a site's ways in, which are tried in turn.
fn hookup(entries: &[(Option<&Dispatch>, &str)]) -> Option<Hookup> {
    let least_work =
        entries.iter().map(|(dispatch, _)| dispatch.map_or(0, |dispatch| dispatch.least_work)).min()?;
    let enter: Vec<&str> = entries.iter().map(|(_, enter)| *enter).collect();
    let times_original =
        entries.iter().flat_map(|(dispatch, _)| dispatch).any(|it| it.choices.times_original());
    Some(Hookup {
        least_work: format!("{}L", least_work.min(i32::MAX as u64)),
        enter: format!("({})", enter.join(" || ")),
        leave: times_original.then(|| c::LEAVE.into()),
    })
}

/// Spares most files without loops a second question to the compiler.
fn has_loop_keyword(text: &[u8]) -> bool {
    let mut words = text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    words.any(|word| word == b"for" || word == b"while")
}

fn deliver(
    compiler: &Compiler,
    line: &CommandLine,
    text: &[u8],
    product: Product,
    path: &Path,
) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let preprocessed = path.with_extension("i");
    fs::write(&preprocessed, text)?;
    let stage = match product {
        Product::Text => return Ok(()),
        Product::Assembly => "-S",
        Product::Object => "-c",
    };
    let mut command = compiler.silent_command();
    command.arg(ALIGN_LOOPS).args(line.words(&[Role::Flag]));
    command.args(["-w", stage, "-o"]).arg(path).arg(preprocessed);
    output_of(&mut command).map(drop)
}
