//! `tune` on an instrumented executable: one run of the originals, a search at its stations, and the tuning.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail, ensure};
use nestwise_kb::{NestKey, Origin, Sizes, Tuning, Usage};
use nestwise_optimizer::as_specialized;
use nestwise_toolchain::signals;
use nestwise_transforms::Recipe;

use super::{Observer, resident_memory};
use crate::campaign::{Campaign, Limits};
use crate::nests::{Found, HotNest, NestCompilers};
use crate::station::{Station, Stop};
use crate::{Program, SearchOptions, Searched, run_limit, verdict};

/// A nest is searched from this share of the run, and gets a station from half of that.
const HOT_SHARE: f64 = 0.01;
const MOST_SEARCHED: usize = 16;
/// Entries with fewer statement instances are too short to time.
const LEAST_WORK: u64 = 2048;
const MOST_WISHES: usize = 3;
/// A station may come to hold a whole copy of the program. Together they may have this share of the machine's memory.
const MEMORY_FOR_STATIONS: f64 = 0.3;
const MOST_STATIONS: usize = 24;
/// A station that has just come has had no time to show its worth.
const GRACE: Duration = Duration::from_millis(50);
/// The cold nests together have at most this share of what the tuned run will take.
const COLD_SHARE: f64 = 0.01;
/// So many of a nest's sizes are kept, if they have this share of its work.
const MOST_SIZES: usize = 4;
const LEAST_SIZE_SHARE: f64 = 0.05;

pub struct Tuned {
    /// Nothing if no nest could be timed.
    pub searched: Option<Searched>,
    pub tuning: Tuning,
    /// The program was stopped after so long.
    pub stopped_after: Option<Duration>,
    /// What the timed nests gain for the whole run, over their originals.
    pub speed_up: f64,
    instrumented_files: Vec<PathBuf>,
}

pub fn tune(command: &mut Command, named: &[Recipe], options: SearchOptions) -> Result<Tuned> {
    let limits = Limits { began: Instant::now(), budget: Some(options.budget), trials: options.trials };
    let (mut observer, limit) = (Observer::new(true)?, run_limit(options.budget));
    let mut wishes = BTreeMap::new();
    let status =
        observer.run(command.stdout(Stdio::null()), limit, |it| wish_for_stations(it, &mut wishes))?;
    ensure!(!signals::is_interrupted(), "interrupted before the search began; nothing is saved");
    if let Some(status) = status.filter(|status| !status.success()) {
        bail!("{} ended with {status}; nothing is saved", command.get_program().display());
    }
    observer.ensure_instrumented(command)?;

    let nests = hot_nests(&mut observer, options, limit)?;
    // A search that had no time would waste the run, so it gets half the budget at least.
    let overrun = limits.began.elapsed().saturating_sub(options.budget / 2);
    let limits = Limits { began: limits.began + overrun, ..limits };
    let searched =
        (!nests.is_empty()).then(|| search(&observer, nests, named, limits, options.seed)).transpose()?;
    let timed =
        searched.iter().flat_map(|searched| &searched.timed.warm).map(|(key, usage)| (*key, usage.clone()));
    let (tuning, seconds_after) = tuning(&observer, timed.collect(), status.is_some());
    let files = observer.manifests.values().flatten().map(|manifest| manifest.path(&manifest.output));
    Ok(Tuned {
        searched,
        tuning,
        stopped_after: status.is_none().then_some(limit),
        speed_up: observer.seconds / seconds_after,
        instrumented_files: files.collect(),
    })
}

/// At the sizes that have the most work, within the memory.
fn wish_for_stations(observer: &mut Observer, wishes: &mut BTreeMap<u64, usize>) {
    for busy in observer.busy_nests(HOT_SHARE / 2.0).into_iter().take(MOST_SEARCHED) {
        let Some(usual) = busy.record.classes().into_iter().next() else { continue };
        let is_served = observer.stations.get(&busy.id).is_some_and(|(remote, _)| usual.holds(remote.work));
        let made = wishes.entry(busy.id).or_default();
        // Time and again a program's start makes a nest look busy, so each further wish waits longer.
        let is_due = *made < MOST_WISHES && busy.time.at_stake() > 0.001 * 10f64.powi(*made as i32);
        if !is_served && is_due && usual.mean_work() >= LEAST_WORK && !busy.record.has_open_wish() {
            *made += 1;
            busy.record.wish_for_station(&usual);
        }
    }
    let memory = |(remote, _): &(crate::station::Remote, Instant)| resident_memory(remote.process).0;
    let latest = observer.stations.values().max_by_key(|(_, came)| *came).map_or(0.0, memory);
    let room = ((MEMORY_FOR_STATIONS / latest) as usize).clamp(2, MOST_STATIONS);
    if observer.stations.len() > room {
        let busiest: Vec<u64> = observer.busy_nests(0.0).iter().map(|busy| busy.id).collect();
        let kept: Vec<u64> =
            busiest.into_iter().filter(|id| observer.stations.contains_key(id)).take(room).collect();
        observer.stations.retain(|id, (_, came)| kept.contains(id) || came.elapsed() < GRACE);
    }
}

