//! The trainer's side of building a program, running it once, and collecting its stations.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nestwise_runtime::Channel;
use nestwise_toolchain::Rejected;
use nestwise_toolchain::program::Description;

use super::protocol::{Arrival, Job, LikeEntries, Reply, Request, Start};
use super::{HOST_COMMAND, Station};

/// How much of the end of a program's standard error is shown when it fails.
const DIAGNOSTIC_BYTES: u64 = 1 << 16;

/// A program that is built and waits to run.
pub struct Built {
    pub description: Description,
    process: Process,
    channel: Channel,
}

/// Where a program stopped in a copy of itself.
pub struct Stop {
    pub site: usize,
    pub frame: Vec<u64>,
    pub station: Station,
    /// The seconds of all the site's entries in the program's own run.
    pub total: f64,
    pub like_entries: Option<LikeEntries>,
}

struct Process {
    child: Child,
    errors: File,
}

impl Built {
    /// Fails with [`Rejected`], which holds the message, if the program does not build.
    pub fn new(job: &Job, input: Stdio) -> Result<Built> {
        let (ours, theirs) = UnixStream::pair()?;
        let errors = tempfile::tempfile().context("cannot create a temporary file")?;
        let child = Command::new(std::env::current_exe()?)
            .arg(HOST_COMMAND)
            .env("OMP_NUM_THREADS", job.threads.to_string())
            .stdin(input)
            .stdout(OwnedFd::from(theirs))
            .stderr(errors.try_clone()?)
            .spawn()
            .context("cannot start a process for the program")?;
        let (mut process, channel) = (Process { child, errors }, Channel(ours));
        match channel.send(job).and_then(|()| channel.receive()) {
            Ok(description) => Ok(Built { description, process, channel }),
            Err(_) => {
                let status = process.child.wait()?;
                Err(process.failure(status)?.into())
            }
        }
    }

    /// Runs the program for at most `limit`, watching `sites`. Also gives its failure, if it failed.
    pub fn run(mut self, sites: Vec<usize>, limit: Duration) -> Result<(Vec<Stop>, Option<Rejected>)> {
        let folder = tempfile::Builder::new().prefix("nestwise").tempdir()?;
        let socket = std::path::absolute(folder.path().join("s"))?;
        let listener =
            UnixListener::bind(&socket).with_context(|| format!("cannot listen at {}", socket.display()))?;
        listener.set_nonblocking(true)?;
        self.channel.send(&Start { socket, sites })?;

        let (began, mut latest) = (Instant::now(), BTreeMap::new());
        let status = loop {
            let status = self.process.child.try_wait()?;
            while let Ok((stream, _)) = listener.accept() {
                let channel = Channel(stream);
                if let Ok(Arrival { site, frame }) = channel.receive() {
                    latest.insert(site, (frame, Station(channel)));
                }
            }
            if status.is_some() || began.elapsed() > limit {
                break status;
            }
            std::thread::sleep(Duration::from_millis(2));
        };
        let failure = status.filter(|status| !status.success()).map(|status| self.process.failure(status));
        drop(self.process);

        let stops = latest.into_iter().filter_map(|(site, (frame, station))| {
            let Reply::Tally { total, like_entries } = station.ask_one(&Request::Tally).ok()?.0? else {
                return None;
            };
            Some(Stop { site, frame, station, total, like_entries })
        });
        Ok((stops.collect(), failure.transpose()?))
    }
}

impl Process {
    fn failure(&mut self, status: ExitStatus) -> Result<Rejected> {
        let mut diagnostics = Vec::new();
        self.errors.seek(SeekFrom::Start(self.errors.metadata()?.len().saturating_sub(DIAGNOSTIC_BYTES)))?;
        self.errors.read_to_end(&mut diagnostics)?;
        Ok(Rejected { status, diagnostics })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
