//! Timing whole runs of `nestwise run` under a profile, in a home of their own.

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use nestwise_runtime::cache::Shelf;
use nestwise_runtime::profile::Profile;
use tempfile::TempDir;

use crate::programs::Program;
use crate::progress::Progress;
use crate::station::process::outwaiting_orphans;
use crate::statistics::{deviation, geometric_mean, mean};

/// The steady state is the quickest of so many runs after the first.
const LATER_RUNS: usize = 3;
const LEAST_ROUNDS: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// A program's first run, with its nests' compile time
    StartUp,
    /// Its later runs
    SteadyState,
}

pub struct Runner {
    home: TempDir,
}

/// The geometric mean of one profile's times over another's, with its 95% interval.
pub struct Verdict {
    pub ratio: f64,
    pub low: f64,
    pub high: f64,
}

impl Goal {
    pub const ALL: [Goal; 2] = [Goal::StartUp, Goal::SteadyState];

    pub fn name(self) -> &'static str {
        ["start-up", "steady-state"][self as usize]
    }
}

impl Runner {
    /// Has the host compiler build the programs now, as its time is the same under every profile.
    pub fn new(programs: &[Program]) -> Result<Runner> {
        let (runner, progress) =
            (Runner { home: tempfile::tempdir()? }, Progress::steps("building", programs.len()));
        for program in programs {
            progress.step(runner.run(program, &["--strategy", "original"]))?;
        }
        Ok(runner)
    }

    pub fn cost(&self, profile: &Profile, programs: &[Program], goal: Goal) -> Result<f64> {
        let times = programs.iter().map(|program| Ok(self.times(profile, program, goal)?[goal as usize]));
        Ok(geometric_mean(times.collect::<Result<Vec<f64>>>()?))
    }

    /// For each goal. The two take turns, and take turns at going first.
    pub fn compare(
        &self,
        new: &Profile,
        old: &Profile,
        programs: &[Program],
        deadline: Instant,
    ) -> Result<[Verdict; 2]> {
        let (progress, began) = (Progress::shares("checking"), Instant::now());
        let mut logarithms = [Vec::new(), Vec::new()];
        for rounds in 1.. {
            for program in programs {
                let mut times = [[0.0; 2]; 2];
                for turn in [rounds % 2, 1 - rounds % 2] {
                    times[turn] = self.times([new, old][turn], program, Goal::SteadyState)?;
                }
                (0..2).for_each(|goal| logarithms[goal].push((times[0][goal] / times[1][goal]).ln()));
                let share = began.elapsed().div_duration_f64(deadline.saturating_duration_since(began));
                progress.show(share, format!("round {rounds}"));
            }
            if rounds >= LEAST_ROUNDS && Instant::now() + began.elapsed() / rounds as u32 > deadline {
                break;
            }
        }
        Ok(logarithms.map(|logarithms| Verdict::of(&logarithms)))
    }

    /// The times for each goal up to `last`, starting with nothing known of the program's nests.
    fn times(&self, profile: &Profile, program: &Program, last: Goal) -> Result<[f64; 2]> {
        profile.save(&self.home.path().join("profile.json"))?;
        let shelves =
            [Shelf::Analyses, Shelf::Code, Shelf::Histories].map(|shelf| format!("cache/{}", shelf.name()));
        for folder in shelves.iter().map(String::as_str).chain(["kb"]).map(|name| self.home.path().join(name))
        {
            if folder.exists() {
                std::fs::remove_dir_all(folder)?;
            }
        }
        let mut times = [self.run(program, &[])?, f64::INFINITY];
        for _ in 0..if last == Goal::SteadyState { LATER_RUNS } else { 0 } {
            times[1] = times[1].min(self.run(program, &[])?);
        }
        Ok(times)
    }

    /// A run's compiles may outlast it. They are not its time, and must not disturb the next run's.
    fn run(&self, program: &Program, options: &[&str]) -> Result<f64> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(["run", "--search", "off"])
            .args(options)
            .args(&program.words)
            .arg("--")
            .args(&program.arguments);
        command
            .env("NESTWISE_HOME", self.home.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let began = Instant::now();
        let (status, seconds) = outwaiting_orphans(|| (command.status(), began.elapsed().as_secs_f64()));
        let status = status?;
        ensure!(status.success(), "{} ended with {status} under `nestwise run`", program.name);
        Ok(seconds)
    }
}

impl Verdict {
    fn of(logarithms: &[f64]) -> Verdict {
        /// Student's t at 97.5% for 1 to 9 degrees of freedom. The last is a safe bound for more.
        const T: [f64; 9] = [12.71, 4.3, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26];
        let (centre, count) = (mean(logarithms.iter().copied()), logarithms.len());
        let reach = T[count.clamp(2, T.len() + 1) - 2] * deviation(logarithms) / (count as f64).sqrt();
        Verdict { ratio: centre.exp(), low: (centre - reach).exp(), high: (centre + reach).exp() }
    }
}
