//! The adaptive runtime: it measures a program's nests, compiles those that repay it, and learns.
//!
//! An entry never blocks on a lock. Whoever finds one taken runs the installed code or the original, so
//! a lock that `fork` or `longjmp` left held costs only further optimization.

mod audit;
mod classes;
mod controller;
mod entry;
mod history;
pub mod interpreted;
mod pins;
mod preparation;
mod report;
mod site;
pub(crate) mod standalone;
#[cfg(test)]
mod tests;
mod trials;

use std::ops::RangeInclusive;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use nestwise_compiler::{Backend, Isa};
use nestwise_ir::Nest;
use nestwise_kb::{Store, Strategy};
use nestwise_optimizer::HostCompiler;
pub use nestwise_search::Algorithm;
use nestwise_transforms::Recipe;

use self::controller::{Controller, LEAST_HOT_SECONDS};
use self::history::History;
pub use self::preparation::Preparation;
pub use self::report::{Activity, NestReport, Report, Stint};
pub use self::site::Site;
use self::trials::Trials;
use crate::cache::{Key, Shelf};
use crate::helper::process::exit_now;
use crate::helper::{CompileContext, Helper};
use crate::pool;
use crate::profile::Profile;

/// The exit status after an internal failure under `strict`: `EX_SOFTWARE`.
const INTERNAL_FAILURE: i32 = 70;
const MOST_PREPARED_SCRATCH: usize = 256 << 20;
/// A long run saves its history this often, in case it is killed.
const CHECKPOINT_SECONDS: f64 = 10.0;

/// What the user asked for.
#[derive(Clone, Debug)]
pub struct Policy {
    pub eager: bool,
    pub strategy: Strategy,
    pub seed: u64,
    pub recipe: Option<Recipe>,
    pub backend: Option<Backend>,
    pub threads: usize,
    /// Whether outcomes are recorded and trials made.
    pub learn: bool,
    pub search: Option<Algorithm>,
    pub shared_search: bool,
    pub verify: bool,
    pub strict: bool,
    /// The numbers of the nests that may be optimized.
    pub nests: RangeInclusive<usize>,
}

/// The program that is about to be loaded.
pub struct Subject {
    /// Stands for its command line, under which its history is kept.
    pub identity: Key,
    pub isa: Isa,
    pub host: HostCompiler,
    pub host_compiler: Box<dyn Fn() -> Command + Send + Sync>,
    pub host_compiler_version: String,
}

/// A modelled nest, and where it stands in the source.
pub struct Source {
    pub file: String,
    pub line: u32,
    pub function: String,
    pub nest: Nest,
}

/// One run of one program. It lives as long as the process.
pub struct Session {
    policy: Policy,
    profile: Profile,
    context: CompileContext,
    revision: u64,
    history_key: Key,
    process: u32,
    began: Instant,
    /// Compiles what the program waits for.
    urgent: Mutex<Helper>,
    background: Mutex<Helper>,
    /// Its trials have moved to `trials`.
    history: Mutex<History>,
    trials: Mutex<Trials>,
    sites: Mutex<Vec<&'static Site>>,
    last_checkpoint: Mutex<f64>,
    can_copy: AtomicBool,
    warned: AtomicBool,
}

