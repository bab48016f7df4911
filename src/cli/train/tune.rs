//! `nestwise tune`, on C files or on an instrumented executable.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nestwise_kb::{NestKey, Store, Timed, Tuning};
use nestwise_training::observe::tune::Tuned;
use nestwise_training::{self as training, Program};
use nestwise_transforms::Recipe;

use super::{SearchArgs, report, split_arguments, table};
use crate::cli::output_file;

const SHOWN_RECIPES: usize = 5;

const EXAMPLES: &str = "\
Examples:
  nestwise tune --budget 2m --save app.nwkb -- ./app 2000    a build with NESTWISE_INSTRUMENT=1
  nestwise tune heat.c -lm -- 2000                           then `run` and `cc` use the best recipes
  nestwise tune --trials 0 --recipe 'vectorize(lane, 4)' heat.c    time one recipe";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct TuneArgs {
    /// How long to work, such as 90s or 2h
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = humantime::parse_duration)]
    budget: Duration,
    /// Write the result to a file, for a build with NESTWISE_KB
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Time this recipe first, also if it was timed before; may be repeated
    #[arg(long, value_name = "TEXT")]
    recipe: Vec<Recipe>,
    #[command(flatten)]
    search: SearchArgs,
    /// The program's files and compiler flags, unless it is built already
    #[arg(value_name = "FILE.c|FLAG", required_unless_present = "arguments", allow_hyphen_values = true)]
    words: Vec<OsString>,
    /// The program's arguments, or without files the command that runs it
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

pub fn tune(args: TuneArgs) -> Result<ExitCode> {
    args.save.as_deref().map(check_destination).transpose()?;
    let (words, arguments) = split_arguments(&args.words, &args.arguments);
    let options = args.search.within(args.budget);
    let Some((program, arguments)) = arguments.split_first().filter(|_| words.is_empty()) else {
        let searched =
            training::tune(Program::new(words, &arguments)?, &args.recipe, options, args.save.is_some())?;
        args.save.map(|file| searched.timed.write(&file)).transpose()?;
        return report(&searched, SHOWN_RECIPES);
    };

    let tuned = training::observe::tune::tune(Command::new(program).args(arguments), &args.recipe, options)?;
    if let Some(file) = &args.save {
        tuned.tuning.write(file)?;
        tuned.outdate_instrumented_files();
        Store::home().inspect(Store::revise)?;
    }
    tuned.searched.as_ref().map(|searched| report(searched, 1)).transpose()?;
    conclude(&tuned, args.save.as_deref())?;
    Ok(ExitCode::SUCCESS)
}

fn check_destination(file: &Path) -> Result<()> {
    let overwrites_other = file.metadata().is_ok_and(|old| old.len() > 0) && !Tuning::is_at(file);
    ensure!(!overwrites_other, "{} exists and is not from `tune --save`; it is left alone", file.display());
    output_file::check_writable(file).with_context(|| format!("cannot write {}", file.display()))
}

fn conclude(
    Tuned { searched, tuning, stopped_after, speed_up, .. }: &Tuned,
    saved: Option<&Path>,
) -> Result<()> {
    let mut out = io::stdout().lock();
    let searches = searched.iter().flat_map(|searched| &searched.campaign.searches);
    let mut verdicts = table::new(&["nest", ">in the program", "for the build"]);
    for nest in searches.map(|search| &search.nest) {
        let key = nest.site.nest.as_ref().map(|it| NestKey::new(it, &nest.site.file, &nest.site.function));
        if let Some(Timed { recipe, speed_up }) = key.ok().and_then(|key| tuning.usage(key)?.timed) {
            let recipe = recipe.map_or("the original".into(), String::from);
            verdicts.add_row([nest.to_string(), format!("{speed_up:.2}"), recipe]);
        }
    }
    if !verdicts.is_empty() {
        writeln!(out, "\n{}\n", verdicts.trim_fmt())?;
    }
    match searched {
        Some(_) => writeln!(
            out,
            "By these times, the whole run is {speed_up:.2} times as fast as with the originals."
        )?,
        None => writeln!(
            out,
            "No modelled nest ran for long enough to be timed; `nestwise profile` shows what did."
        )?,
    }
    if let Some(limit) = stopped_after {
        let limit = table::time(limit.as_secs_f64());
        writeln!(
            out,
            "The program was stopped after {limit}, so nests that it had not reached are not taken for cold."
        )?;
    }
    if let Some(file) = saved {
        let timed = tuning.warm.values().filter(|usage| usage.timed.is_some()).count();
        let (sized, cold) = (tuning.warm.len() - timed, tuning.cold.len());
        writeln!(
            out,
            "{} has {timed} timed nests, the sizes of {sized} more, and {cold} cold ones.",
            file.display()
        )?;
        let path = std::path::absolute(file)?;
        writeln!(out, "Build with NESTWISE_KB={}", shell_words::quote(&path.to_string_lossy()))?;
    }
    Ok(())
}
