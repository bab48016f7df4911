//! The strategy `learned`: recipes whose sub-area is near the best on all of the closest nests.
//!
//! The paper counts the points that improve on the original. Here nearly all do, by anything from
//! a few percent to many times, so a point is judged by its *loss*: the logarithm of its time over
//! its own nest's best time.
//!
//! 1. The nearest nests make a virtual category, with weights that fall exponentially with distance.
//! 2. Each proposes its best points from several areas. So does any recipe that most of them tried.
//! 3. A proposal's loss on a nest is that of the trials around it, once the steps that never
//!    applied to that nest are dropped. With no trial near, it is the nest's typical loss.
//! 4. Proposals are ranked by weighted loss, with a charge for repeating an area, because a recipe
//!    that is illegal on the new nest usually takes its area with it.
//! 5. If the first few are all illegal, the nearest nests were less alike than they looked. So the best
//!    recipe of each nest in a wider circle comes next. Some general recipes close the list.

use std::collections::{HashMap, HashSet};

use nestwise_features::{Feature, Features};
use nestwise_transforms::{NORMAL_FORM_VERSION, Recipe};

use crate::profile::{EXPLORED, Profile, Ranking, Trial};
use crate::recipe_space::Point;
use crate::{Backend, Basis, Choice, Precedent, Query, Weights};

const NEIGHBOURS: usize = 8;
/// Nests with few trials, as ordinary runs leave them, are counted apart so that they crowd out no other.
const UNEXPLORED_NEIGHBOURS: usize = 3;
/// A neighbour this much farther than the nearest has 1/e of its weight.
const REACH: f32 = 12.0;
/// The reach grows by this share of the nearest's distance: without a close precedent, average more.
const REACH_GROWTH: f32 = 0.25;
/// Far neighbours still break ties.
const LEAST_WEIGHT: f32 = 0.004;
/// Beyond the first few, a neighbour with this share of the heaviest's weight is not worth the time.
const NEGLIGIBLE: f32 = 0.02;
const LEAST_NEIGHBOURS: usize = 4;
const SHARED_PROPOSALS: usize = 32;
const CHOICES: usize = 16;
const FIRST_CHOICES: usize = 5;
const WIDER_CIRCLE: usize = 12;
const CLEAR_SPEED_UP: f64 = 1.5;
/// In recipe space: trials within about this distance of each other smooth out each other's noise.
const SUB_AREA: f32 = 8.0;
/// A trial this far away says as much as the typical loss does.
const HORIZON: f32 = 70.0;
/// A step that a nest never had may be inapplicable there, or only untried.
const DROPPED_STEP_LOSS: f32 = 0.02;
/// One disaster must not outvote all other neighbours.
const GREATEST_LOSS: f32 = 2.5;
const REPEATED_AREA_LOSS: f32 = 0.1;
/// Losses count half when the nearest nest is this far.
const TRUSTED_DISTANCE: f32 = 30.0;
/// A nest of unknown size is taken to be large, since that is where the time goes.
const USUAL_SIZES: [(Feature, u64); 4] =
    [(Feature::Size, 13), (Feature::Trips, 512), (Feature::Footprint, 8 << 20), (Feature::ShortSizes, 0)];

pub(crate) struct Neighbour<'a> {
    pub profile: &'a Profile,
    /// They sum to 1.
    weight: f32,
}

pub(crate) struct Scored<'a> {
    pub trial: &'a Trial,
    pub loss: f32,
}

pub(crate) fn choices(profiles: &[Profile], weights: &Weights, query: &Query) -> Vec<Choice> {
    let usual = USUAL_SIZES.iter().fold(Features::default(), |usual, &(size, count)| usual.with(size, count));
    let query = &Query { features: query.features.or(&usual), ..query.clone() };
    let weights = weights.known_in(&query.features);
    let neighbours = neighbours(profiles.iter(), &weights, query);
    let mut estimate = |trial: &Trial, profile: &Profile| estimate(trial, profile.ranking());
    let ranked = diverse(score(&neighbours, &query.features, &mut estimate));
    let mut choices: Vec<Choice> =
        ranked.iter().map(|scored| choice(scored, &neighbours, &weights, query)).collect();

    let mut with_loss = |choice: Choice| {
        let trial = Trial::new(&choice.recipe.as_ref()?.to_string(), 0.0)?;
        Some(Choice { loss: weighted_loss(&trial, &neighbours, &mut estimate), ..choice })
    };
    let after_first = FIRST_CHOICES.min(choices.len());
    choices.splice(
        after_first..after_first,
        wider_circle(profiles, &weights, query).into_iter().filter_map(&mut with_loss),
    );
    choices.extend(Recipe::starting_points().into_iter().map(Some).map(Choice::guess).filter_map(with_loss));

    let distance = neighbours
        .first()
        .map_or(0, |nearest| weights.distance(&query.features, &nearest.profile.subject.features));
    let trust = 1.0 / (1.0 + (distance as f32 / TRUSTED_DISTANCE).powi(4));
    choices.iter_mut().for_each(|choice| choice.loss *= trust);
    choices
}