impl Session {
    pub fn start(preparation: Preparation) -> &'static Session {
        let Preparation { policy, context, revision, history_key, stored, mut urgent, background } =
            preparation;
        if stored.is_none() && policy.recipe.is_none() {
            urgent.stop_preparing();
        }
        let mut history = stored.unwrap_or_default();
        Box::leak(Box::new(Session {
            policy,
            profile: Profile::current(),
            context,
            revision,
            history_key,
            process: std::process::id(),
            began: Instant::now(),
            urgent: Mutex::new(urgent),
            background: Mutex::new(background),
            trials: Mutex::new(std::mem::take(&mut history.trials)),
            history: Mutex::new(history),
            sites: Mutex::default(),
            last_checkpoint: Mutex::new(0.0),
            can_copy: AtomicBool::new(true),
            warned: AtomicBool::new(false),
        }))
    }

    /// Takes charge of the next nest, and loads the code that earlier runs left for it.
    /// `least_work` is the site's inline test.
    pub fn add(&'static self, source: Source, least_work: &'static AtomicI64) -> &'static Site {
        let (mut sites, history) = (patiently(&self.sites), patiently(&self.history));
        let (sites, history) = (sites.as_mut().expect("one thread"), history.expect("one thread"));
        let hash = source.nest.hash();
        let key = (hash, sites.iter().filter(|site| site.key.0 == hash).count());
        let earlier = history.nests.get(&key).cloned().unwrap_or_default();
        let site = Box::leak(Box::new(Site::new(self, sites.len(), key, source, least_work, earlier)));
        site.start();
        sites.push(site);
        site
    }

    /// Applies the last run's hints, just before `main`.
    pub fn ready(&self, uses_openmp: bool) {
        self.can_copy.store(!uses_openmp, Ordering::Relaxed);
        let threaded = self.sites().iter().any(|site| site.expects_threads());
        let scratch_bytes = patiently(&self.history).map_or(0, |history| history.scratch_bytes);
        pool::warm_up(
            if threaded { self.policy.threads } else { 1 },
            scratch_bytes.min(MOST_PREPARED_SCRATCH),
        );
    }

    /// Records the outcomes and the history, and leaves the helper what the next run should have.
    /// A forked child of the program has nothing to finish.
    pub fn finish(&self) -> Option<Report> {
        if !self.is_own_process() {
            return None;
        }
        let (seconds, sites) = (self.seconds(), self.sites());
        let later = sites.iter().flat_map(|site| site.finish()).collect();
        if self.policy.learn && !self.policy.verify {
            self.record(&sites);
        }
        self.save(true);
        if let Some(mut helper) = patiently(&self.background) {
            helper.leave_for_later(later);
        }
        let trial_share = patiently(&self.trials)
            .map_or(0.0, |trials| trials.spent_seconds / (trials.program_seconds + seconds));
        Some(Report::new(
            seconds,
            self.policy.threads,
            trial_share,
            sites.iter().map(|site| site.report()).collect(),
        ))
    }

    /// Analysis is not free, so a nest that never needed it is recorded only as the hottest, when no other is.
    fn record(&self, sites: &[&Site]) {
        let (mut outcomes, unanalysed): (Vec<_>, Vec<_>) = sites
            .iter()
            .flat_map(|site| site.outcomes())
            .partition(|(_, measured)| measured.traits.is_some());
        if outcomes.is_empty() {
            let hot = unanalysed.into_iter().filter(|(seconds, _)| *seconds >= LEAST_HOT_SECONDS);
            outcomes.extend(hot.max_by(|a, b| a.0.total_cmp(&b.0)));
        }
        if let Some(mut helper) = patiently(&self.urgent).filter(|_| !outcomes.is_empty()) {
            self.warn_of_store(helper.record(outcomes.into_iter().map(|(_, measured)| measured).collect()));
        }
    }

    fn checkpoint(&self, now: f64) {
        if let Some(mut last) =
            at_once(&self.last_checkpoint).filter(|last| now > **last + CHECKPOINT_SECONDS)
        {
            *last = now;
            if self.is_own_process() {
                self.save(false);
            }
        }
    }

    /// A nest that another thread holds keeps the history that it had.
    fn save(&self, at_exit: bool) {
        let (Some(mut history), Some(trials)) = (at_once(&self.history), at_once(&self.trials)) else {
            return;
        };
        history.trials = trials.clone();
        drop(trials);
        let (sites, seconds) = (self.sites(), self.seconds());
        history.trials.program_seconds += seconds;
        history.trials.recent_seconds =
            (history.trials.recent_seconds + seconds) * self.profile.settings.decay;
        history.scratch_bytes = pool::scratch_high_water();
        history.nests.retain(|key, _| sites.iter().any(|site| site.key == *key));
        history.nests.extend(sites.iter().filter_map(|site| Some((site.key, site.history(at_exit)?))));
        self.context.cache.put(Shelf::Histories, self.history_key, &*history);
    }

    fn controller(&self, nest: &Nest) -> Controller {
        let policy = &self.policy;
        let levels = self.profile.levels_for(self.context.isa, policy.backend);
        Controller {
            revision: self.revision,
            fixed: policy.eager || policy.verify || policy.recipe.is_some(),
            recipe: policy.recipe.clone(),
            learning: policy.learn && policy.strategy != Strategy::Random,
            ..Controller::new(nest, self.context.host, &self.profile, levels)
        }
    }

    fn sites(&self) -> Vec<&'static Site> {
        patiently(&self.sites).map_or(Vec::new(), |sites| sites.clone())
    }

    fn seconds(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    fn is_own_process(&self) -> bool {
        std::process::id() == self.process
    }

    fn warn_of_store(&self, warning: Option<String>) {
        if let Some(warning) = warning.filter(|_| !self.warned.swap(true, Ordering::Relaxed)) {
            tracing::warn!("{warning}");
        }
    }

    fn internal_failure(&self, place: &str, bug: &str) {
        if self.policy.strict {
            eprintln!("nestwise: {place}: internal failure: {bug}");
            exit_now(INTERNAL_FAILURE);
        }
        tracing::debug!(place, bug, "internal failure");
    }
}

/// Changes when advice might: with the store's imports and training, or with a pinned file.
pub(crate) fn knowledge_revision() -> u64 {
    let pinned = std::env::var_os("NESTWISE_KB").map(|path| {
        let file = std::fs::metadata(&path).ok().map(|file| (file.len(), file.modified().ok()));
        (path, file)
    });
    Key::of(&(Store::home().map_or(0, |store| store.revision()), pinned)).short()
}

fn at_once<T>(lock: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    lock.try_lock().ok()
}

/// Gives up after a moment, since the holder may be this very thread, interrupted by a signal.
fn patiently<T>(lock: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    for _ in 0..100 {
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_micros(100)),
            held => return held.ok(),
        }
    }
    None
}
