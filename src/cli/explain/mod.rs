//! `nestwise explain`: what becomes of each nest, and why.

mod commands;
mod emit;
mod finding;
mod quote;
mod ranking;

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail, ensure};
use nestwise_frontend::Site;
use nestwise_runtime::contain;
use nestwise_toolchain::Planner;
use nestwise_toolchain::manifest::Status;
use nestwise_toolchain::{CommandLine, Compiler, Role, output_of};
use nestwise_transforms::Recipe;
use serde::Serialize;

use commands::Compile;
use emit::Form;
use finding::Finding;
pub use quote::printable;
use ranking::Profile;

const RUN_FLAGS: [&str; 3] = ["-O3", "-march=native", "-ffp-contract=off"];

const DETAILS: &str = "\
With an -O flag, explain shows what `nestwise cc` does under the same flags.
Without one, it shows where `nestwise run` starts from when a nest turns out to be long.

Examples:
  nestwise explain heat.c
  nestwise explain build/compile_commands.json --profile loops.json
  nestwise explain --require step heat.c -O2 -fopenmp -Iinclude
  nestwise explain --function step --recipe 'tile(32, 32, 0, 0); parallelize' --emit mapping heat.c";

#[derive(clap::Args)]
#[command(after_help = DETAILS)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also show each nest in this form
    #[arg(long, value_name = "FORM")]
    emit: Option<Form>,
    /// Show only the nests of this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Fail unless a nest of this function is optimized
    #[arg(long, value_name = "FUNCTION")]
    require: Vec<String>,
    /// Try this recipe instead of asking the knowledge base
    #[arg(long, value_name = "TEXT")]
    recipe: Option<Recipe>,
    /// Order the nests by this file from `nestwise profile --json`
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// C files or a compile_commands.json, then compiler flags
    #[arg(value_name = "FILE.c|FLAG", required = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

#[derive(Serialize)]
struct Explanation {
    version: u32,
    /// The command whose decisions these are: `cc` or `run`.
    mode: &'static str,
    nests: Vec<Finding>,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let profile = args.profile.as_deref().map(Profile::read).transpose()?;
    let is_database = Path::new(&args.words[0]).extension().is_some_and(|ending| ending == "json");
    let ahead_of_time =
        is_database || CommandLine::parse(&args.words).flags().iter().any(|flag| flag.starts_with("-O"));
    let mut nests = if is_database {
        examine_project(&args)?
    } else {
        let first_flags = RUN_FLAGS.iter().filter(|_| !ahead_of_time).map(OsString::from);
        let line = CommandLine::parse(first_flags.chain(args.words.iter().cloned()));
        let planner = if ahead_of_time { Planner::ahead_of_time } else { Planner::just_in_time };
        examine(&args, &Compiler::from_environment()?, &line, planner)?
    };
    profile.inspect(|profile| profile.rank(&mut nests));
    let explanation = Explanation { version: 1, mode: if ahead_of_time { "cc" } else { "run" }, nests };

    let shown = |finding: &&Finding| args.function.as_ref().is_none_or(|name| *name == finding.function);
    if let Some(name) = &args.function {
        ensure!(explanation.nests.iter().any(|finding| shown(&finding)), "no function `{name}` has a loop");
    }
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&explanation)?)?;
    } else {
        writeln!(out, "{}", explanation.summary())?;
        explanation.nests.iter().try_for_each(|finding| write!(out, "\n{finding}"))?;
    }

    let optimized = |finding: &&Finding| finding.status == Status::Optimized;
    if args.recipe.is_some() {
        ensure!(explanation.nests.iter().any(|finding| optimized(&finding)), "the recipe applies to no nest");
    }
    for name in &args.require {
        let own: Vec<&Finding> =
            explanation.nests.iter().filter(|finding| finding.function == *name).collect();
        match own.first() {
            None => bail!("`{name}` is required, but no function of that name has a loop"),
            Some(Finding { file, line, reason, .. }) if !own.iter().any(optimized) => {
                bail!("`{name}` is not optimized: {file}:{line}: {}", reason.as_deref().unwrap_or_default())
            }
            Some(_) => {}
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A file that cannot be read, such as one that the build has yet to make, is left out with a warning.
fn examine_project(args: &Args) -> Result<Vec<Finding>> {
    let here = std::env::current_dir()?;
    let compiles = commands::read(args.words[0].as_ref(), &args.words[1..])?;
    ensure!(!compiles.is_empty(), "{} has no command for a C file", args.words[0].display());
    let (mut findings, mut seen, mut failures) = (Vec::new(), HashSet::new(), Vec::new());
    for Compile { folder, compiler, line } in &compiles {
        std::env::set_current_dir(folder)?;
        let mut own = examine(args, compiler, line, Planner::ahead_of_time).unwrap_or_else(|error| {
            failures.push(error.context(format!("{} is left out", line.sources()[0].display())));
            Vec::new()
        });
        for finding in &mut own {
            let path = folder.join(&finding.file);
            let path = path.canonicalize().unwrap_or(path);
            finding.file = path.strip_prefix(&here).unwrap_or(&path).display().to_string();
        }
        // A header, or a file that is compiled twice, stands once.
        let place = |finding: &Finding| (finding.file.clone(), finding.line, finding.function.clone());
        own.retain(|finding| !seen.contains(&place(finding)));
        seen.extend(own.iter().map(place));
        findings.extend(own);
    }
    std::env::set_current_dir(here)?;
    failures.iter().for_each(|failure| tracing::warn!("{failure:#}"));
    ensure!(failures.len() < compiles.len(), "none of the files can be read");
    Ok(findings)
}

fn examine(
    args: &Args,
    compiler: &Compiler,
    line: &CommandLine,
    planner: fn(&nestwise_toolchain::Dialect, &CommandLine) -> Result<Planner>,
) -> Result<Vec<Finding>> {
    let sources = line.sources();
    match line.words(&[Role::OtherInput]).next() {
        _ if !sources.is_empty() => {}
        Some(other) => bail!("{} does not end in .c; put `-x c` before it to read it as C", other.display()),
        None => bail!("name a C file to explain"),
    }
    let mut findings = Vec::new();
    for source in sources {
        let preprocessed = compiler.preprocess(line, source)?;
        // The front end passes over what it cannot read, so errors in the C are the host compiler's to find.
        let mut check = compiler.silent_command();
        check.args(line.words(&Role::FOR_SOURCE)).args(["-w", "-fsyntax-only", "-x", "c"]);
        output_of(check.arg(source))?;

        let dialect = &preprocessed.dialect;
        let mut planner = planner(dialect, line)?;
        planner.forced = args.recipe.clone();
        let is_wanted = |Site { function, .. }: &Site| {
            args.function.as_ref().is_none_or(|name| name == function) || args.require.contains(function)
        };
        let (unit, decisions) = contain(|| planner.decide_file(&preprocessed.text, dialect, is_wanted))
            .map_err(|panic| anyhow!("internal error in reading {}: {panic}", source.display()))??;
        for (site, decision) in unit.sites().iter().zip(&decisions).filter(|(site, _)| is_wanted(site)) {
            findings.push(Finding::new(site, decision.as_ref(), &planner, args.emit)?);
        }
    }
    Ok(findings)
}

impl Explanation {
    fn summary(&self) -> String {
        if self.nests.is_empty() {
            return "No loops.".into();
        }
        let count = |status| self.nests.iter().filter(|finding| finding.status == status).count();
        let [optimized, kept, declined] = [Status::Optimized, Status::Kept, Status::Declined].map(count);
        format!("{optimized} optimized, {kept} kept and {declined} declined under `nestwise {}`.", self.mode)
    }
}