/// The best recipe of each of the nearest nests, nearest first.
fn wider_circle(profiles: &[Profile], weights: &Weights, query: &Query) -> Vec<Choice> {
    let gained = |profile: &&Profile| profile.is_explored() && profile.best_speedup() > Some(CLEAR_SPEED_UP);
    let distance = |profile: &Profile| weights.distance(&query.features, &profile.subject.features);
    let mut circle: Vec<(u32, &Profile)> = Vec::new();
    for profile in profiles.iter().filter(gained) {
        let distance = distance(profile);
        if circle.get(WIDER_CIRCLE - 1).is_none_or(|last| distance < last.0) {
            circle.insert(circle.partition_point(|other| other.0 <= distance), (distance, profile));
            circle.truncate(WIDER_CIRCLE);
        }
    }
    let best = |(_, profile): (u32, &Profile)| {
        let (recipe, speedup) = profile.speedups().next()?;
        let similarity = weights.similarity(&query.features, &profile.subject.features);
        let precedents =
            vec![Precedent { program: profile.subject.name(), similarity, speedup: Some(speedup) }];
        Some(Choice {
            basis: Basis::Precedent,
            speedup: Some(speedup),
            precedents,
            ..Choice::guess(Some(recipe))
        })
    };
    circle.into_iter().filter_map(best).collect()
}

/// The heaviest first.
pub(crate) fn neighbours<'a>(
    profiles: impl Iterator<Item = &'a Profile>,
    weights: &Weights,
    query: &Query,
) -> Vec<Neighbour<'a>> {
    let (mut explored, mut unexplored) = (Vec::new(), Vec::new());
    for profile in profiles {
        let (nearest, most): (&mut Vec<(u32, &Profile)>, _) = if profile.is_explored() {
            (&mut explored, NEIGHBOURS)
        } else {
            (&mut unexplored, UNEXPLORED_NEIGHBOURS)
        };
        let distance = weights.distance(&query.features, &profile.subject.features);
        // One recipe with nothing to compare it to says nothing.
        let ranks = profile.rates.len() > 1 || profile.original.is_some();
        if !ranks || nearest.get(most - 1).is_some_and(|last| last.0 <= distance) {
            continue;
        }
        let distance = distance + unlike_conditions(profile, query);
        nearest.insert(nearest.partition_point(|other| other.0 <= distance), (distance, profile));
        nearest.truncate(most);
    }
    let Some(least) = explored.first().or(unexplored.first()).map(|nearest| nearest.0) else {
        return Vec::new();
    };
    let reach = REACH + REACH_GROWTH * least as f32;
    let weigh = |(distance, profile): (u32, &'a Profile)| {
        let closeness = (-(distance.saturating_sub(least) as f32) / reach).exp().max(LEAST_WEIGHT);
        let confidence = (profile.rates.len() as f32 / (2 * EXPLORED) as f32).min(1.0);
        Neighbour { profile, weight: closeness * confidence }
    };
    let mut neighbours: Vec<Neighbour> = explored.into_iter().chain(unexplored).map(weigh).collect();
    neighbours.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let heard = neighbours.partition_point(|neighbour| neighbour.weight > NEGLIGIBLE * neighbours[0].weight);
    neighbours.truncate(heard.max(LEAST_NEIGHBOURS));
    let total: f32 = neighbours.iter().map(|neighbour| neighbour.weight).sum();
    neighbours.iter_mut().for_each(|neighbour| neighbour.weight /= total);
    neighbours
}

/// What makes a profile only a hint, in the units of feature weights.
fn unlike_conditions(profile: &Profile, query: &Query) -> u32 {
    let there = &profile.conditions;
    let differences = [
        (profile.subject.nest != query.nest, 4),
        ((there.threads > 1) != (query.threads > 1), 8),
        ((there.backend == Backend::Cranelift) != (query.backend == Backend::Cranelift), 16),
        (there.code_version != query.code_version, 6),
        (there.normal_form_version != NORMAL_FORM_VERSION, 12),
    ];
    let machine = query.machine.as_ref().map_or(0, |here| 2 * here.unlikeness(&there.machine));
    machine + differences.iter().map(|&(differs, cost)| u32::from(differs) * cost).sum::<u32>()
}

