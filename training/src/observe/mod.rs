//! Running an instrumented program, and watching its loops from outside: `profile`, and `tune` on an executable.

pub mod profile;
mod sampler;
mod shared;
pub mod tune;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::net::UnixListener;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nestwise_ir::Nest;
use nestwise_toolchain::manifest::{Loop, Manifest};
use nestwise_toolchain::{TemporaryFolder, signals};

use self::sampler::{Sampler, Time};
use self::shared::{Record, Shared};
use crate::station::{Remote, process};

/// The time between samples is this part of the time so far, within these bounds. A sample takes a core from the
/// program for some 40 µs, and a whole team may wait for that core.
const SAMPLES: u32 = 80;
const INTERVALS: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(5)];
const SAMPLES_BETWEEN_WISHES: u64 = 3;

struct Observer {
    shared: Shared,
    sampler: Sampler,
    /// By the id of their first loop. `None` for those that cannot be read.
    manifests: BTreeMap<u64, Option<Manifest>>,
    /// The latest of each loop by its id, with when it came.
    stations: BTreeMap<u64, (Remote, Instant)>,
    listener: UnixListener,
    /// Since the program started, and until it ended.
    seconds: f64,
    folder: TemporaryFolder,
}

/// A modelled loop in which time was seen.
struct BusyNest<'a> {
    id: u64,
    manifest: &'a Manifest,
    described: &'a Loop,
    nest: &'a Nest,
    record: Record<'a>,
    time: Time,
}

impl Observer {
    /// While tuning, only the originals run.
    fn new(is_tuning: bool) -> Result<Observer> {
        let folder = TemporaryFolder::new()?;
        let socket = std::path::absolute(folder.path().join("s"))?;
        let listener =
            UnixListener::bind(&socket).with_context(|| format!("cannot listen at {}", socket.display()))?;
        listener.set_nonblocking(true)?;
        let shared =
            Shared::create(&folder.path().join("run"), &socket, is_tuning).context("cannot share memory")?;
        let (sampler, manifests, stations) = Default::default();
        Ok(Observer { shared, sampler, manifests, stations, listener, seconds: 0.0, folder })
    }

    /// Nothing if it had to be stopped at the limit. `wish` is called now and then.
    fn run(
        &mut self,
        command: &mut Command,
        limit: Duration,
        mut wish: impl FnMut(&mut Observer),
    ) -> Result<Option<ExitStatus>> {
        signals::note_interrupts();
        command.env("NESTWISE_OBSERVER", std::path::absolute(self.folder.path())?);
        let name = command.get_program().display().to_string();
        let mut child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        let began = Instant::now();
        let mut status = None;
        for sample in 1u64.. {
            std::thread::sleep((began.elapsed() / SAMPLES).clamp(INTERVALS[0], INTERVALS[1]));
            signals::pass_on_interrupt(&child);
            status = child.try_wait()?;
            let before = std::mem::replace(&mut self.seconds, began.elapsed().as_secs_f64());
            if status.is_some() || began.elapsed() > limit {
                break;
            }
            self.sampler.sample(&self.shared, self.seconds - before);
            if sample.is_multiple_of(SAMPLES_BETWEEN_WISHES) {
                self.greet_stations();
                self.read_manifests_of_busy_loops();
                wish(self);
            }
        }
        if status.is_none() {
            child.kill().and_then(|()| child.wait())?;
            self.sampler.sample(&self.shared, 0.0);
            self.shared.lanes().iter().for_each(|lane| signals::send(lane.thread(), libc::SIGKILL));
        }
        self.greet_stations();
        self.read_manifests(|_| true);
        Ok(status)
    }

    fn ensure_instrumented(&self, command: &Command) -> Result<()> {
        let name = command.get_program().display();
        const REBUILD: &str =
            "build it anew, with an -O flag: `make clean; NESTWISE_INSTRUMENT=1 make CC=nestwise-cc`";
        ensure!(!self.manifests.is_empty(), "{name} ran no instrumented code; {REBUILD}");
        let unread = self.manifests.values().filter(|manifest| manifest.is_none()).count();
        ensure!(
            unread < self.manifests.len(),
            "{name} was instrumented by another version of nestwise; {REBUILD}"
        );
        if unread > 0 {
            tracing::warn!(
                "{unread} files were instrumented by another version of nestwise, and are left out"
            );
        }
        Ok(())
    }