fn hot_nests(observer: &mut Observer, options: SearchOptions, limit: Duration) -> Result<Vec<HotNest>> {
    let mut stations = std::mem::take(&mut observer.stations);
    let compilers = NestCompilers::new(options.rig)?;
    let (mut found, mut keys) = (Vec::new(), Vec::new());
    for busy in observer.busy_nests(HOT_SHARE) {
        let site = &busy.described.site;
        let key = NestKey::new(busy.nest, &site.file, &site.function);
        let Some((remote, _)) = stations.remove(&busy.id) else { continue };
        if keys.contains(&key) || found.len() == MOST_SEARCHED {
            continue;
        }
        keys.push(key);
        let has_threads = busy.manifest.dialect.options.openmp && !site.in_team;
        let threads = if has_threads { options.rig.threads.unwrap_or(remote.threads) } else { 1 };
        let (nest, frame) = (as_specialized(busy.nest, &remote.frame), remote.frame.clone());
        let station = Station::mirroring(remote, &nest, threads, limit)?;
        found.push(Found {
            program: Program::named(&site.function),
            stop: Stop {
                site: 0,
                frame,
                station,
                total: busy.time.at_stake(),
                like_entries: busy.record.entries_like_the_station(),
            },
            compiler: compilers.for_nest(nest, site, &busy.manifest.dialect, threads)?,
            site: site.clone(),
        });
    }
    drop(stations);
    Ok(crate::nests::ready_to_time(found, limit))
}

/// The recipes of the build come first, so that the result is no worse.
fn search(
    observer: &Observer,
    nests: Vec<HotNest>,
    named: &[Recipe],
    limits: Limits,
    seed: u64,
) -> Result<Searched> {
    let mut campaign = Campaign::new(nests, Origin::Tune, seed)?;
    let named = campaign.try_recipes(named)?;
    campaign.start_from_precedents()?;
    let mut untuned = Vec::new();
    for search in &mut campaign.searches {
        let own = observer.loops().map(|(_, described, ..)| described).find(|it| it.site == search.nest.site);
        untuned.push(own.map_or(Vec::new(), |described| described.recipes.clone()));
        search.explorer.try_first(untuned[untuned.len() - 1].clone());
    }
    let stop = campaign.search(verdict::leaving_time(limits))?;
    let timed = verdict::of(&campaign, &untuned);
    Ok(Searched { stop, campaign, named, timed, is_refitted: false })
}

/// Also gives the seconds that the run would now take.
fn tuning(observer: &Observer, timed: BTreeMap<NestKey, Usage>, has_ended: bool) -> (Tuning, f64) {
    let mut nests: BTreeMap<NestKey, (f64, Vec<Sizes>)> = BTreeMap::new();
    let mut seconds_after = observer.seconds;
    for (_, described, _, number) in observer.loops().filter(|(.., number)| has_ended || number.is_some()) {
        let Some(nest) = described.site.whole_nest() else { continue };
        let (key, seconds) =
            (NestKey::new(nest, &described.site.file, &described.site.function), observer.time(number));
        let gain = timed.get(&key).and_then(|usage| usage.timed.as_ref()).map_or(1.0, |timed| timed.speed_up);
        seconds_after -= seconds.as_nest * (1.0 - 1.0 / gain);
        let record = number.and_then(|number| observer.shared.record(number, nest.params.len()));
        let classes = record.map_or(Vec::new(), |record| record.classes());
        let work: f64 = classes.iter().map(|class| class.work as f64).sum();
        let sizes = classes.iter().map(|class| Sizes::new(nest, &class.parameters, class.work as f64 / work));
        let (total, usual) = nests.entry(key).or_default();
        if seconds.at_stake() >= *total && !classes.is_empty() {
            *usual = sizes.filter(|sizes| sizes.share >= LEAST_SIZE_SHARE).take(MOST_SIZES).collect();
        }
        *total += seconds.at_stake();
    }

    let mut nests: Vec<_> = nests.into_iter().collect();
    nests.sort_by(|(_, a), (_, b)| a.0.total_cmp(&b.0));
    let (mut tuning, mut cold_seconds) = (Tuning::default(), 0.0);
    for (key, (seconds, mut sizes)) in nests {
        cold_seconds += seconds;
        match timed.get(&key) {
            None if cold_seconds <= COLD_SHARE * seconds_after => drop(tuning.cold.insert(key)),
            None => drop(tuning.warm.insert(key, Usage { sizes, timed: None })),
            Some(usage) => {
                // The station stands for the usual sizes.
                let share = sizes.first().map_or(1.0, |usual| usual.share);
                sizes
                    .splice(..sizes.len().min(1), usage.sizes.iter().map(|at| Sizes { share, ..at.clone() }));
                tuning.warm.insert(key, Usage { sizes, timed: usage.timed.clone() });
            }
        }
    }
    (tuning, seconds_after)
}

impl Tuned {
    /// Dates the instrumented objects back, so that even a build without dependency files makes them anew.
    pub fn outdate_instrumented_files(&self) {
        for file in self.instrumented_files.iter().filter(|file| file.is_file()) {
            if let Err(error) = File::open(file)
                .and_then(|it| it.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1)))
            {
                tracing::warn!("{} is instrumented, and make may not know: {error}", file.display());
            }
        }
    }
}
