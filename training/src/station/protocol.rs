//! What the trainer and the processes of a program say to each other. Both ends are this binary.

use std::ffi::OsString;
use std::path::PathBuf;

use nestwise_ir::Guard;
use nestwise_runtime::Artifact;
use serde::{Deserialize, Serialize};

/// Runs shorter than this are repeated whatever their rank, as they cost nothing and are the noisiest.
const CHEAP_SECONDS: f64 = 0.002;
/// A contender's repeats stop after this long.
const CONTENDER_SECONDS: f64 = 0.5;

/// A program to build and run. It answers with its `Description`, and runs when it gets a [`Start`].
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub compiler_words: Vec<OsString>,
    /// They begin with the program's name.
    pub arguments: Vec<OsString>,
    pub threads: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Start {
    /// Where stations connect.
    pub socket: PathBuf,
    pub sites: Vec<usize>,
}

/// A station's first message.
#[derive(Serialize, Deserialize)]
pub struct Arrival {
    pub site: usize,
    pub frame: Vec<u64>,
}

/// Each is answered by any number of replies and then [`Reply::Ended`].
#[derive(Serialize, Deserialize)]
pub enum Request {
    Tally,
    /// Notes the memory that this guard describes. It comes before the requests below.
    Prepare(Guard),
    /// Times the original and keeps its result.
    Original {
        limit: f64,
        caches: Caches,
    },
    /// One [`Reply::Trial`] each, unless the process ends early.
    Trials(Vec<(Guard, Artifact)>, Pace),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// Of the program's own run: the seconds of all the site's entries.
    Tally {
        total: f64,
        like_entries: Option<LikeEntries>,
    },
    Unusable(String),
    Original(f64),
    Trial(Outcome),
    /// With the signal that ended the work, if one did.
    Ended(Option<i32>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Seconds(f64),
    /// It was still running after this many seconds.
    Stopped(f64),
    /// Its guard fails on this data, or it found no scratch memory.
    NotRun,
    /// It crashed or gave another result: a fault of nestwise.
    Faulty(String),
}

/// How long, and how often, a variant may run.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pace {
    pub original: f64,
    /// The time to beat. Without one, every variant runs equally often.
    pub best: Option<f64>,
    pub caches: Caches,
}

/// Where a run finds the nest's data.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Caches {
    /// As its last run left them.
    Warm,
    /// All in memory.
    Cold,
}

/// The seconds of the entries in the program's own run that had the station's work.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LikeEntries {
    pub least: f64,
    pub mean: f64,
}

impl LikeEntries {
    /// From nanoseconds.
    pub fn new(least: u64, total: u64, entries: u64) -> Option<LikeEntries> {
        let [least, mean] = [least, total.checked_div(entries)?].map(|time| time as f64 * 1e-9);
        (least > 0.0).then_some(LikeEntries { least, mean })
    }
}

impl Pace {
    /// Stopping a variant costs a new process, so a short one is left to finish.
    pub fn limit(self) -> f64 {
        (2.0 * self.original).min(self.best.map_or(f64::INFINITY, |best| 4.0 * best)) + 0.05
    }

    pub fn note(&mut self, outcome: &Outcome) {
        if let (Some(best), Outcome::Seconds(seconds)) = (&mut self.best, outcome) {
            *best = best.min(*seconds);
        }
    }

    /// A first run also pays for waking threads and for fresh scratch memory, so it is judged mildly.
    pub fn allows_another_run(self, runs: usize, spent: f64, least: f64) -> bool {
        let contends = match (runs, self.best) {
            (_, None) => runs < 4,
            (1, Some(best)) => least < 2.5 * best,
            (2, Some(best)) => least < 1.4 * best,
            (_, Some(best)) => least < 1.15 * best && runs < 5,
        };
        contends && spent < CONTENDER_SECONDS || spent < CHEAP_SECONDS && runs < 40
    }
}
