//! Compares the back ends on the same recipes, on one thread: the time to compile, and the speed of the code.
//!
//! `cargo bench --bench back_ends -- [--recipe TEXT] [--avx2] [--dump FOLDER] [FILE.c...]`, by default over the corpus.

#![allow(unsafe_code)]

mod measure;

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::Result;
use clap::Parser;
use measure::Row;
use nestwise_transforms::Recipe;

#[derive(Parser, Clone)]
struct Args {
    /// Programs whose hot nests are in a function `kernel` [default: the corpus]
    files: Vec<PathBuf>,
    /// For every nest [default: what the built-in knowledge chooses]
    #[arg(long)]
    recipe: Option<Recipe>,
    /// Leave AVX-512 unused
    #[arg(long)]
    avx2: bool,
    /// Write each nest's loop IR, machine code and C here
    #[arg(long)]
    dump: Option<PathBuf>,
    /// Measure the last file in this process, and write the rows here
    #[arg(long, hide = true)]
    rows: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// In the order of [`Row`]'s arrays.
const COLUMNS: [&str; 4] = ["c", "linear scan", "colouring", "cranelift"];

fn main() -> Result<()> {
    let mut args = Args::parse();
    if let (Some(rows), Some(file)) = (&args.rows, args.files.last()) {
        return Ok(std::fs::write(rows, serde_json::to_vec(&measure::program(file, &args)?)?)?);
    }
    if args.files.is_empty() {
        let corpus = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/kernels"))?;
        args.files = corpus.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        args.files.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
        args.files.sort();
    }
    println!(
        "{:30} {:>9} | time over c's: {} | ms to compile: {}",
        "nest",
        "c, ms",
        COLUMNS[1..].join(", "),
        COLUMNS.join(", ")
    );
    let (mut all, scratch) = (Vec::new(), tempfile::NamedTempFile::new()?);
    for file in &args.files {
        let mut child = Command::new(std::env::current_exe()?);
        child.args(std::env::args_os().skip(1)).arg("--rows").arg(scratch.path()).arg(file);
        let output = child.stdout(Stdio::null()).output()?;
        if !output.status.success() {
            println!(
                "{}: {}: {}",
                file.display(),
                output.status,
                String::from_utf8_lossy(&output.stderr).trim()
            );
            continue;
        }
        for row in serde_json::from_slice::<Vec<Row>>(&std::fs::read(&scratch)?)? {
            let ratios: String =
                row.run[1..].iter().map(|seconds| format!(" {:5.2}", seconds / row.run[0])).collect();
            let compiles: String =
                row.compile.iter().map(|seconds| format!(" {:7.2}", seconds * 1e3)).collect();
            println!("{:30} {:9.3} |{ratios} |{compiles} | {}", row.name, row.run[0] * 1e3, row.recipe);
            all.push(row);
        }
    }
    anyhow::ensure!(!all.is_empty(), "no nest was measured");
    summarize(&all);
    Ok(())
}

fn summarize(rows: &[Row]) {
    println!("\n{} nests", rows.len());
    for (column, name) in COLUMNS.iter().enumerate() {
        let ratios: Vec<f64> = rows.iter().map(|row| row.run[column] / row.run[0]).collect();
        println!(
            "{name:12} time over c's: geometric mean {:.3}, worst {:.2}, above 1.2 in {}; compile: median {:.2} ms, {:.0} times less than c",
            geometric_mean(&ratios),
            ratios.iter().copied().fold(0.0, f64::max),
            ratios.iter().filter(|&&ratio| ratio > 1.2).count(),
            median(rows.iter().map(|row| row.compile[column] * 1e3)),
            median(rows.iter().map(|row| row.compile[0] / row.compile[column])),
        );
    }
    let gains: Vec<f64> = rows.iter().filter(|row| row.spills).map(|row| row.run[1] / row.run[2]).collect();
    if !gains.is_empty() {
        let gain = geometric_mean(&gains);
        println!(
            "where linear scan uses the stack in an inner loop ({}), colouring is {gain:.3} times as fast",
            gains.len()
        );
    }
}

fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
