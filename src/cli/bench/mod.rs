//! `nestwise bench`: races programs under nestwise and under the compilers that are installed.

mod report;

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use nestwise_toolchain::{CommandLine, Compiler, Role};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use nestwise_training::race::{self, Conditions, Contestant, Kind};
use report::Report;

/// Every contestant starts from these; the user's flags come after.
const FLAGS: [&str; 5] = ["-O3", "-march=native", "-ffp-contract=fast", "-fno-math-errno", "-fopenmp"];

const DETAILS: &str = "\
A program's time is the sum of the lines `seconds N` that it writes to standard error, else its wall time.
Everything is built with -O3 -march=native -ffp-contract=fast -fno-math-errno -fopenmp, then your flags.
Each program starts from the built-in knowledge alone, and your own knowledge base is not touched.

Examples:
  nestwise bench                                  the built-in corpus
  nestwise bench --only gcc,run heat.c -- 2000    one program, with an argument
  nestwise bench --threads 1 --with util.c a.c b.c -Iinclude -ffast-math";

#[derive(clap::Args)]
#[command(after_help = DETAILS)]
pub struct Args {
    /// Interleaved rounds; six or more give intervals of at least 95%
    #[arg(long, value_name = "N", default_value = "6")]
    rounds: NonZeroUsize,
    /// Threads for every contestant [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Race only these [default: all that are installed]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = PossibleValuesParser::new(Kind::NAMES).try_map(|name| Kind::named(&name).ok_or("no such contestant")))]
    only: Vec<Kind>,
    /// Another source file to build into every program
    #[arg(long, value_name = "FILE")]
    with: Vec<PathBuf>,
    /// An option for `nestwise run`, as in --run-option=--no-learn
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    run_option: Vec<OsString>,
    /// Print JSON, with every sample
    #[arg(long)]
    json: bool,
    /// Programs of one C file each [default: the corpus], then compiler flags
    #[arg(value_name = "FILE.c|FLAG", allow_hyphen_values = true)]
    words: Vec<OsString>,
    /// Arguments for every program
    #[arg(value_name = "ARGS", last = true)]
    arguments: Vec<OsString>,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let mut words = args.words.into_iter();
    let line = CommandLine::parse(
        FLAGS.map(OsString::from).into_iter().chain(words.by_ref().take_while(|w| w != "--")),
    );
    let corpus = tempfile::tempdir()?;
    let mut programs: Vec<PathBuf> = line.sources().into_iter().map(Path::to_owned).collect();
    let others = line.words(&[Role::OtherInput]).map(PathBuf::from);
    for file in programs.iter().chain(&args.with).cloned().chain(others) {
        ensure!(file.is_file(), "cannot find {}", file.display());
    }
    if programs.is_empty() {
        programs = nestwise_training::corpus::unpack(corpus.path())?;
    }

    let permissions = Compiler::from_environment()?.dialect(&line)?.options.permissions;
    let shared =
        line.words(&[Role::Preprocessor, Role::PassedFlag, Role::Flag, Role::OtherInput, Role::Link]);
    let sources = args.with.iter().map(|path| path.as_os_str());
    let conditions = Conditions {
        flags: sources.chain(shared).chain(["-lm".as_ref()]).map(OsString::from).collect(),
        arguments: words.chain(args.arguments).collect(),
        run_options: args.run_option,
        threads: args.threads.map_or_else(std::thread::available_parallelism, Ok)?.get(),
        rounds: args.rounds.get(),
        last_bits_may_differ: permissions.contract || permissions.reassociate || permissions.approximate,
    };
    let contestants = Contestant::find_all(&args.only, conditions.threads)?;

    let progress = ProgressBar::new((programs.len() * conditions.rounds) as u64)
        .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} rounds, {eta} left  {msg}")?);
    let races = programs.iter().map(|program| race::race(program, &contestants, &conditions, &progress));
    let races = races.collect::<Result<Vec<_>>>();
    progress.finish_and_clear();

    let report = Report::new(&conditions, &contestants, races?);
    let text = if args.json { serde_json::to_string_pretty(&report)? } else { report.to_string() };
    writeln!(io::stdout(), "{text}")?;
    Ok(if report.nestwise_failed() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
