//! Makes the shipped knowledge: `ship TRAINED.nwkb OUT.nwkb`. The new trials replace their kernels' from the same machine.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::Path;

use nestwise_kb::{Archive, Instance, Weights};

/// To stay under the file's limit, a nest keeps its best so many recipes, and as many of the rest.
const KEPT_TRIALS: usize = 25;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [trained, output] = &arguments[..] else { return Err("usage: ship TRAINED.nwkb OUT.nwkb".into()) };
    let new = Archive::read(Path::new(trained))?.instances();
    let origin =
        |instance: &Instance| (instance.conditions.machine.clone(), instance.subject.program.clone());
    let retrained: BTreeSet<_> = new.iter().map(origin).collect();
    let mut old = Archive::built_in().instances();
    let kernels: BTreeSet<_> = old.iter().map(|instance| instance.subject.program.clone()).collect();
    old.retain(|instance| !retrained.contains(&origin(instance)));

    let mut searches: BTreeMap<_, Vec<Instance>> = BTreeMap::new();
    for instance in old.into_iter().chain(new) {
        let key = (instance.subject.nest, instance.work.to_bits(), instance.conditions.clone());
        searches.entry(key).or_default().push(instance);
    }
    let kept: Vec<Instance> = searches.into_values().flat_map(thinned).collect();
    let mut archive = Archive::of(&kept);
    // A new fit moves the choices for every nest, which a few kernels are no reason for.
    let is_broad = 2 * retrained.len() > kernels.len();
    archive.weights = if is_broad { Some(Weights::fit(&kept)) } else { Archive::built_in().weights };
    println!("{} instances", archive.len());
    Ok(archive.write(Path::new(output))?)
}

fn thinned(mut trials: Vec<Instance>) -> Vec<Instance> {
    // A later measurement replaces an earlier one.
    trials.sort_by_cached_key(|trial| (trial.recipe.as_ref().map(ToString::to_string), !trial.recorded));
    trials.dedup_by(|a, b| a.recipe == b.recipe);
    trials.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let rest = trials.split_off(trials.len().min(KEPT_TRIALS));
    let step = rest.len().div_ceil(KEPT_TRIALS).max(1);
    trials.into_iter().chain(rest.into_iter().step_by(step)).collect()
}
