//! Times opening knowledge and choosing a recipe, on made-up instances.
//!
//! `cargo run --release -p nestwise-kb --example selection [INSTANCES...]`

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use nestwise_features::{Feature, Features};
use nestwise_kb::{Backend, Conditions, Instance, Knowledge, Origin, Query, Scope, Store, Strategy, Subject};
use nestwise_transforms::Recipe;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const TRIALS_PER_NEST: usize = 125;
const SHARED_RECIPES: usize = 40;
const QUERIES: usize = 300;
const WORK: f64 = 1e8;

fn main() -> Result<(), Box<dyn Error>> {
    let mut sizes: Vec<usize> =
        std::env::args().skip(1).map(|word| word.parse()).collect::<Result<_, _>>()?;
    if sizes.is_empty() {
        sizes = vec![10_000, 100_000, 1_000_000];
    }
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let (built_in, opening) = timed(Knowledge::built_in);
    println!("built in: open {opening:.1} ms");
    report(&built_in, &mut rng);
    for size in sizes {
        let home = tempfile::tempdir()?;
        let store = Store::at(home.path());
        fill(&store, size, &mut rng)?;
        store.snapshot()?;
        let (knowledge, opening) = timed(|| store.knowledge(Scope::Everything));
        println!("{size} instances: open {opening:.1} ms");
        report(&knowledge, &mut rng);
    }
    Ok(())
}

fn fill(store: &Store, size: usize, rng: &mut impl Rng) -> Result<(), nestwise_kb::Error> {
    let shared: Vec<Recipe> = (0..SHARED_RECIPES).map(|_| Recipe::random(rng)).collect();
    let conditions = Conditions::here(2, Backend::Wide, 1);
    for _ in 0..size / TRIALS_PER_NEST {
        let subject = Subject { nest: rng.random(), features: random_features(rng), ..Subject::default() };
        let trial = |at: usize| {
            let recipe =
                at.checked_sub(1).map(|at| shared.get(at).cloned().unwrap_or_else(|| Recipe::random(rng)));
            let seconds = if recipe.is_some() { rng.random_range(-3.0..1.0f64).exp() } else { 1.0 };
            Instance::new(&subject, &conditions, Origin::Train, recipe, seconds, WORK)
        };
        store.append(&(0..TRIALS_PER_NEST).map(trial).collect::<Vec<_>>())?;
    }
    Ok(())
}

/// The first query near a nest also parses that nest's recipes, so it is timed apart.
fn report(knowledge: &Knowledge, rng: &mut impl Rng) {
    for strategy in [Strategy::Learned, Strategy::Iblo] {
        let (mut first, mut again) = (Vec::new(), Vec::new());
        for _ in 0..QUERIES {
            let query = Query::new(rng.random(), random_features(rng), 2, 1);
            first.push(timed(|| knowledge.candidates(&query, strategy, 0)).1);
            again.push(timed(|| knowledge.candidates(&query, strategy, 0)).1);
        }
        println!(
            "  {strategy}: median {:.3} ms for a new query, {:.3} ms repeated",
            median(first),
            median(again)
        );
    }
}

fn random_features(rng: &mut impl Rng) -> Features {
    let features = Feature::ALL.iter().fold(Features::default(), |features, &feature| {
        features.with(feature, rng.random_range(0..if feature.buckets() == 2 { 2 } else { 12 }))
    });
    features.with_work(WORK)
}

/// In milliseconds.
fn timed<T>(action: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (black_box(action()), start.elapsed().as_secs_f64() * 1e3)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
