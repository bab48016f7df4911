//! `profile`: each loop's share of a run, and what the optimized code did there.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result};
use nestwise_ir::Nest;
use nestwise_optimizer::cost::CostModel;
use nestwise_runtime::pool;
use nestwise_toolchain::manifest::{Loop, Manifest, Status};
use serde::Serialize;

use super::shared::{Class, Counts};
use super::{BusyNest, Observer, resident_memory};
use crate::station::Caches;

/// Timing originals may add this share of the run, and these seconds.
const SHARE_FOR_ORIGINALS: f64 = 0.04;
const SECONDS_FOR_ORIGINALS: f64 = 0.03;
/// Short originals run in bursts of this length, or this many entries.
const BURST_SECONDS: f64 = 1e-3;
const BURST_ENTRIES: f64 = 8.0;
/// A nest's next burst comes when the run is so many times as old, so that not all meet the program's cold start.
const BURST_SPACING: f64 = 1.4;
/// Of a class with more entries, fewer timings than this say nothing.
const MANY_ENTRIES: u64 = 1000;
const FEW_TIMINGS: u64 = 8;
/// Only for a nest with this share of the run.
const LEAST_SHARE: f64 = 0.01;
/// A copy of the program starts cold, which would distort a shorter entry.
const LEAST_STATION_SECONDS: f64 = 1e-4;
/// What a fork costs the program.
const SECONDS_PER_PAGE: f64 = 8e-6;
/// A speed-up counts as measured if it was, at sizes that have this part of the new code's time.
const LEAST_TIMED_PART: f64 = 0.3;
/// The sources of loops with less are not read.
const LEAST_SHOWN_SHARE: f64 = 0.001;

pub struct Profile {
    pub status: ExitStatus,
    pub seconds: f64,
    /// The largest share first.
    pub loops: Vec<LoopProfile>,
}

#[derive(Serialize)]
pub struct LoopProfile {
    /// Relative to the working folder, if it is below that.
    pub file: String,
    pub line: u32,
    pub last_line: u32,
    pub function: String,
    /// Of the run, without the loops inside it and in the functions that it calls.
    pub share: f64,
    /// With the loops inside it.
    pub whole_share: f64,
    pub status: Status,
    /// Why the original ran, if it did.
    pub reason: Option<String>,
    /// Of what blocked a declined loop.
    pub reason_line: Option<u32>,
    pub remedy: Option<String>,
    pub recipe: Option<String>,
    /// The usual iterations of its loops, outermost first; `None` where data sets them.
    pub sizes: Vec<Option<i64>>,
    pub entries: u64,
    pub ran_optimized: u64,
    pub guard_failures: u64,
    /// Of the new code where it ran, by the least times of entries of about the same work.
    pub speed_up: Option<f64>,
    /// Where the original was not timed: its predicted time, over the new code's measured one.
    pub estimated_speed_up: Option<f64>,
    /// The part of its time that the new code took.
    #[serde(skip)]
    pub optimized_part: f64,
    /// Its whole file, unless that has changed since the build.
    #[serde(skip)]
    pub source: Option<String>,
}

pub fn profile(command: &mut Command) -> Result<Profile> {
    let mut observer = Observer::new(false)?;
    let mut wishes = Wishes::default();
    let status = observer.run(command, Duration::MAX, |observer| wishes.make(observer))?;
    observer.ensure_instrumented(command)?;
    let status = status.context("the program did not end")?;
    Ok(Profile { status, seconds: observer.seconds, loops: merged(loop_profiles(&observer)) })
}

/// For originals to be timed. One runs in place of a version that gives the same bits, and any other in a station.
#[derive(Default)]
struct Wishes {
    spent: f64,
    /// By a loop's id, the seconds from which it may have another.
    due: BTreeMap<u64, f64>,
}

