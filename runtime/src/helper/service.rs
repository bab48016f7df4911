//! What the helper process does.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use nestwise_compiler::Backend;
use nestwise_compiler::lower::{CODE_VERSION, lower};
use nestwise_features::Features;
use nestwise_ir::Nest;
use nestwise_kb::{self as kb, Conditions, Instance, Knowledge, Origin, Query, Scope, Store, Subject};
use nestwise_transforms::{Analysis, Refusal, Traits};

use super::process::{Channel, become_idle};
use super::{Answer, Compiled, Job, Measured, Order, Outcome, Wish, Workshop};
use crate::encoding::{decode, encode};
use crate::{BuildError, Decision, Request, choose, contain};

/// Whoever ran the program may delete a temporary home at once, and a new file would make that fail.
const PAUSE_AFTER_EXIT: Duration = Duration::from_millis(100);

struct Service<'a> {
    workshop: &'a Workshop,
    knowledge: OnceCell<Result<Knowledge, kb::Error>>,
    analyses: HashMap<u128, Result<Analysis, Refusal>>,
}

pub(super) fn serve(workshop: &Workshop, channel: &Channel) {
    let mut service = Service { workshop, knowledge: OnceCell::new(), analyses: HashMap::new() };
    let (mut grown_store, mut later) = (None, Vec::new());
    // A reply may find the program gone; the jobs that it left are still done.
    while let Some(job) = channel.receive().ok().and_then(|message| decode(&message)) {
        match job {
            Job::Prepare => _ = contain(|| _ = service.knowledge()),
            Job::Compile(nest, order) => {
                let answer = service.answer(&nest, &order);
                if channel.has_hung_up() {
                    sleep(PAUSE_AFTER_EXIT);
                }
                workshop.remember(nest.hash(), &order, &answer);
                _ = channel.send(&encode(&answer));
            }
            Job::Later(orders) => {
                later = orders;
                break;
            }
            Job::Record(outcomes) => {
                let stored = service.record(&outcomes);
                let warning =
                    stored.as_ref().err().map(|error| format!("this run's outcomes are lost: {error}"));
                _ = channel.send(&encode(&warning));
                grown_store = stored.ok();
            }
        }
    }
    if grown_store.is_some() || !later.is_empty() {
        sleep(PAUSE_AFTER_EXIT);
        _ = grown_store.map(|store| store.maintain());
        service.fill_cache(&later);
    }
}

impl Service<'_> {
    fn knowledge(&self) -> &Result<Knowledge, kb::Error> {
        self.knowledge.get_or_init(|| Knowledge::open(Scope::Everything))
    }

    fn traits(&mut self, nest: &Nest) -> Option<Traits> {
        let analysis = self.analyses.entry(nest.hash()).or_insert_with(|| {
            contain(|| Analysis::new(nest)).unwrap_or_else(|bug| Err(Refusal::Internal(bug)))
        });
        contain(|| Some(analysis.as_ref().ok()?.traits())).ok().flatten()
    }

    fn answer(&mut self, nest: &Nest, order: &Order) -> Answer {
        let _span = tracing::debug_span!("order", ?order).entered();
        let (began, traits) = (Instant::now(), self.traits(nest));
        let outcome = match contain(|| self.compile(nest, order)) {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(Refusal::Internal(bug))) | Err(bug) => Outcome::Failed(bug),
            Ok(Err(refusal)) => Outcome::Refused(refusal.to_string()),
        };
        let warning = self.knowledge.get().and_then(|knowledge| match knowledge {
            Ok(knowledge) => knowledge.warning().map(String::from),
            Err(error) => Some(error.to_string()),
        });
        Answer { outcome, traits, seconds: began.elapsed().as_secs_f64(), warning }
    }

    fn fill_cache(&mut self, orders: &[(Nest, Order)]) {
        become_idle();
        let workshop = self.workshop;
        for (nest, order) in orders {
            let is_wanted = workshop.cache.folder().is_some_and(|folder| folder.exists());
            if is_wanted && workshop.cached_answer(nest.hash(), order).is_none() {
                workshop.remember(nest.hash(), order, &self.answer(nest, order));
            }
        }
    }

    fn compile(&self, nest: &Nest, order: &Order) -> Result<Outcome<Compiled>, Refusal> {
        let (workshop, hash, generator) = (self.workshop, nest.hash(), order.generator);
        let analysis = self.analyses[&hash].as_ref().map_err(Refusal::clone)?;
        let (plan, kernel) = match &order.wish {
            Wish::Recipe(recipe) => (analysis.plan(recipe)?, None),
            Wish::Advice { parameters, eager } => {
                let Ok(knowledge) = self.knowledge() else { return Ok(Outcome::Unanswered) };
                let features = Features::of(nest, &analysis.traits()).with_sizes(nest, parameters);
                let mut query = Query::new(hash, features, workshop.threads as u32, CODE_VERSION);
                query.backend = recorded_as(Some(generator.backend()));
                let (strategy, seed) = (workshop.strategy, workshop.seed);
                let request = Request { query: &query, strategy, seed, eager: *eager, tried: &order.tried };
                match choose(analysis, knowledge, &request, workshop.target(generator))? {
                    Decision::Transform(chosen) => (chosen.plan, Some(chosen.kernel)),
                    Decision::Keep(_) => return Ok(Outcome::Kept("no recipe is expected to gain".into())),
                }
            }
        };
        if order.tried.contains(plan.recipe()) {
            return Ok(Outcome::Kept("the recipe has been tried".into()));
        }
        if let Some(compiled) = workshop.cached_code(hash, plan.recipe(), generator) {
            return Ok(Outcome::Built(compiled));
        }
        let kernel = kernel.map_or_else(|| lower(&plan, workshop.target(generator)), Ok)?;
        Ok(match generator.generate(&kernel, Some(&workshop.host_compiler)) {
            Ok(artifact) => Outcome::Built(Compiled {
                recipe: plan.recipe().clone(),
                guard: plan.guard().clone(),
                artifact,
            }),
            Err(BuildError::Io(_)) => Outcome::Unanswered,
            Err(bug) => Outcome::Failed(format!("{bug} (recipe `{}`)", plan.recipe())),
        })
    }

    fn record(&mut self, outcomes: &[Measured]) -> Result<Store, kb::Error> {
        let mut instances = Vec::new();
        for Measured { nest, function, traits, parameters, rates } in outcomes {
            let Some(traits) = traits.clone().or_else(|| self.traits(nest)) else { continue };
            let subject =
                Subject::new(nest, Features::of(nest, &traits).with_sizes(nest, parameters), function);
            let work = nest.work(parameters);
            for (variant, rate) in rates {
                let (recipe, backend) =
                    variant.clone().map(|(recipe, made)| (recipe, made.backend())).unzip();
                let conditions =
                    Conditions::here(self.workshop.threads as u32, recorded_as(backend), CODE_VERSION);
                instances.push(Instance::new(&subject, &conditions, Origin::Run, recipe, rate * work, work));
            }
        }
        let store = Store::home()?;
        store.append(&instances)?;
        Ok(store)
    }
}

/// A back end, or with `None` the host compiler, as the knowledge base names it.
pub fn recorded_as(backend: Option<Backend>) -> kb::Backend {
    match backend {
        None => kb::Backend::Host,
        Some(Backend::Cranelift) => kb::Backend::Cranelift,
        Some(Backend::Wide) => kb::Backend::Wide,
        Some(Backend::C) => kb::Backend::C,
    }
}