fn proposals<'a>(neighbours: &[Neighbour<'a>], features: &Features) -> Vec<&'a Trial> {
    let mut proposals = Vec::new();
    let mut shared: HashMap<u64, (usize, f32, &Trial)> = HashMap::new();
    for neighbour in neighbours {
        let ranking = neighbour.profile.ranking();
        let count = 3 + (32.0 * neighbour.weight) as usize;
        // First, so that they win ties.
        let has_sums = features.get(Feature::SumLoops) > Some(0);
        proposals.extend(ranking.completions.iter().take(if has_sums { count / 2 } else { 0 }));
        proposals.extend(ranking.proposals.iter().take(count).map(|&at| &ranking.trials[at]));
        for trial in ranking.trials.iter().take_while(|trial| trial.loss < ranking.typical_loss) {
            let entry = shared.entry(trial.key).or_insert((0, 0.0, trial));
            *entry = (entry.0 + 1, entry.1 + neighbour.weight * (ranking.typical_loss - trial.loss), trial);
        }
    }
    let mut shared: Vec<_> = shared.into_values().filter(|entry| entry.0 > 1).collect();
    shared.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.2.recipe.cmp(&b.2.recipe)));
    proposals.extend(shared.iter().take(SHARED_PROPOSALS).map(|entry| entry.2));
    let mut seen = HashSet::new();
    proposals.retain(|trial| seen.insert(trial.key));
    proposals
}

/// The least loss first.
pub(crate) fn score<'a>(
    neighbours: &[Neighbour<'a>],
    features: &Features,
    estimate: &mut dyn FnMut(&Trial, &Profile) -> f32,
) -> Vec<Scored<'a>> {
    let score = |trial| Scored { trial, loss: weighted_loss(trial, neighbours, estimate) };
    let mut scored: Vec<Scored> = proposals(neighbours, features).into_iter().map(score).collect();
    scored.sort_by(|a, b| a.loss.total_cmp(&b.loss));
    scored
}

fn weighted_loss(
    trial: &Trial,
    neighbours: &[Neighbour],
    estimate: &mut dyn FnMut(&Trial, &Profile) -> f32,
) -> f32 {
    neighbours
        .iter()
        .map(|neighbour| neighbour.weight * estimate(trial, neighbour.profile).min(GREATEST_LOSS))
        .sum()
}

/// The loss that a recipe would have on a nest.
pub(crate) fn estimate(trial: &Trial, ranking: &Ranking) -> f32 {
    let (point, dropped) = Point::within(&trial.recipe, ranking.applicable);
    let pull = |distance: f32| (distance + SUB_AREA).powi(-2);
    let (mut sum, mut total) = (pull(HORIZON) * ranking.typical_loss, pull(HORIZON));
    for (distance, at) in nearest::<3>(&point, ranking) {
        sum += pull(distance as f32) * ranking.trials[at].loss;
        total += pull(distance as f32);
    }
    sum / total + DROPPED_STEP_LOSS * dropped as f32
}

/// The distances and indices of the nearest trials.
fn nearest<const COUNT: usize>(
    point: &Point,
    ranking: &Ranking,
) -> impl Iterator<Item = (u32, usize)> + use<COUNT> {
    let mut found = [(u32::MAX, 0); COUNT];
    for (at, other) in ranking.points.iter().enumerate() {
        let mut entry = (point.distance(other), at);
        if entry.0 < found[COUNT - 1].0 {
            for slot in &mut found {
                if entry < *slot {
                    std::mem::swap(slot, &mut entry);
                }
            }
        }
    }
    found.into_iter().filter(|entry| entry.0 != u32::MAX)
}

fn diverse(scored: Vec<Scored>) -> Vec<Scored> {
    let mut repeats: HashMap<&str, f32> = HashMap::new();
    let mut charged = Vec::new();
    for entry in scored {
        let earlier = repeats.entry(&entry.trial.area).or_default();
        charged.push((entry.loss + REPEATED_AREA_LOSS * *earlier * *earlier, entry));
        *earlier += 1.0;
    }
    charged.sort_by(|a, b| a.0.total_cmp(&b.0));
    charged.into_iter().take(CHOICES).map(|(_, entry)| entry).collect()
}

fn choice(
    &Scored { trial, loss }: &Scored,
    neighbours: &[Neighbour],
    weights: &Weights,
    query: &Query,
) -> Choice {
    let (mut precedents, mut gain, mut timed) = (Vec::new(), 0.0, 0.0);
    for Neighbour { profile, weight } in neighbours.iter().take(3).filter(|neighbour| neighbour.weight > 0.05)
    {
        let ranking = profile.ranking();
        let closest = nearest::<1>(&Point::within(&trial.recipe, ranking.applicable).0, ranking).next();
        let there =
            closest.zip(ranking.original_loss).map(|((_, at), original)| original - ranking.trials[at].loss);
        if let Some(there) = there {
            (gain, timed) = (gain + weight * there, timed + weight);
        }
        precedents.push(Precedent {
            program: profile.subject.name(),
            similarity: weights.similarity(&query.features, &profile.subject.features),
            speedup: there.map(|gain| f64::from(gain).exp()),
        });
    }
    let speedup = (timed > 0.0).then(|| f64::from(gain / timed).exp());
    Choice { basis: Basis::Precedent, speedup, loss, precedents, ..Choice::guess(Some(trial.recipe.clone())) }
}
