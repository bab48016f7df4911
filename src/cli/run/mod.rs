//! `nestwise run` and `nestwise cache`.

pub mod cache;
mod report;

use std::ffi::OsString;
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use nestwise_compiler::{Backend, Isa};
use nestwise_kb::Strategy;
use nestwise_runtime::adaptive::{Algorithm, Policy, Preparation, Report, Session, Source, Subject};
use nestwise_runtime::cache::{Cache, Key};
use nestwise_runtime::pool;
use nestwise_toolchain::program::{Description, FIRST_FLAGS, Program, at_exit};
use nestwise_toolchain::{CommandLine, Compiler, switched_on};
use nestwise_transforms::Recipe;

use self::report::Reporter;

const EXAMPLES: &str = "\
Examples:
  nestwise run heat.c -- 2000                 run it, with an argument
  nestwise run -v a.c b.c -Iinclude -lz       several files and flags, and a summary at the end
  nestwise run --report heat.html heat.c      a page with each nest's tiers and trials
  nestwise run --verify heat.c                compare each optimized nest with its original";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "nestwise run [OPTIONS] FILE.c... [CC FLAGS] [-- ARGS]")]
pub struct Args {
    /// Optimize every modelled nest at its first entry, however small
    #[arg(long)]
    eager: bool,
    /// How recipes are chosen: learned, iblo, random or original
    #[arg(long, default_value_t)]
    strategy: Strategy,
    /// For the strategies and searches that draw at random
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Use this recipe for every nest, such as "tile(64, 64, 0, 0); parallelize"
    #[arg(long, value_name = "TEXT", conflicts_with = "strategy")]
    recipe: Option<Recipe>,
    /// Use only this back end: cranelift, wide or c
    #[arg(long)]
    backend: Option<Backend>,
    /// [default: NESTWISE_THREADS, OMP_NUM_THREADS, or all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=pool::MOST_THREADS as i64))]
    threads: Option<u16>,
    /// How better recipes are sought while the program runs
    #[arg(long, default_value = "rmhc")]
    search: Search,
    /// Have one search for all hot nests, instead of one for each
    #[arg(long)]
    shared_search: bool,
    /// Run each nest both ways, and stop at the first element that differs
    #[arg(long)]
    verify: bool,
    /// Record no outcomes and make no trials; compiled code is still cached
    #[arg(long)]
    no_learn: bool,
    /// Write what happened to each nest, as JSON or, if FILE ends in .html, as a page
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Print a summary at exit
    #[arg(short, long)]
    verbose: bool,
    /// C files and compiler flags, then `--` and the program's arguments
    #[arg(value_name = "FILE.c", required = true, allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Search {
    /// Random-mutation hill climbing
    Rmhc,
    /// A genetic algorithm
    Ga,
    Off,
}

/// Returns only with an error: otherwise this process becomes the program.
pub fn main(args: Args) -> Result<ExitCode> {
    let policy = args.policy()?;
    let reporter = Reporter::new(args.report.as_deref(), args.verbose)?;
    let mut words = args.words.into_iter();
    let flags = words.by_ref().take_while(|word| word != "--");
    let line = CommandLine::parse(FIRST_FLAGS.map(OsString::from).into_iter().chain(flags));
    let (compiler, cache) = (Compiler::from_environment()?, Cache::from_environment());

    let prepare = |identity, description: &Description| {
        let nests: Vec<_> = description.units.iter().flatten().flat_map(|site| &site.nest).collect();
        Preparation::new(policy.clone(), subject(identity, description, &compiler), cache.clone(), &nests)
    };
    let mut early = None;
    let mut announce = |identity, description: &Description| early = Some(prepare(identity, description));
    let mut program = Program::build_announcing(&compiler, &line, &cache, &mut announce)?;
    _ = io::stderr().write_all(&program.warnings);
    let arguments: Vec<_> = [line.sources()[0].with_extension("").into()].into_iter().chain(words).collect();
    let threads = policy.threads;
    if program.description.plain.is_none() {
        let is_served =
            policy.backend.is_none_or(|backend| backend.isa(widest_isa(&program.description)).is_some());
        ensure!(is_served, "the wide back end needs AVX2, which this processor or the flags do not allow");
        let preparation = early.unwrap_or_else(|| prepare(program.identity, &program.description));
        let refusal = host(program, preparation, reporter.clone(), &arguments)?;
        program = Program::build_plain(&compiler, &line, &cache, &format!("it does not load: {refusal:#}"))?;
    } else if let Some(unused) = early {
        unused.abandon();
    }
    reporter.publish(&Report::new(0.0, threads, 0.0, Vec::new()), program.description.plain.as_deref());
    match program.execute(&arguments)? {}
}

fn widest_isa(description: &Description) -> Isa {
    description.dialect.isa.min(Isa::detect())
}

fn subject(identity: Key, description: &Description, compiler: &Compiler) -> Subject {
    let compiler = compiler.clone();
    Subject {
        identity,
        isa: widest_isa(description),
        host: description.dialect.host_compiler(),
        host_compiler: Box::new(move || compiler.command()),
        host_compiler_version: description.dialect.version.clone(),
    }
}

/// Runs the program in this process, or says why it would not load.
fn host(
    program: Program,
    preparation: Preparation,
    reporter: Reporter,
    arguments: &[OsString],
) -> Result<anyhow::Error> {
    let sites: Vec<_> = program.sites().cloned().collect();
    let session = Session::start(preparation);
    // Before the program's constructors, so that it runs after all of the program's own handlers.
    at_exit(move || session.finish().iter().for_each(|report| reporter.publish(report, None)));
    let mut loaded = match program.load() {
        Ok(loaded) => loaded,
        Err(refusal) => return Ok(refusal),
    };
    for (at, site) in sites.into_iter().enumerate() {
        let Ok(nest) = site.nest else { continue };
        let source = Source { file: site.file, line: site.line, function: site.function, nest };
        loaded.hook(at, session.add(source, loaded.least_work(at)));
    }
    session.ready(loaded.uses_openmp());
    loaded.run(arguments)
}

impl Args {
    fn policy(&self) -> Result<Policy> {
        let nests = std::env::var("NESTWISE_NESTS").unwrap_or_default();
        Ok(Policy {
            eager: self.eager || switched_on("NESTWISE_EAGER"),
            strategy: self.strategy,
            seed: self.seed,
            recipe: self.recipe.clone(),
            backend: self.backend,
            threads: self.threads.map_or_else(pool::default_threads, usize::from),
            learn: !self.no_learn,
            search: match self.search {
                Search::Rmhc => Some(Algorithm::HillClimbing),
                Search::Ga => Some(Algorithm::Genetic),
                Search::Off => None,
            },
            shared_search: self.shared_search,
            verify: self.verify,
            strict: switched_on("NESTWISE_STRICT"),
            nests: nest_range(&nests).with_context(|| {
                format!("NESTWISE_NESTS is `{nests}`, but should be a nest's number or a range such as 0-7")
            })?,
        })
    }
}

fn nest_range(text: &str) -> Option<RangeInclusive<usize>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let number =
        |text: &str, open| if text.trim().is_empty() { Some(open) } else { text.trim().parse().ok() };
    Some(number(first, 0)?..=number(last, usize::MAX)?)
}