    fn greet_stations(&mut self) {
        while let Ok((socket, _)) = self.listener.accept() {
            self.stations.extend(Remote::greet(socket).map(|remote| (remote.id, (remote, Instant::now()))));
        }
    }

    fn read_manifests_of_busy_loops(&mut self) {
        let ids = self.sampler.times.keys().map(|&number| self.shared.id(number));
        let unknown: Vec<u64> = ids.filter(|&id| id != 0 && self.described(id).is_none()).collect();
        if !unknown.is_empty() {
            self.read_manifests(|ids| unknown.iter().any(|id| ids.contains(id)));
        }
    }

    /// Those that are wanted, by the ids that they may hold.
    fn read_manifests(&mut self, is_wanted: impl Fn(&std::ops::Range<u64>) -> bool) {
        const MOST_LOOPS: u64 = 1 << 20;
        for file in fs::read_dir(self.folder.path()).into_iter().flatten().flatten() {
            let Some(first) = file.file_name().to_str().and_then(|name| name.parse::<u64>().ok()) else {
                continue;
            };
            if is_wanted(&(first..first + MOST_LOOPS))
                && self.manifests.get(&first).is_none_or(Option::is_none)
            {
                self.manifests
                    .insert(first, fs::read(file.path()).ok().and_then(|bytes| Manifest::from_bytes(&bytes)));
            }
        }
    }

    fn described(&self, id: u64) -> Option<(&Manifest, &Loop)> {
        let (first, manifest) = self.manifests.range(..=id).next_back()?;
        manifest.as_ref().and_then(|manifest| Some((manifest, manifest.loops.get((id - first) as usize)?)))
    }

    /// Every loop of the program, with its id and with its number if it was entered.
    fn loops(&self) -> impl Iterator<Item = (&Manifest, &Loop, u64, Option<usize>)> {
        let numbers: BTreeMap<u64, usize> =
            self.shared.numbers().map(|it| (self.shared.id(it), it)).collect();
        let manifests =
            self.manifests.iter().filter_map(|(&first, manifest)| Some((first, manifest.as_ref()?)));
        let loops = manifests
            .flat_map(|(first, manifest)| (first..).zip(&manifest.loops).map(move |it| (manifest, it)));
        loops.map(move |(manifest, (id, described))| (manifest, described, id, numbers.get(&id).copied()))
    }

    /// Those with this share of the run so far at stake, the busiest first.
    fn busy_nests(&self, least_share: f64) -> Vec<BusyNest<'_>> {
        let busy =
            self.sampler.times.iter().filter(|(_, time)| time.at_stake() >= least_share * self.seconds);
        let mut nests: Vec<BusyNest> = busy
            .filter_map(|(&number, &time)| {
                let id = self.shared.id(number);
                let (manifest, described) = self.described(id)?;
                let nest = described.site.whole_nest()?;
                Some(BusyNest {
                    id,
                    manifest,
                    described,
                    nest,
                    record: self.shared.record(number, nest.params.len())?,
                    time,
                })
            })
            .collect();
        nests.sort_by(|a, b| b.time.at_stake().total_cmp(&a.time.at_stake()));
        nests
    }

    fn time(&self, number: Option<usize>) -> Time {
        number.and_then(|number| self.sampler.times.get(&number)).copied().unwrap_or_default()
    }
}

/// Of the process of this thread, as a share of the machine's memory and in pages.
fn resident_memory(thread: u64) -> (f64, f64) {
    let sizes = fs::read_to_string(format!("/proc/{thread}/statm")).unwrap_or_default();
    let pages: f64 = sizes.split(' ').nth(1).and_then(|pages| pages.parse().ok()).unwrap_or(0.0);
    (pages / process::pages()[1] as f64, pages)
}
