//! Stations: copies of a program, each stopped at the entry of one nest, in which variants are timed.
//!
//! A program runs once, in a child of the trainer. At the largest entry of each nest it forks a station,
//! which connects to the trainer and waits there with the program's real data. For each request the
//! station forks again, so a candidate that crashes, hangs or writes astray costs only that process.
//! In an instrumented executable the station is C, and a mirror of its data takes the requests.
//! A station ends when the trainer closes its connection, however the trainer ends.

mod host;
mod launch;
mod memory;
mod mirror;
pub mod process;
mod protocol;
mod remote;
mod serve;

use anyhow::{Context, Result, bail};
use nestwise_ir::Guard;
use nestwise_runtime::Artifact;
use nestwise_runtime::Channel;

pub use self::host::main as host_main;
pub use self::launch::{Built, Stop};
pub use self::mirror::{COMMAND as MIRROR_COMMAND, main as mirror_main};
pub use self::protocol::{Caches, Job, LikeEntries, Outcome, Pace};
use self::protocol::{Reply, Request};
pub use self::remote::Remote;

/// The hidden command by which the trainer starts a program.
pub const HOST_COMMAND: &str = "train-host";

/// The original is timed this often, as long as that takes less than [`ORIGINAL_SECONDS`].
const ORIGINAL_RUNS: usize = 5;
const ORIGINAL_SECONDS: f64 = 0.12;

/// The trainer's end.
pub struct Station(Channel);

impl Station {
    /// The original's least time. It comes before any trial, as it also gives the expected result.
    pub fn time_original(&self, guard: Guard, limit: f64) -> Result<f64> {
        if let (Some(Reply::Unusable(why)), _) = self.ask_one(&Request::Prepare(guard))? {
            bail!(why);
        }
        self.time_prepared_original(limit, Caches::Warm)
    }

    pub fn time_prepared_original(&self, limit: f64, caches: Caches) -> Result<f64> {
        let mut times = Vec::new();
        while times.len() < ORIGINAL_RUNS && times.iter().sum::<f64>() < ORIGINAL_SECONDS {
            match self.ask_one(&Request::Original { limit, caches })? {
                (Some(Reply::Original(seconds)), _) => times.push(seconds),
                (_, Some(libc::SIGALRM)) => bail!("its original runs for longer than the budget allows"),
                _ => bail!("its original does not run to its end in a copy of the program"),
            }
        }
        Ok(times.into_iter().fold(f64::INFINITY, f64::min))
    }

    /// Checks and times each code. It fails only if the station itself is gone.
    pub fn time(&self, codes: &[(Guard, Artifact)], mut pace: Pace) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        while outcomes.len() < codes.len() {
            let (done, codes) = (outcomes.len(), codes[outcomes.len()..].to_vec());
            let (replies, signal) = self.ask(&Request::Trials(codes, pace))?;
            for reply in replies {
                let Reply::Trial(outcome) = reply else { bail!("unexpected reply {reply:?}") };
                pace.note(&outcome);
                outcomes.push(outcome);
            }
            match signal {
                Some(libc::SIGALRM) => outcomes.push(Outcome::Stopped(pace.limit())),
                Some(signal) => outcomes.push(Outcome::Faulty(format!("it crashed with signal {signal}"))),
                None if outcomes.len() == done => bail!("its copy of the program cannot run trials"),
                None => {}
            }
        }
        outcomes.truncate(codes.len());
        Ok(outcomes)
    }

    fn ask_one(&self, request: &Request) -> Result<(Option<Reply>, Option<i32>)> {
        self.ask(request).map(|(mut replies, signal)| (replies.pop(), signal))
    }

    fn ask(&self, request: &Request) -> Result<(Vec<Reply>, Option<i32>)> {
        const GONE: &str = "its copy of the program has ended";
        self.0.send(request).context(GONE)?;
        let mut replies = Vec::new();
        loop {
            match self.0.receive().context(GONE)? {
                Reply::Ended(signal) => return Ok((replies, signal)),
                reply => replies.push(reply),
            }
        }
    }
}
