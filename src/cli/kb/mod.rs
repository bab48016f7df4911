//! `nestwise kb`: looking inside the knowledge base, exchanging it, and keeping it in order.

mod page;
mod report;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use nestwise_features::Features;
use nestwise_ir::Nest;
use nestwise_kb::{Archive, Store, Weights};
use nestwise_runtime::contain;
use nestwise_transforms::Analysis;

use super::train;
use report::Overview;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the categories of nests, built in and local
    Stats {
        /// Print JSON, with every area and point
        #[arg(long)]
        json: bool,
        /// Write one self-contained page with the category map and each area's points
        #[arg(long, value_name = "FILE", conflicts_with = "json")]
        html: Option<PathBuf>,
    },
    /// Show one category: its features, areas and best recipes
    Show {
        /// A category's id, or the name of one of its programs
        category: String,
    },
    /// Time many recipes on the corpus or on your programs, and store the outcomes
    Train(train::TrainArgs),
    /// Measure how well recipes are chosen for nests that were left out
    Evaluate(train::EvaluateArgs),
    /// Write the local instances to one file, without source text or paths
    Export {
        file: PathBuf,
        /// Add the built-in instances, for a file that NESTWISE_KB will pin
        #[arg(long)]
        built_in: bool,
        /// Add feature weights fitted to the instances by cross-validation
        #[arg(long)]
        fit_weights: bool,
    },
    /// Merge exported files into the local store
    Import {
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Remove outdated instances, and the least useful ones beyond a limit
    Prune {
        /// How many local instances may remain
        #[arg(long, value_name = "N", default_value_t = 100_000)]
        keep: usize,
    },
    /// Verify the local store, and repair it
    Check,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let store = Store::home()?;
    let message = match args.command {
        Command::Stats { html: Some(file), .. } => page::write(&Overview::of(&store), &file)?,
        Command::Stats { json: true, .. } => serde_json::to_string(&Overview::of(&store))?,
        Command::Stats { .. } => Overview::of(&store).table(),
        Command::Show { category } => Overview::of(&store).show(&category)?,
        Command::Train(args) => return train::train(args),
        Command::Evaluate(args) => return train::evaluate(args),
        Command::Export { file, built_in, fit_weights } => export(&store, &file, built_in, fit_weights)?,
        Command::Import { files } => {
            let added = store.import(&files)?;
            store.maintain().unwrap_or_else(|error| tracing::warn!("{error}"));
            format!("imported {added} new instances")
        }
        Command::Prune { keep } => {
            let pruned = store.prune(keep)?;
            format!("kept {} instances, removed {}", pruned.kept, pruned.removed)
        }
        Command::Check => check(&store)?,
    };
    writeln!(io::stdout(), "{message}")?;
    Ok(ExitCode::SUCCESS)
}

fn export(store: &Store, file: &Path, built_in: bool, fit_weights: bool) -> Result<String> {
    let mut archive = store.archive()?;
    if built_in {
        let shipped = Archive::built_in();
        archive = Archive::merge([&shipped, &archive]);
        archive.weights = shipped.weights;
    }
    let overwrites_other = file.metadata().is_ok_and(|old| old.len() > 0) && !Archive::is_at(file);
    ensure!(!overwrites_other, "{} exists and is not a knowledge file; it is left alone", file.display());
    if fit_weights {
        archive.weights = Some(Weights::fit(&archive.instances()));
    }
    if let Some(coefficients) = store.coefficients()? {
        archive.weights.get_or_insert_default().coefficients = coefficients;
    }
    archive.write(file)?;
    Ok(format!("exported {} instances to {}", archive.len(), file.display()))
}

fn check(store: &Store) -> Result<String> {
    let checked = store.check(features_of)?;
    let mut lines = Vec::new();
    if let Some(backup) = &checked.backup {
        let (bytes, backup) = (checked.unreadable_bytes, backup.display());
        lines.push(format!(
            "repaired the journal, dropping {bytes} unreadable bytes; the old one is {backup}"
        ));
    }
    if checked.recovered > 0 {
        lines.push(format!("restored {} instances from the index and the snapshot", checked.recovered));
    }
    if checked.snapshot_was_damaged {
        lines.push("replaced a damaged snapshot".into());
    }
    if checked.completed_nests > 0 {
        lines.push(format!("computed missing features of {} nests", checked.completed_nests));
    }
    lines.push(format!("{} instances in {} are sound", checked.instances, store.folder().display()));
    Ok(lines.join("\n"))
}

fn features_of(text: &str) -> Option<Features> {
    let compute = || {
        let nest: Nest = text.parse().ok().filter(|nest: &Nest| nest.verify().is_ok())?;
        Some(Features::of(&nest, &Analysis::new(&nest).ok()?.traits()))
    };
    contain(compute).ok()?
}
