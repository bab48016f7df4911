//! The process in which a program is built and runs, leaving stations behind.
#![allow(unsafe_code)]

use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};
use std::time::Instant;

use anyhow::{Context, Result};
use nestwise_ir::Nest;
use nestwise_runtime::Channel;
use nestwise_runtime::cache::Cache;
use nestwise_runtime::{Hooks, contain};
use nestwise_toolchain::program::Program;
use nestwise_toolchain::{CommandLine, Compiler};

use super::process;
use super::protocol::{Arrival, Job, LikeEntries, Start};
use super::serve::{OriginalRun, Server};

/// Entries with fewer statement instances are too short to time.
const LEAST_WORK: i64 = 2048;
/// An entry with this many times the work of a site's station gets a new one.
const GROWTH: f64 = 1.5;

/// Set in a station's child that is timing the original.
static ORIGINAL_RUN: OnceLock<OriginalRun> = OnceLock::new();

/// What the program's own run measures of one site, in memory that its station shares. It starts as zeros.
#[derive(Default)]
pub(super) struct Tally {
    nanoseconds: AtomicU64,
    station_work: AtomicU64,
    /// Of the entries with the station's work.
    least_nanoseconds: AtomicU64,
    like_nanoseconds: AtomicU64,
    like_entries: AtomicU64,
}

struct Watch {
    site: usize,
    nest: Nest,
    socket: PathBuf,
    threads: usize,
    tally: &'static Tally,
}

pub fn main() -> Result<ExitCode> {
    let channel = Channel(process::take_standard_output()?);
    let job: Job = channel.receive().context("this command is for nestwise's own use")?;
    let line = CommandLine::parse(job.compiler_words);
    let program = Program::build(&Compiler::from_environment()?, &line, &Cache::none())?;
    channel.send(&program.description)?;
    let Ok(Start { socket, sites }) = channel.receive() else { return Ok(ExitCode::SUCCESS) };
    drop(channel);

    let nests: Vec<Option<Nest>> = program.sites().map(|site| site.nest.clone().ok()).collect();
    let mut program = program.load()?;
    for (site, nest) in nests.into_iter().enumerate() {
        let Some(nest) = nest else { continue };
        program.least_work(site).store(if sites.contains(&site) { LEAST_WORK } else { i64::MAX }, Relaxed);
        // SAFETY: the memory is aligned, zeroed and never freed, and a tally is only atomics.
        let tally = unsafe { &*process::shared_memory(size_of::<Tally>())?.cast() };
        let watch = Watch { site, nest, socket: socket.clone(), threads: job.threads, tally };
        program.hook(site, Box::leak(Box::new(watch)));
    }
    program.run(&job.arguments)
}

impl Hooks for Watch {
    unsafe fn enter(&self, frame: &[u64], state: &mut [u64; 3]) -> bool {
        let work =
            if ORIGINAL_RUN.get().is_some() { 0.0 } else { contain(|| self.nest.work(frame)).unwrap_or(0.0) };
        let grown = |known: u64| (work > GROWTH * known as f64).then_some(work as u64);
        if self.tally.station_work.fetch_update(Relaxed, Relaxed, grown).is_ok() {
            self.tally.least_nanoseconds.store(u64::MAX, Relaxed);
            self.tally.like_nanoseconds.store(0, Relaxed);
            self.tally.like_entries.store(0, Relaxed);
            // SAFETY: our caller vouches for the frame.
            process::keeping_errno(|| unsafe { self.leave_station(frame) });
        }
        *state = [now(), work as u64, 0];
        false
    }

    fn leave(&self, &mut [began, work, _]: &mut [u64; 3]) {
        let nanoseconds = (now() - began).max(1);
        if let Some(run) = ORIGINAL_RUN.get().filter(|_| work > 0) {
            run.finish(nanoseconds as f64 * 1e-9);
        }
        self.tally.nanoseconds.fetch_add(nanoseconds, Relaxed);
        if work == self.tally.station_work.load(Relaxed) {
            self.tally.least_nanoseconds.fetch_min(nanoseconds, Relaxed);
            self.tally.like_nanoseconds.fetch_add(nanoseconds, Relaxed);
            self.tally.like_entries.fetch_add(1, Relaxed);
        }
    }
}

impl Watch {
    /// Returns in the program, and again in each child of the station that is to time the original.
    ///
    /// # Safety
    /// As for [`Hooks::enter`].
    unsafe fn leave_station(&self, frame: &[u64]) {
        // Connecting before the fork means that the trainer knows every station once the program has ended.
        let Ok(channel) = UnixStream::connect(&self.socket).map(Channel) else { return };
        if channel.send(&Arrival { site: self.site, frame: frame.to_vec() }).is_err()
            || !process::fork_detached(&channel.0)
        {
            return;
        }
        let server = Server {
            channel,
            nest: &self.nest,
            frame,
            threads: self.threads,
            tally: self.tally,
            first_request: None,
        };
        // SAFETY: this process is a copy, and its frame is as good as the program's.
        match contain(|| unsafe { server.serve() }) {
            Ok(Ok(run)) => drop(ORIGINAL_RUN.set(run)),
            _ => process::quit(),
        }
    }
}

impl Tally {
    pub fn total_seconds(&self) -> f64 {
        self.nanoseconds.load(Relaxed) as f64 * 1e-9
    }

    pub fn entries_like_the_station(&self) -> Option<LikeEntries> {
        let counters = [&self.least_nanoseconds, &self.like_nanoseconds, &self.like_entries];
        let [least, total, entries] = counters.map(|counter| counter.load(Relaxed));
        LikeEntries::new(least, total, entries)
    }
}

fn now() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_nanos() as u64
}
