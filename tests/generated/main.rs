//! The differential run: generated programs and the corpus, under random recipes, through every stage.
//!
//! Each program is tried in a process of its own, so that a crash or a hang names its stage too.
//! docs/testing.md has the commands.

mod campaign;
mod generator;
mod hosted;
mod program;
mod recipes;
mod schedule;
mod worker;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// Without options: the stored cases, then a short run with a fixed seed.
#[derive(Parser)]
struct Args {
    /// Run for this long, such as `3h`.
    #[arg(long, value_parser = humantime::parse_duration)]
    time: Option<std::time::Duration>,
    /// Stop after so many pairs of a program and a distinct legal recipe.
    #[arg(long)]
    pairs: Option<u64>,
    /// The number of the first program.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Recipes to draw for each program.
    #[arg(long, default_value_t = 16)]
    recipes: usize,
    /// The share of recipes that also go through the host compiler, which is the slowest back end.
    #[arg(long, default_value_t = 0.125)]
    c_share: f64,
    /// Every so manieth program is from the corpus; 0 for none.
    #[arg(long, default_value_t = 5)]
    corpus_every: u64,
    /// Programs to try at once.
    #[arg(long, default_value_t = 1)]
    jobs: usize,
    /// How long to shrink the first failure of each kind.
    #[arg(long, default_value = "60s", value_parser = humantime::parse_duration)]
    shrink: std::time::Duration,
    /// Where failures are written.
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/failures"))]
    failures: PathBuf,
    /// Try only these files, each with the recipes in its `// recipe:` lines.
    #[arg(long, num_args = 1..)]
    case: Vec<PathBuf>,
    /// With --case: print each nest and its mappings.
    #[arg(long)]
    explain: bool,
    /// Print the program with this number.
    #[arg(long)]
    print: Option<u64>,
    /// What `cargo test` hands to every test program. A name that is not this test's skips it.
    #[arg(hide = true, allow_hyphen_values = true)]
    for_libtest: Vec<String>,
}

fn main() -> anyhow::Result<ExitCode> {
    if let Ok(job) = std::env::var(worker::JOB) {
        return worker::main(&serde_json::from_str(&job)?).map(|()| ExitCode::SUCCESS);
    }
    let args = Args::parse();
    if let Some(seed) = args.print {
        print!("{}", generator::program(seed));
        return Ok(ExitCode::SUCCESS);
    }
    let is_other_test = |word: &String| word.starts_with(char::is_alphabetic) && !"generated".contains(word);
    if args.for_libtest.iter().any(|word| is_other_test(word) || word == "--list" || word == "--ignored") {
        return Ok(ExitCode::SUCCESS);
    }
    Ok(if campaign::run(&args)? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
