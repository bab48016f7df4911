//! One program's race: build it with each contestant, then run them in turn, round after round.

mod agreement;
mod contestant;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use nestwise_toolchain::output_of;

pub use self::agreement::Agreement;
use self::agreement::Reference;
pub use self::contestant::{Contestant, Kind};

/// What is equal for all contestants.
pub struct Conditions {
    pub flags: Vec<OsString>,
    pub arguments: Vec<OsString>,
    pub run_options: Vec<OsString>,
    pub threads: usize,
    pub rounds: usize,
    pub last_bits_may_differ: bool,
}

pub struct Race {
    pub program: String,
    pub entries: Vec<(Kind, Result<Entry>)>,
}

/// One contestant's results on one program.
pub struct Entry {
    pub build_seconds: Option<f64>,
    /// With nothing cached or learned. It is not among the samples.
    pub first_run: Timing,
    pub samples: Vec<Timing>,
    /// The worst over all its runs.
    pub agreement: Agreement,
    command: Command,
}

#[derive(Clone, Copy, serde::Serialize)]
pub struct Timing {
    /// What the program reported, else the wall time.
    pub seconds: f64,
    pub wall_seconds: f64,
}

/// Fails only when the first contestant does, since then there is nothing to check the others against.
pub fn race(
    source: &Path,
    contestants: &[Contestant],
    conditions: &Conditions,
    progress: &ProgressBar,
) -> Result<Race> {
    let program = source.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    progress.set_message(program.clone());
    let folder = tempfile::tempdir()?;
    let mut reference = Reference::new(conditions.last_bits_may_differ);
    let mut entries = Vec::new();
    for contestant in contestants {
        let place = Place { source, folder: folder.path().join(contestant.kind.title()), conditions };
        match place.enter(contestant, &mut reference, entries.is_empty()) {
            Err(error) if entries.is_empty() => return Err(error.context(source.display().to_string())),
            entry => entries.push((contestant.kind, entry)),
        }
    }
    for round in 0..conditions.rounds {
        // Rotated, so that nobody always follows the same neighbour.
        for turn in 0..entries.len() {
            let index = (round + turn) % entries.len();
            let result = &mut entries[index].1;
            if let Ok(Err(error)) = result.as_mut().map(|entry| entry.sample(&reference)) {
                *result = Err(error);
            }
        }
        progress.inc(1);
    }
    Ok(Race { program, entries })
}

/// Where one contestant keeps its executable and its nestwise home.
struct Place<'a> {
    source: &'a Path,
    folder: PathBuf,
    conditions: &'a Conditions,
}

impl Place<'_> {
    fn enter(&self, contestant: &Contestant, reference: &mut Reference, leads: bool) -> Result<Entry> {
        let (mut command, build_seconds) = self.build(contestant)?;
        let (first_run, output) = time(&mut command)?;
        if leads {
            reference.learn(&output, &time(&mut command)?.1);
        }
        let agreement = reference.compare(&output);
        Ok(Entry { build_seconds, first_run, samples: Vec::new(), agreement, command })
    }

    fn build(&self, contestant: &Contestant) -> Result<(Command, Option<f64>)> {
        std::fs::create_dir(&self.folder)?;
        let Conditions { flags, arguments, run_options, .. } = self.conditions;
        let mut compiler = self.with_environment(contestant.command());
        if contestant.kind == Kind::Run {
            compiler.args(run_options).arg(self.source).args(flags).arg("--").args(arguments);
            return Ok((compiler, None));
        }
        let (executable, start) = (self.folder.join("program"), Instant::now());
        output_of(compiler.arg(self.source).args(flags).arg("-o").arg(&executable))?;
        let mut command = self.with_environment(Command::new(executable));
        command.args(arguments);
        Ok((command, Some(start.elapsed().as_secs_f64())))
    }

    fn with_environment(&self, mut command: Command) -> Command {
        command.env("NESTWISE_HOME", self.folder.join("home")).env_remove("NESTWISE_THREADS");
        command.env("OMP_NUM_THREADS", self.conditions.threads.to_string()).stdin(Stdio::null());
        command
    }
}

impl Entry {
    fn sample(&mut self, reference: &Reference) -> Result<()> {
        let (timing, output) = time(&mut self.command)?;
        self.samples.push(timing);
        self.agreement = self.agreement.max(reference.compare(&output));
        Ok(())
    }
}

/// Runs a program once. Its output is both of its streams, without the `seconds` lines.
fn time(command: &mut Command) -> Result<(Timing, String)> {
    let start = Instant::now();
    let done = command.output().context("cannot start the program")?;
    let wall_seconds = start.elapsed().as_secs_f64();
    let stderr = String::from_utf8_lossy(&done.stderr);
    let last_words = stderr.lines().last().unwrap_or_default();
    ensure!(done.status.success(), "the program ended with {} {last_words}", done.status);

    let mut output = String::from_utf8_lossy(&done.stdout).into_owned();
    let mut reported = None;
    for line in stderr.split_inclusive('\n') {
        match line.strip_prefix("seconds ").and_then(|number| number.trim().parse::<f64>().ok()) {
            Some(seconds) => *reported.get_or_insert(0.0) += seconds,
            None => output.push_str(line),
        }
    }
    Ok((Timing { seconds: reported.unwrap_or(wall_seconds), wall_seconds }, output))
}
