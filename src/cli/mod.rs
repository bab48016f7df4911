//! The command line.

pub mod kb;
pub mod run;
pub mod toolchain;
pub mod train;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

/// A loop optimizer for numerical C that learns from its own runs
#[derive(Parser)]
#[command(name = "nestwise", version, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

pub fn main() -> ExitCode {
    start_logging();
    conclude(dispatch(Cli::parse().command))
}

fn dispatch(command: Command) -> Result<ExitCode> {
    match command {
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), "nestwise", &mut io::stdout());
            Ok(ExitCode::SUCCESS)
        }
        Command::Man => {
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
        if let Some(rejected) = error.downcast_ref::<toolchain::Rejected>() {
            return rejected.report();
        }
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            eprintln!("nestwise: {error:#}");
        }
        ExitCode::FAILURE
    })
}
