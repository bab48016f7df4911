//! `nestwise profile`: where a program's time goes, and what nestwise did there.

mod advice;
mod view;

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use nestwise_toolchain::exit_code;
use nestwise_training::observe::profile::{LoopProfile, profile};
use serde::Serialize;

use self::view::View;
use super::output_file;

const EXAMPLES: &str = "\
The program keeps its input, output and exit status. The table goes to standard error.

Examples:
  NESTWISE_INSTRUMENT=1 make CC=nestwise-cc
  nestwise profile --html loops.html -- ./app 2000
  nestwise profile --json loops.json -- ctest --test-dir build";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Write every loop's figures to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a page with the source beside the figures
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// What runs the instrumented program
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    /// To which the files' names are relative.
    folder: String,
    seconds: f64,
    speed_up: f64,
    advice: &'a [String],
    loops: &'a [LoopProfile],
}

pub fn main(Args { json, html, command }: Args) -> Result<ExitCode> {
    json.as_deref().map(|file| output_file::check_report("--json", file)).transpose()?;
    html.as_deref().map(|file| output_file::check_report("--html", file)).transpose()?;
    let profile = profile(Command::new(&command[0]).args(&command[1..]))?;
    let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
    let view = View::new(&profile, shell_words::join(words));

    let write = |file: &Path, text: String| {
        fs::write(file, text + "\n").with_context(|| format!("cannot write {}", file.display()))
    };
    _ = write!(io::stderr(), "{view}");
    if let Some(file) = json {
        let document = Document {
            version: 1,
            folder: std::env::current_dir()?.display().to_string(),
            seconds: profile.seconds,
            speed_up: advice::whole_speed_up(&profile.loops),
            advice: &view.advice,
            loops: &profile.loops,
        };
        write(&file, serde_json::to_string_pretty(&document)?)?;
    }
    if let Some(file) = html {
        // The name's ending turns escaping on.
        write(
            &file,
            minijinja::Environment::new().render_named_str("page.html", include_str!("page.html"), &view)?,
        )?;
    }
    Ok(exit_code(profile.status))
}
