//! Random recipes for small problems.

use nestwise_transforms::{Recipe, Step, StepKind};
use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};

/// What searches try, and what they never would.
pub fn draw(rng: &mut impl Rng) -> Recipe {
    let mut steps: Vec<Step> = match rng.random_range(0..10) {
        0..4 => Recipe::random(rng).steps().into(),
        4..6 => Recipe::starting_points().choose(rng).unwrap().steps().into(),
        6..8 => Recipe::starting_points().choose(rng).unwrap().mutate(rng).mutate(rng).steps().into(),
        _ => (0..rng.random_range(1..4)).map(|_| any_step(rng)).collect(),
    };
    if rng.random_bool(0.2) {
        steps.insert(rng.random_range(0..=steps.len()), any_step(rng));
    }
    if rng.random_bool(0.05) {
        steps.shuffle(rng);
    }
    // Tiles of the usual sizes would swallow these loops whole.
    for step in steps.iter_mut().filter(|step| step.kind() == StepKind::Tile) {
        let small = |&size: &i64| {
            if size == 0 { 0 } else { *[2, 3, 4, 5, 8, 8, 16, 16, 24, 32].choose(rng).unwrap() }
        };
        *step = Step::new(StepKind::Tile, step.arguments().iter().map(small).collect()).unwrap();
    }
    Recipe::new(steps).unwrap_or_default()
}

fn any_step(rng: &mut impl Rng) -> Step {
    let kind = *StepKind::ALL.choose(rng).unwrap();
    Step::new(
        kind,
        kind.parameters().iter().map(|parameter| *parameter.values().choose(rng).unwrap()).collect(),
    )
    .unwrap()
}
