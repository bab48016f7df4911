//! The command line.

mod bench;
mod explain;
mod kb;
mod options_first;
mod output_file;
mod profile;
mod run;
mod train;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};
use nestwise_toolchain::{Rejected, cc, signals};
use tracing::level_filters::LevelFilter;

const OVERVIEW: &str = "\
Examples:
  nestwise run heat.c -lm -- 2000     compile and run a program, with an argument
  nestwise explain heat.c             what happens to each loop nest, and why
  make CC=nestwise-cc CFLAGS=-O2      use nestwise in an existing build
  nestwise clang -O2 -c heat.c        the same as a launcher, over a compiler that you name
  nestwise profile -- ./app           the loops of an instrumented build, by their share of the run
  nestwise bench heat.c               race a program against gcc, clang and Polly

Environment:
  NESTWISE_CC          the host compiler (default: cc)
  NESTWISE_HOME        the folder for the knowledge base and the cache
  NESTWISE_INSTRUMENT  1: `cc` makes objects that `profile` and `tune` can look into
  NESTWISE_KB          a file from `tune --save` or `kb export`, which `cc` and `explain` read in place of the store
  NESTWISE_THREADS     threads for `run` (default: OMP_NUM_THREADS, else all cores)
  NESTWISE_EAGER       1: optimize every modelled nest, however small
  NESTWISE_STRICT      1: an internal failure is an error instead of a fallback
  NESTWISE_LOG         info or debug: log each step to standard error";

const CC_DETAILS: &str = "\
The host compiler is NESTWISE_CC, by default cc. It gets every word, also --help and --version.
Nests are optimized from -O1 up, and use threads only under -fopenmp.

Examples:
  nestwise cc -O2 -fopenmp heat.c -o heat -lm
  make CC=nestwise-cc
  cmake -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_COMPILER_LAUNCHER=nestwise";

/// A loop optimizer for numerical C that learns from its own runs
#[derive(Parser)]
#[command(name = "nestwise", version, arg_required_else_help = true, after_help = OVERVIEW)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compile and run a C program, optimizing its loops as it goes
    Run(run::Args),
    /// Compile as the host compiler does, with the loop nests optimized
    #[command(after_help = CC_DETAILS)]
    Cc {
        /// The host compiler's command line
        #[arg(value_name = "FILE|FLAG", allow_hyphen_values = true)]
        words: Vec<OsString>,
    },
    /// Show what becomes of each loop nest, and why
    Explain(explain::Args),
    /// Run an instrumented program, and show where its time goes and what nestwise did there
    Profile(profile::Args),
    /// Race programs under nestwise and under the installed compilers
    Bench(bench::Args),
    /// Inspect, train and exchange the knowledge base
    Kb(kb::Args),
    /// Look at the cache of programs and compiled nests, or empty it
    Cache(run::cache::Args),
    /// Search for the fastest recipes for a program, on its own data
    Tune(train::TuneArgs),
    /// Fit the compilation levels and the controller of `run` to this machine
    Calibrate(train::CalibrateArgs),
    #[command(name = nestwise_training::HOST_COMMAND, hide = true)]
    TrainHost,
    #[command(name = nestwise_training::MIRROR_COMMAND, hide = true)]
    TrainMirror,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, or write the pages of all commands into a folder
    Man { folder: Option<PathBuf> },
}

pub fn main() -> ExitCode {
    start_logging();
    signals::await_children();
    let words: Vec<OsString> = std::env::args_os().collect();
    // A compiler's command line does not go through clap, which would take `--help` and `--` for itself.
    conclude(match words.as_slice() {
        [own_name, first, rest @ ..] if first == "cc" => cc::main(own_name, rest),
        [_, first, rest @ ..] if first == cc::rewriter::COMMAND => cc::rewriter::main(rest),
        [_, first, rest @ ..] if cc::names_a_compiler(first) => cc::launch(first, rest),
        _ => dispatch(Cli::parse_from(options_first::options_first(&Cli::command(), words)).command),
    })
}

fn dispatch(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(args) => run::main(args),
        Command::Cache(args) => run::cache::main(args),
        Command::Cc { words } => cc::main("cc".as_ref(), &words),
        Command::Explain(args) => explain::main(args),
        Command::Profile(args) => profile::main(args),
        Command::TrainMirror => nestwise_training::mirror_main(),
        Command::Bench(args) => bench::main(args),
        Command::Kb(args) => kb::main(args),
        Command::Tune(args) => train::tune(args),
        Command::Calibrate(args) => train::calibrate(args),
        Command::TrainHost => nestwise_training::host_main(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "nestwise", &mut script);
            io::stdout().write_all(&script)?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Man { folder: Some(folder) } => {
            clap_mangen::generate_to(Cli::command(), &folder)
                .with_context(|| format!("cannot write to {}", folder.display()))?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Man { folder: None } => {
            clap_mangen::Man::new(Cli::command()).render(&mut io::stdout())?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// Warnings show by default; `NESTWISE_LOG=debug` shows each step.
fn start_logging() {
    let level = std::env::var("NESTWISE_LOG").ok().and_then(|text| text.parse::<LevelFilter>().ok());
    let logger = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false);
    match level {
        Some(level) => logger.with_max_level(level).init(),
        None => logger.with_max_level(LevelFilter::WARN).without_time().init(),
    }
}

fn conclude(result: Result<ExitCode>) -> ExitCode {
    result.unwrap_or_else(|error| {
        if let Some(rejected) = error.downcast_ref::<Rejected>() {
            return rejected.report();
        }
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            eprintln!("nestwise: {error:#}");
        }
        ExitCode::FAILURE
    })
}
