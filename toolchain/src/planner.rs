//! The situation of a file's nests while their sizes are unknown. `cc` acts on the decisions, and `explain` shows them.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use nestwise_compiler::{Backend, Isa, Target};
use nestwise_frontend::{Site, Unit};
use nestwise_ir::Nest;
use nestwise_kb::{Knowledge, NestKey, Scope, Store, Tuning};
use nestwise_optimizer::{
    Advice, AnalysedNest, Baseline, Decision, Destination, HostCompiler, Kept, Recipes, Situation, Verdict,
    optimize,
};
use nestwise_runtime::cache::{Cache, Key, Shelf};
use nestwise_runtime::{contain, pool};
use nestwise_transforms::{Recipe, Refusal};

use crate::{CommandLine, Dialect, switched_on};

type LazyKnowledge = LazyCell<Knowledge, Box<dyn FnOnce() -> Knowledge>>;

pub struct Planner {
    targets: Vec<Target>,
    destination: Destination,
    host: HostCompiler,
    pub eager: bool,
    /// The one recipe to try on every nest.
    pub forced: Option<Recipe>,
    /// Opened when a decision is not in the cache.
    knowledge: LazyKnowledge,
    /// From the pinned file.
    tuning: Tuning,
    /// With the key of the knowledge. `None` where runs may have added to it.
    cache: Option<(Cache, Key)>,
}

/// The one failure of planning that is the user's to mend.
#[derive(Debug, thiserror::Error)]
#[error("NESTWISE_KB: {0}")]
pub struct UnusablePin(nestwise_kb::Error);

impl Planner {
    /// As `nestwise cc` decides.
    pub fn ahead_of_time(dialect: &Dialect, line: &CommandLine) -> Result<Planner> {
        let native = line.flags().iter().rfind(|flag| flag.starts_with("-march=")) == Some(&"-march=native");
        let widest = if native { dialect.isa } else { dialect.widest_isa };
        // Where there are wider sets, a processor without AVX2 is too rare to be worth a third copy of the code.
        let least = dialect.isa.max(Isa::Avx2).min(widest);
        let isas =
            [Isa::Baseline, Isa::Avx2, Isa::Avx512].into_iter().filter(|isa| (least..=widest).contains(isa));
        let (architecture, threads) = (dialect.architecture, dialect.options.openmp);
        Ok(Planner {
            targets: isas.map(|isa| Target { architecture, isa, threads }).collect(),
            destination: Destination::Object,
            host: dialect.host_compiler(),
            eager: switched_on("NESTWISE_EAGER"),
            forced: None,
            knowledge: knowledge(Scope::AheadOfTime)?,
            tuning: pinned_tuning()?.unwrap_or_default(),
            cache: Some((Cache::from_environment(), knowledge_key())),
        })
    }

    /// As `nestwise run` decides on this machine, for a nest that turns out to be long.
    pub fn just_in_time(dialect: &Dialect, _: &CommandLine) -> Result<Planner> {
        let widest = dialect.isa.min(Isa::detect());
        let backend = if Backend::Wide.isa(widest).is_some() { Backend::Wide } else { Backend::C };
        let any = Recipe::default();
        let Situation { targets, destination, .. } =
            Situation::in_process(backend, widest, pool::default_threads(), Recipes::Given(&any));
        Ok(Planner {
            targets,
            destination,
            host: dialect.host_compiler(),
            eager: switched_on("NESTWISE_EAGER"),
            forced: None,
            knowledge: knowledge(Scope::Everything)?,
            tuning: Tuning::default(),
            cache: None,
        })
    }

    /// A file's sites, and a decision for each that is modelled and wanted. In an object, a nest that is too much
    /// for one recipe is taken apart, and the loops inside it get their chance.
    pub fn decide_file(
        &self,
        text: &[u8],
        dialect: &Dialect,
        is_wanted: impl Fn(&Site) -> bool,
    ) -> Result<(Unit, Vec<Option<Decision>>)> {
        let (mut unit, mut decided) = (Unit::parse(text, &dialect.options), BTreeMap::new());
        loop {
            let mut too_much = Vec::new();
            for (at, site) in unit.sites().iter().enumerate() {
                let is_open = is_wanted(site) && !decided.contains_key(&unit.identity(at));
                let Some(nest) = site.nest.as_ref().ok().filter(|_| is_open) else { continue };
                let decision = match &dialect.obstacle {
                    Some(obstacle) => Decision::kept(Kept::Obstacle(obstacle.clone())),
                    None => {
                        self.decide(nest, site).with_context(|| format!("{}:{}", site.file, site.line))?
                    }
                };
                too_much.extend(is_too_much_for_one_recipe(site, &decision).then_some(at));
                decided.insert(unit.identity(at), decision);
            }
            if too_much.is_empty() || self.destination != Destination::Object {
                let decisions =
                    (0..unit.sites().len()).map(|at| decided.remove(&unit.identity(at))).collect();
                return Ok((unit, decisions));
            }
            unit = unit.taken_apart(&dialect.options, |at| too_much.contains(&at));
        }
    }

