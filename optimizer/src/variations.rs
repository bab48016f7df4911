//! Recipes near one that worked elsewhere. The cost model decides whether any is better.

use nestwise_transforms::{Recipe, Step, StepKind};

/// For a sum loop that a precedent left whole, whose panels would outgrow the cache in a larger nest.
const SUM_TILE: i64 = 256;

/// With the steps that do nothing on many nests, and so are missing from what those recorded. The first that is legal
/// stands for the recipe.
pub fn completed(recipe: &Recipe, has_threads: bool) -> Vec<Recipe> {
    let stored = recipe.has(StepKind::Schedule).then(|| with(StepKind::Store, recipe)).flatten();
    let serial = stored.as_ref().unwrap_or(recipe).without(StepKind::Parallelize);
    let threaded = match recipe.has(StepKind::Parallelize) {
        true => Some(stored.unwrap_or_else(|| recipe.clone())),
        false => with(StepKind::Parallelize, &serial),
    };
    threaded.filter(|_| has_threads).into_iter().chain([serial]).collect()
}

/// Each has a kind of step less, a step more, or a tile for its sum.
pub fn of(recipe: &Recipe) -> Vec<Recipe> {
    let kinds = StepKind::ALL.into_iter().filter(|&kind| recipe.has(kind) && kind != StepKind::Parallelize);
    let longer = [StepKind::Sink, StepKind::Pack, StepKind::Prefetch]
        .into_iter()
        .filter_map(|kind| with(kind, recipe));
    kinds.map(|kind| recipe.without(kind)).chain(longer).chain(with_sum_tiled(recipe)).collect()
}

fn with(kind: StepKind, recipe: &Recipe) -> Option<Recipe> {
    let mut steps = recipe.steps().to_vec();
    let at = if matches!(kind, StepKind::Pack | StepKind::Prefetch | StepKind::Parallelize) {
        steps.len()
    } else {
        0
    };
    steps.insert(at, Step::new(kind, Vec::new()).ok().filter(|_| !recipe.has(kind))?);
    Recipe::new(steps).ok()
}

fn with_sum_tiled(recipe: &Recipe) -> Option<Recipe> {
    let mut steps = recipe.steps().to_vec();
    let tile = steps.iter_mut().rfind(|step| step.kind() == StepKind::Tile)?;
    let &[reuse, lane, sum, other] = tile.arguments() else { return None };
    *tile = Step::new(StepKind::Tile, vec![reuse, lane, SUM_TILE, other])
        .ok()
        .filter(|_| sum == 0 || sum > SUM_TILE)?;
    Recipe::new(steps).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(recipes: Vec<Recipe>) -> Vec<String> {
        recipes.into_iter().map(String::from).collect()
    }

    #[test]
    fn threads_are_tried_first_where_there_are_any() {
        let scheduled = "schedule; vectorize(lane, 2)".parse().unwrap();
        let serial = "store; schedule; vectorize(lane, 2)";
        assert_eq!(texts(completed(&scheduled, true)), [format!("{serial}; parallelize"), serial.into()]);
        assert_eq!(texts(completed(&"parallelize".parse().unwrap(), false)), ["normal"]);
    }

    #[test]
    fn variations_drop_a_step_add_one_or_bound_the_panel() {
        let varied = texts(of(&"tile(0, 64, 0, 0); pack".parse().unwrap()));
        assert_eq!(
            varied,
            [
                "pack",
                "tile(0, 64, 0, 0)",
                "sink; tile(0, 64, 0, 0); pack",
                "tile(0, 64, 0, 0); pack; prefetch",
                "tile(0, 64, 256, 0); pack"
            ]
        );
    }
}