impl Wishes {
    fn make(&mut self, observer: &Observer) {
        let budget = SECONDS_FOR_ORIGINALS + SHARE_FOR_ORIGINALS * observer.seconds;
        for busy in observer.busy_nests(LEAST_SHARE) {
            let due = self.due.entry(busy.id).or_default();
            if *due > observer.seconds
                || busy.record.has_open_wish()
                || observer.stations.contains_key(&busy.id)
            {
                continue;
            }
            let Some(class) = busy.record.classes().into_iter().find(Class::is_mostly_optimized) else {
                continue;
            };
            *due = BURST_SPACING * observer.seconds;
            let [measured, optimized] = class.rates.map(|rate| Some(rate? * class.mean_work() as f64));
            let optimized = optimized.unwrap_or(0.0);
            let original = measured
                .unwrap_or_else(|| predicted(busy.manifest, busy.described, busy.nest, &class))
                .max(optimized);
            let burst = (BURST_SECONDS / original).clamp(1.0, BURST_ENTRIES).floor();
            let cost = match busy.nest.has_licence() {
                false => burst * (original - optimized),
                true if original < LEAST_STATION_SECONDS => continue,
                true => 2.0 * original + SECONDS_PER_PAGE * resident_memory(busy.time.thread.into()).1,
            };
            // One nest must not spend all on timings that it already has.
            if self.spent + cost > if measured.is_some() { budget / 2.0 } else { budget } {
                continue;
            }
            self.spent += cost;
            match busy.nest.has_licence() {
                false => busy.record.wish_for_originals(&class, burst as u64),
                true => busy.record.wish_for_station(&class),
            }
        }
    }
}

/// The original's seconds in an entry of the class's mean work.
fn predicted(manifest: &Manifest, described: &Loop, nest: &Nest, class: &Class) -> f64 {
    let serial = CostModel::built_in().least_original_seconds(
        nest,
        manifest.dialect.host_compiler(),
        &class.parameters,
    );
    serial / if described.site.threaded { pool::default_threads() as f64 } else { 1.0 }
}

/// Seconds for a unit of work, by the loop's id.
fn rates_at_stations(observer: &Observer) -> BTreeMap<u64, (u64, f64)> {
    let rate = |BusyNest { id, described, nest, .. }: BusyNest| {
        let (remote, _) = observer.stations.get(&id)?;
        let regions =
            remote.mapped_parts(nest, &remote.regions(nest, described.guard.as_ref()?).ok()?).ok()?;
        let limit =
            Duration::from_secs_f64(2.0 * (SECONDS_FOR_ORIGINALS + SHARE_FOR_ORIGINALS * observer.seconds));
        Some((
            id,
            (
                remote.work,
                remote.time_original(&regions, limit, Caches::Warm, || Ok(())).ok()? / remote.work as f64,
            ),
        ))
    };
    observer.busy_nests(0.0).into_iter().filter_map(rate).collect()
}

fn loop_profiles(observer: &Observer) -> Vec<LoopProfile> {
    let at_stations = rates_at_stations(observer);
    let here = std::env::current_dir().unwrap_or_default();
    let mut profiles: Vec<LoopProfile> = Vec::new();
    let mut parents = Vec::new();
    let mut first_of_file = 0;
    for (manifest, described, id, number) in observer.loops() {
        let site = &described.site;
        if std::ptr::eq(described, &manifest.loops[0]) {
            first_of_file = profiles.len();
        }
        parents.push(site.parent.map(|parent| first_of_file + parent));
        let counts = number.map(|number| observer.shared.counts(number)).unwrap_or_default();
        let share = observer.time(number).own / observer.seconds;
        let (path, declined) = (manifest.path(&site.file), site.nest.as_ref().err());
        let mut profile = LoopProfile {
            file: path.strip_prefix(&here).map_or(path.clone(), PathBuf::from).display().to_string(),
            line: site.line,
            last_line: site.last_line,
            function: site.function.clone(),
            share,
            whole_share: share,
            status: described.status,
            reason: described.reason.clone().or_else(|| why_the_original_ran(manifest, counts)),
            reason_line: declined.map(|declined| declined.line),
            remedy: declined.and_then(|declined| declined.remedy.clone()),
            recipe: described.recipes.first().map(ToString::to_string),
            sizes: Vec::new(),
            entries: counts.entries,
            ran_optimized: counts.optimized,
            guard_failures: counts.refused,
            speed_up: None,
            estimated_speed_up: None,
            optimized_part: 0.0,
            source: (share >= LEAST_SHOWN_SHARE)
                .then(|| manifest.source(&site.file))
                .flatten()
                .map(|text| String::from_utf8_lossy(&text).into()),
        };
        if let (Some(nest), Some(number)) = (site.whole_nest(), number)
            && let Some(record) = observer.shared.record(number, nest.params.len())
        {
            let classes = record.classes();
            let original = |class: &Class| {
                let at_station =
                    at_stations.get(&id).filter(|(work, _)| class.holds(*work)).map(|(_, rate)| *rate);
                class.rates[0]
                    .filter(|_| is_telling(class, 0))
                    .or(at_station)
                    .ok_or_else(|| predicted(manifest, described, nest, class) / class.mean_work() as f64)
            };
            profile.add_timings(&classes, original);
            profile.sizes = classes.first().map_or(Vec::new(), |usual| nest.trips(&usual.parameters));
        }
        profiles.push(profile);
    }
    for (inner, parent) in parents.into_iter().enumerate().rev() {
        parent.into_iter().for_each(|parent| profiles[parent].whole_share += profiles[inner].whole_share);
    }
    profiles
}

