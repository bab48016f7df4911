//! `nestwise cache`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use comfy_table::{Table, presets};
use indicatif::BinaryBytes;
use nestwise_runtime::cache::Cache;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show where the cache is and what it holds
    Stats {
        #[arg(long)]
        json: bool,
    },
    /// Empty the cache; the knowledge base stays
    Clear,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let cache = Cache::from_environment();
    let folder =
        cache.folder().context("there is no cache: its folder cannot be made, or others can write to it")?;
    let shelves = cache.usage();
    let entries: usize = shelves.iter().map(|shelf| shelf.entries).sum();
    let bytes: u64 = shelves.iter().map(|shelf| shelf.bytes).sum();
    let text = match args.command {
        Command::Stats { json: true } => serde_json::to_string_pretty(&serde_json::json!({
            "folder": folder.to_string_lossy(),
            "entries": entries,
            "bytes": bytes,
            "limit_bytes": cache.limit_bytes(),
            "shelves": shelves,
        }))?,
        Command::Stats { json: false } => {
            let mut table = Table::new();
            table.load_preset(presets::NOTHING).set_header(["", "entries", "size"]);
            for usage in &shelves {
                table.add_row([
                    usage.shelf.name().into(),
                    usage.entries.to_string(),
                    BinaryBytes(usage.bytes).to_string(),
                ]);
            }
            format!(
                "{}: {} of {}\n{table}",
                folder.display(),
                BinaryBytes(bytes),
                BinaryBytes(cache.limit_bytes())
            )
        }
        Command::Clear => {
            cache.clear().with_context(|| format!("cannot clear {}", folder.display()))?;
            format!("removed {entries} entries, {}", BinaryBytes(bytes))
        }
    };
    writeln!(io::stdout(), "{text}")?;
    Ok(ExitCode::SUCCESS)
}
