//! A station at work: it answers each request from a process of its own.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use nestwise_ir::{Guard, Nest};
use nestwise_runtime::Channel;
use nestwise_runtime::{Artifact, pool};

use super::host::Tally;
use super::memory::Memory;
use super::process::{self, Side};
use super::protocol::{Caches, Outcome, Pace, Reply, Request};

pub(super) struct Server<'a> {
    pub channel: Channel,
    pub nest: &'a Nest,
    pub frame: &'a [u64],
    pub threads: usize,
    pub tally: &'a Tally,
    /// One that has been received already.
    pub first_request: Option<Request>,
}

/// The original is part of the program, so a process times it by returning there, and ends when it is left.
pub(super) struct OriginalRun {
    channel: Channel,
    memory: Arc<Memory>,
    pub caches: Caches,
}

impl Server<'_> {
    /// Returns `Ok` in each child that is to run the original, and an error once the trainer has gone.
    ///
    /// # Safety
    /// The original nest could run on the frame, and this process has one thread.
    pub unsafe fn serve(mut self) -> Result<OriginalRun> {
        let mut prepared = None;
        loop {
            let mut signal = None;
            match self.first_request.take().map_or_else(|| self.channel.receive(), Ok)? {
                Request::Tally => {
                    let like_entries = self.tally.entries_like_the_station();
                    self.channel.send(&Reply::Tally { total: self.tally.total_seconds(), like_entries })?;
                }
                // SAFETY: the caller's promise.
                Request::Prepare(guard) => match unsafe { Memory::new(self.nest, &guard, self.frame) } {
                    Ok(memory) => prepared = Some(Arc::new(memory)),
                    Err(why) => self.channel.send(&Reply::Unusable(why.to_string()))?,
                },
                request => {
                    let memory = prepared.clone().context("the station is not prepared")?;
                    match (process::fork_and_wait()?, request) {
                        (Side::Parent(ending), _) => signal = ending,
                        (Side::Child, Request::Original { limit, caches }) => {
                            memory.warm_up();
                            memory.restore(caches);
                            process::set_alarm(limit);
                            return Ok(OriginalRun { channel: self.channel, memory, caches });
                        }
                        (Side::Child, Request::Trials(codes, pace)) => {
                            self.run_trials(&memory, &codes, pace)?;
                            process::quit();
                        }
                        (Side::Child, _) => process::quit(),
                    }
                }
            }
            self.channel.send(&Reply::Ended(signal))?;
        }
    }

    fn run_trials(&self, memory: &Memory, codes: &[(Guard, Artifact)], mut pace: Pace) -> Result<()> {
        pool::warm_up(self.threads, 0);
        memory.warm_up();
        for (guard, artifact) in codes {
            let outcome = self.trial(memory, guard, artifact, pace);
            self.channel.send(&Reply::Trial(outcome.clone()))?;
            pace.note(&outcome);
            // It may have damaged the inputs too, so the next one gets a new process.
            if let Outcome::Faulty(_) = outcome {
                break;
            }
        }
        Ok(())
    }

    /// The least of the code's times, with its guard's. Its first run is checked.
    fn trial(&self, memory: &Memory, guard: &Guard, artifact: &Artifact, pace: Pace) -> Outcome {
        let code = match artifact.load("trial") {
            Ok(code) => code,
            Err(error) => return Outcome::Faulty(error.to_string()),
        };
        let (mut least, mut spent) = (f64::INFINITY, 0.0);
        for runs in 1.. {
            memory.restore(pace.caches);
            process::set_alarm(pace.limit());
            let began = Instant::now();
            // SAFETY: `serve` was promised a real frame, its memory is as it was at the entry, and the code is loaded.
            let ran = unsafe {
                guard.passes(self.nest, self.frame) && pool::run(code.entry(), self.frame, self.threads)
            };
            let seconds = began.elapsed().as_secs_f64();
            process::set_alarm(0.0);
            if !ran {
                return Outcome::NotRun;
            }
            if let Some(difference) = (runs == 1).then(|| memory.difference()).flatten() {
                return Outcome::Faulty(difference);
            }
            (least, spent) = (least.min(seconds), spent + seconds);
            if !pace.allows_another_run(runs, spent, least) {
                break;
            }
        }
        Outcome::Seconds(least)
    }
}

impl OriginalRun {
    pub fn finish(&self, seconds: f64) -> ! {
        process::set_alarm(0.0);
        self.memory.expect();
        let _ = self.channel.send(&Reply::Original(seconds));
        process::quit()
    }
}