/// `arm` is 0 for the original and 1 for the versions.
fn is_telling(class: &Class, arm: usize) -> bool {
    class.entries < MANY_ENTRIES
        || class.timings[arm] >= FEW_TIMINGS
        || class.rates[arm] > Some(BURST_SECONDS / BURST_ENTRIES / class.mean_work() as f64)
}

fn why_the_original_ran(manifest: &Manifest, counts: Counts) -> Option<String> {
    match manifest.refusals.get(counts.refusal.wrapping_sub(1)) {
        Some(refusal) => Some(format!("its guard failed: {refusal}")),
        None if counts.entries > 0 && counts.optimized == 0 => {
            Some("at these sizes the original was predicted to be as fast".into())
        }
        None => None,
    }
}

impl LoopProfile {
    /// `original` gives the original's measured rate in a class, or else its predicted one.
    fn add_timings(&mut self, classes: &[Class], original: impl Fn(&Class) -> Result<f64, f64>) {
        // The new code's seconds and what the original would have taken for them: where that was timed, and in all.
        let (mut timed, mut all, mut in_originals) = ([0.0; 2], [0.0; 2], 0.0);
        for class in classes {
            let work = class.timings.map(|count| {
                class.work as f64 * count as f64 / class.timings.iter().sum::<u64>().max(1) as f64
            });
            in_originals += work[0] * class.rates[0].unwrap_or(0.0);
            let Some(rate) = class.rates[1].filter(|_| is_telling(class, 1)) else { continue };
            let original = original(class);
            let seconds = [work[1] * rate, work[1] * original.unwrap_or_else(|predicted| predicted)];
            all = [all[0] + seconds[0], all[1] + seconds[1]];
            timed = original.map_or(timed, |_| [timed[0] + seconds[0], timed[1] + seconds[1]]);
        }
        if all[0] > 0.0 {
            self.optimized_part = all[0] / (all[0] + in_originals);
            match timed[0] >= LEAST_TIMED_PART * all[0] {
                true => self.speed_up = Some(timed[1] / timed[0]),
                false => self.estimated_speed_up = Some(all[1] / all[0]),
            }
        }
    }
}

/// A loop in a header, or in a file that is compiled twice, stands once. Its busiest copy describes it.
fn merged(mut all: Vec<LoopProfile>) -> Vec<LoopProfile> {
    let place = |it: &LoopProfile| (it.file.clone(), it.line, it.last_line, it.function.clone(), it.status);
    all.sort_by(|a, b| b.share.total_cmp(&a.share).then(b.entries.cmp(&a.entries)));
    all.sort_by_cached_key(place);
    all.dedup_by(|copy, kept| {
        let is_same = place(copy) == place(kept);
        if is_same {
            (kept.share, kept.whole_share) = (kept.share + copy.share, kept.whole_share + copy.whole_share);
            kept.entries += copy.entries;
            kept.ran_optimized += copy.ran_optimized;
            kept.guard_failures += copy.guard_failures;
        }
        is_same
    });
    all.sort_by(|a, b| b.share.total_cmp(&a.share));
    all
}
