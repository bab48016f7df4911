//! What happened to each nest in a run. The JSON form is public.

use std::ops::Range;
use std::sync::atomic::Ordering;

use nestwise_ir::Nest;
use serde::Serialize;

use super::history::{Audit, Build, Pick, Track};
use super::site::{Site, State};

const MOST_STINTS: usize = 4000;

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub version: u32,
    pub seconds: f64,
    pub threads: usize,
    /// The share of the program's time, over all its runs, that trials have cost.
    pub trial_share: f64,
    pub nests: Vec<NestReport>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct NestReport {
    pub number: usize,
    pub file: String,
    pub line: u32,
    pub function: String,
    /// Those with enough work to reach the runtime.
    pub entries: u64,
    pub guard_failures: u64,
    /// The last used, or `host`.
    pub backend: &'static str,
    pub recipe: Option<String>,
    /// Why there is no recipe, if one was sought.
    pub reason: Option<String>,
    pub compile_ms: f64,
    /// Its code came from the cache, and none was compiled.
    pub cached: bool,
    pub seconds: f64,
    /// In its hottest size class, when both the original and a variant have been timed.
    pub speed_up: Option<f64>,
    /// When the original was stopped before its end.
    pub speed_up_exceeds: Option<f64>,
    pub verified: u64,
    pub timeline: Vec<Stint>,
}

/// A stretch of the run that a nest spent in one way.
#[derive(Clone, Debug, Serialize)]
pub struct Stint {
    pub activity: Activity,
    pub label: String,
    pub start: f64,
    pub end: f64,
    pub entries: u64,
    /// Of one entry, for what ran.
    pub entry_seconds: Option<f64>,
    #[serde(skip)]
    what: Option<(u8, Pick)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Activity {
    Original,
    Optimized,
    Trial,
    /// In the background.
    Compile,
    /// For a compile.
    Wait,
}

#[derive(Default)]
pub(super) struct Log {
    pub compile_seconds: f64,
    pub cached: bool,
    pub reason: Option<String>,
    pub verified: u64,
    /// What the last entry whose guard did not fail ran.
    pub last: Option<(u8, Pick)>,
    stints: Vec<Stint>,
}

impl Report {
    pub fn new(seconds: f64, threads: usize, trial_share: f64, nests: Vec<NestReport>) -> Report {
        Report { version: 1, seconds, threads, trial_share, nests }
    }
}

impl Log {
    pub(super) fn note(&mut self, activity: Activity, Range { start, end }: Range<f64>, label: String) {
        if self.stints.len() < MOST_STINTS {
            self.stints.push(Stint {
                activity,
                label,
                start,
                end,
                entries: 0,
                entry_seconds: None,
                what: None,
            });
        }
    }

    pub(super) fn ran(
        &mut self,
        nest: &Nest,
        track: &Track,
        (class, pick): (u8, Pick),
        time: Range<f64>,
        entries: u64,
    ) {
        let (activity, timing) = match pick {
            Pick::Original => (Activity::Original, &track.original),
            Pick::Variant(at) if track.is_trial(pick) => (Activity::Trial, &track.variants[at].timing),
            Pick::Variant(at) => (Activity::Optimized, &track.variants[at].timing),
        };
        let (what, end) = (Some((class, pick)), time.end);
        let latest = self.stints.iter().rposition(|stint| stint.what.is_some_and(|what| what.0 == class));
        let same = latest.filter(|&at| (self.stints[at].what, self.stints[at].activity) == (what, activity));
        let at = same.unwrap_or(self.stints.len());
        if same.is_none() {
            self.note(activity, time, label(nest, track, pick));
        }
        if let Some(stint) = self.stints.get_mut(at) {
            (stint.what, stint.end, stint.entries) = (what, end, stint.entries + entries);
            stint.entry_seconds = timing.rate().map(|rate| rate * track.work);
        }
    }
}

fn label(nest: &Nest, track: &Track, pick: Pick) -> String {
    let Pick::Variant(at) = pick else { return "original".into() };
    let variant = &track.variants[at];
    let serial = if variant.is_parallel() && !variant.threaded { ", one thread" } else { "" };
    let Build { recipe, generator, pins } = &variant.build;
    format!("{recipe} ({generator}{}{serial})", pins.describe(nest))
}

impl NestReport {
    pub(super) fn of(site: &Site, state: Option<&State>) -> NestReport {
        let source = &site.source;
        let report = NestReport {
            number: site.number,
            file: source.file.clone(),
            line: source.line,
            function: source.function.clone(),
            entries: site.entries.load(Ordering::Relaxed),
            guard_failures: site.guard_failures.load(Ordering::Relaxed),
            backend: "host",
            ..NestReport::default()
        };
        let Some(State { history, log, .. }) = state else { return report };
        let last = log.last.and_then(|(class, pick)| match pick {
            Pick::Variant(at) => history.tracks.get(&class)?.variants.get(at),
            Pick::Original => None,
        });
        let hottest = history.tracks.values().max_by(|a, b| a.run.seconds.total_cmp(&b.run.seconds));
        NestReport {
            backend: last.map_or("host", |variant| variant.build.generator.backend().name()),
            recipe: last.map(|variant| variant.build.recipe.to_string()),
            reason: log.reason.clone(),
            compile_ms: 1e3 * log.compile_seconds,
            cached: log.cached && log.compile_seconds == 0.0,
            seconds: history.tracks.values().fold(0.0, |sum, track| sum + track.run.seconds),
            speed_up: hottest.and_then(Track::speed_up),
            speed_up_exceeds: hottest.and_then(|track| match track.audit {
                Audit::Exceeds(rate) if track.speed_up().is_none() => Some(rate / track.leader()?.1),
                _ => None,
            }),
            verified: log.verified,
            timeline: log.stints.clone(),
            ..report
        }
    }
}