    /// An internal failure keeps the nest, or is an error under `NESTWISE_STRICT`.
    fn decide(&self, nest: &Nest, site: &Site) -> Result<Decision> {
        let is_object = self.destination == Destination::Object;
        let with_threads =
            |target: &Target| Target { threads: target.threads && !(is_object && site.in_team), ..*target };
        let advised = Recipes::Advised(Advice::learned(&self.knowledge, self.eager));
        let usage = self.tuning.usage(NestKey::new(nest, &site.file, &site.function));
        let situation = Situation {
            targets: self.targets.iter().map(with_threads).collect(),
            destination: self.destination,
            sizes: None,
            usage: usage.as_ref(),
            // `run` finds that out by timing.
            baseline: Baseline {
                host: self.host,
                is_threaded: site.threaded && !site.in_team && is_object,
                seconds: None,
            },
            recipes: self.forced.as_ref().map_or(advised, Recipes::Given),
            repaid_within: None,
            is_tried: &|_| false,
        };
        let inputs = (nest, &situation.targets, situation.baseline, self.eager, &self.forced, &usage);
        let cache =
            self.cache.as_ref().map(|(cache, knowledge)| (cache, Key::of(&("decision", inputs, knowledge))));
        if let Some(cached) = cache.and_then(|(cache, key)| cache.get(Shelf::Analyses, key)) {
            return Ok(cached);
        }
        match contain(|| optimize(&AnalysedNest::new(nest.clone()), &situation))
            .map_err(Refusal::Internal)
            .flatten()
        {
            Ok(decision) => {
                let is_quick = matches!(decision.as_written, Verdict::Kept(Kept::TooShort(_) | Kept::Cold))
                    && decision.dense.as_ref().is_none_or(|dense| dense.verdict.optimized().is_none());
                cache
                    .filter(|_| !is_quick)
                    .inspect(|&(cache, key)| cache.put(Shelf::Analyses, key, &decision));
                Ok(decision)
            }
            Err(bug) if switched_on("NESTWISE_STRICT") => bail!("{bug}"),
            Err(bug) => Ok(Decision::kept(bug.into())),
        }
    }

    /// The sites of a file that seem to be edited forms of nests that were timed for the tuning.
    pub fn edited_since_tuning<'a>(&self, sites: &'a [Site]) -> Vec<&'a Site> {
        let keyed =
            |site: &'a Site| Some((site, NestKey::new(site.whole_nest()?, &site.file, &site.function)));
        let present: Vec<(&Site, NestKey)> = sites.iter().filter_map(keyed).collect();
        let timed = self.tuning.warm.iter().filter(|(_, usage)| usage.timed.is_some()).map(|(key, _)| key);
        let lost: Vec<&NestKey> =
            timed.filter(|timed| present.iter().all(|(_, key)| key != *timed)).collect();
        let is_edited = |key: NestKey| {
            self.tuning.usage(key).is_none() && lost.iter().any(|lost| lost.function == key.function)
        };
        present.into_iter().filter(|(_, key)| is_edited(*key)).map(|(site, _)| site).collect()
    }
}

/// Past a limit, or a team's region in which the loops that gain may hide among those that do not.
fn is_too_much_for_one_recipe(site: &Site, decision: &Decision) -> bool {
    match decision.main_verdict() {
        Verdict::Kept(Kept::Refused(Refusal::Limit(_))) => true,
        Verdict::Kept(Kept::NoGain(_) | Kept::NoCandidate) => site.shared_loops > 1,
        _ => false,
    }
}

pub(crate) fn pinned_file() -> Option<PathBuf> {
    std::env::var_os("NESTWISE_KB").filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn pinned_tuning() -> Result<Option<Tuning>, UnusablePin> {
    pinned_file()
        .filter(|path| Tuning::is_at(path))
        .map(|path| Tuning::read(&path))
        .transpose()
        .map_err(UnusablePin)
}

/// Changes whenever the knowledge that `cc` reads does.
pub(crate) fn knowledge_key() -> Key {
    match pinned_file() {
        Some(pinned) => Key::of(&fs::read(pinned).ok()),
        None => Key::of(&Store::home().map_or(0, |store| store.revision())),
    }
}

/// A pinned file is read at once, since it may be unusable.
fn knowledge(scope: Scope) -> Result<LazyKnowledge, UnusablePin> {
    if pinned_tuning()?.is_some() {
        return Ok(LazyCell::new(Box::new(Knowledge::built_in)));
    }
    let pinned = pinned_file().map(|path| Knowledge::pinned(&path)).transpose().map_err(UnusablePin)?;
    let stored = move || Store::home().map_or_else(|_| Knowledge::built_in(), |store| store.knowledge(scope));
    Ok(LazyCell::new(Box::new(move || {
        let knowledge = pinned.unwrap_or_else(stored);
        knowledge.warning().inspect(|warning| tracing::warn!("{warning}"));
        knowledge
    })))
}
