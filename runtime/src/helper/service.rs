//! What the helper process does.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use nestwise_compiler::Backend;
use nestwise_compiler::lower::CODE_VERSION;
use nestwise_features::Features;
use nestwise_ir::Nest;
use nestwise_kb::{self as kb, Conditions, Instance, Knowledge, Origin, Scope, Store, Subject};
use nestwise_optimizer::{Advice, AnalysedNest, Kept, Recipes, Situation, optimize, recorded_as};
use nestwise_transforms::{Recipe, Refusal, Traits};

use super::process::{Connection, become_idle};
use super::{Answer, CompileContext, Compiled, Job, Measured, Order, Outcome, RecipeSource};
use crate::{BuildError, contain};

/// Whoever ran the program may delete a temporary home at once, and a new file would make that fail.
const PAUSE_AFTER_EXIT: Duration = Duration::from_millis(100);

struct Service<'a> {
    context: &'a CompileContext,
    knowledge: OnceCell<Result<Knowledge, kb::Error>>,
    nests: HashMap<u128, AnalysedNest>,
}

pub(super) fn serve(context: &CompileContext, connection: &Connection) {
    let Ok(channel) = connection.channel() else { return };
    let mut service = Service { context, knowledge: OnceCell::new(), nests: HashMap::new() };
    let (mut grown_store, mut later) = (None, Vec::new());
    // A reply may find the program gone; the jobs that it left are still done.
    while let Ok(job) = channel.receive() {
        match job {
            Job::Prepare(nests) => {
                _ = contain(|| _ = service.knowledge());
                for nest in nests.iter().take_while(|_| !connection.is_ready_within(Duration::ZERO)) {
                    service.rehearse(nest);
                }
            }
            Job::Compile(nest, order) => {
                let answer = service.answer(&nest, &order);
                if connection.has_hung_up() {
                    sleep(PAUSE_AFTER_EXIT);
                }
                context.remember(nest.hash(), &order, &answer);
                _ = channel.send(&answer);
            }
            Job::Later(orders) => {
                later = orders;
                break;
            }
            Job::Record(outcomes) => {
                let stored = service.record(&outcomes);
                let warning =
                    stored.as_ref().err().map(|error| format!("this run's outcomes are lost: {error}"));
                _ = channel.send(&warning);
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
        let nest = self.nests.entry(nest.hash()).or_insert_with(|| AnalysedNest::new(nest.clone()));
        contain(|| Some(nest.analysis().ok()?.traits())).ok().flatten()
    }

    /// Decides for unknown sizes, which leaves the analysis and most plans ready for the real ones.
    fn rehearse(&mut self, nest: &Nest) {
        self.traits(nest);
        let (context, Ok(knowledge)) = (self.context, self.knowledge()) else { return };
        let advice =
            Advice { knowledge: &knowledge, strategy: context.strategy, seed: context.seed, eager: true };
        _ = contain(|| {
            optimize(&self.nests[&nest.hash()], &context.situation(Backend::Wide, Recipes::Advised(advice)))
        });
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
        let context = self.context;
        for (nest, order) in orders {
            let is_wanted = context.cache.folder().is_some_and(|folder| folder.exists());
            if is_wanted && context.cached_answer(nest.hash(), order).is_none() {
                context.remember(nest.hash(), order, &self.answer(nest, order));
            }
        }
    }

    fn compile(&self, nest: &Nest, order: &Order) -> Result<Outcome<Compiled>, Refusal> {
        let (context, hash, generator) = (self.context, nest.hash(), order.generator);
        let knowledge;
        let (recipes, sizes) = match &order.source {
            RecipeSource::Given(recipe) => (Recipes::Given(recipe), None),
            RecipeSource::Advice { parameters, eager, .. } => {
                let Ok(opened) = self.knowledge() else { return Ok(Outcome::Unanswered) };
                knowledge = opened;
                let (strategy, seed) = (context.strategy, context.seed);
                (
                    Recipes::Advised(Advice { knowledge: &knowledge, strategy, seed, eager: *eager }),
                    Some(&parameters[..]),
                )
            }
        };
        let mut situation = Situation {
            sizes,
            is_tried: &|recipe: &Recipe| order.tried.contains(recipe),
            ..context.situation(generator.backend(), recipes)
        };
        if let RecipeSource::Advice { original_seconds, .. } = order.source {
            situation.baseline.seconds = original_seconds;
        }
        let how = match optimize(&self.nests[&hash], &situation)?.into_result() {
            Ok(optimization) => optimization,
            Err(Kept::Refused(refusal)) => return Err(refusal),
            Err(why) => return Ok(Outcome::Kept(why.to_string())),
        };
        if let Some(compiled) = context.cached_code(hash, &how.recipe, generator) {
            return Ok(Outcome::Built(compiled));
        }
        Ok(match generator.generate(how.widest_kernel(), Some(&context.host_compiler)) {
            Ok(artifact) => Outcome::Built(Compiled { recipe: how.recipe, guard: how.guard, artifact }),
            Err(BuildError::Io(_)) => Outcome::Unanswered,
            Err(bug) => Outcome::Failed(format!("{bug} (recipe `{}`)", how.recipe)),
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
                    Conditions::here(self.context.threads as u32, recorded_as(backend), CODE_VERSION);
                instances.push(Instance::new(&subject, &conditions, Origin::Run, recipe, rate * work, work));
            }
        }
        let store = Store::home()?;
        store.append(&instances)?;
        Ok(store)
    }
}
