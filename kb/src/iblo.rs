//! Instance-based learning optimization, as in sections 4.1 to 4.3 and 5.1 of Long and O'Boyle,
//! "Adaptive Java Optimisation using Instance-Based Learning", ICS 2004.
//!
//! Nests with equal features form a *category*. A new nest takes its own category or else a
//! *virtual* one, merged from the three programs of the most similar categories that gained most.
//! Points with the same kinds of step form an *area*, whose *significance* is their mean speed-up.
//! The most significant area's improving points are divided evenly, again and again, until the
//! most crowded *sub-area* has only a few, and one of those is drawn at random.

use std::collections::BTreeMap;

use nestwise_features::{Feature, Features};
use nestwise_transforms::Recipe;
use rand::Rng;
use rand::seq::SliceRandom;

use crate::profile::Profile;
use crate::{Basis, Choice, Precedent};

const FEW_POINTS: usize = 6;
const SOURCE_PROGRAMS: usize = 3;
/// Equal points never part.
const MOST_DIVISIONS: usize = 8;
const CHOICES: usize = 24;

/// The paper gives none, but says that dependences count for more than counts.
pub(crate) fn weight(feature: Feature) -> u32 {
    use Feature::*;
    match feature {
        Depth => 4,
        Reuse | UniformDependences => 3,
        LinearAccess | Perfect | AbnormalExit | Calls | Conditional => 2,
        _ => 1,
    }
}

/// Equation 2: the sum of the weights of the features that match.
fn matching_weight<T: PartialEq>(features: impl Iterator<Item = (u32, T, T)>) -> u32 {
    features.filter(|(_, a, b)| a == b).map(|(weight, ..)| weight).sum()
}

/// As a share of all weights, so 1 means the same category.
pub(crate) fn similarity(a: &Features, b: &Features) -> f64 {
    let features = Feature::PAPER.iter().map(|&feature| (weight(feature), a.get(feature), b.get(feature)));
    f64::from(matching_weight(features)) / f64::from(Feature::PAPER.iter().copied().map(weight).sum::<u32>())
}

/// The profiles of each category, by its features.
#[derive(Debug, Default)]
pub(crate) struct Categories(pub BTreeMap<Features, Vec<usize>>);

pub(crate) struct Area<'a> {
    pub name: String,
    /// Equation 3.
    pub significance: f64,
    pub points: Vec<AreaPoint<'a>>,
}

pub(crate) struct AreaPoint<'a> {
    pub recipe: Recipe,
    pub speedup: f64,
    pub profile: &'a Profile,
}

/// A box in the unit cube, and the indices of the points in it.
#[derive(Debug)]
pub(crate) struct SubArea {
    pub corner: Vec<f64>,
    pub side: f64,
    pub members: Vec<usize>,
}

impl Categories {
    pub fn of(profiles: &[Profile]) -> Categories {
        let mut categories = Categories::default();
        for (at, profile) in profiles.iter().enumerate() {
            categories.0.entry(profile.subject.features.only(Feature::PAPER)).or_default().push(at);
        }
        categories
    }

    fn sources<'a>(&self, profiles: &'a [Profile], features: &Features) -> Vec<&'a Profile> {
        let timed = |members: &'_ [usize]| -> Vec<&'a Profile> {
            members.iter().map(|&at| &profiles[at]).filter(|profile| profile.original.is_some()).collect()
        };
        let own = self.0.get(&features.only(Feature::PAPER)).map_or(Vec::new(), |members| timed(members));
        if !own.is_empty() {
            return own;
        }
        let mut others: Vec<(f64, &Vec<usize>)> =
            self.0.iter().map(|(category, members)| (similarity(features, category), members)).collect();
        others.sort_by(|a, b| b.0.total_cmp(&a.0));
        let similar = others.iter().map(|other| timed(other.1)).filter(|members| !members.is_empty());
        let mut sources: Vec<&Profile> = similar.take(SOURCE_PROGRAMS).flatten().collect();
        sources.sort_by(|a, b| b.best_speedup().unwrap_or(0.0).total_cmp(&a.best_speedup().unwrap_or(0.0)));
        sources.truncate(SOURCE_PROGRAMS);
        sources
    }

    /// One point of each area in order of significance, so that an illegal one gives way to the next.
    pub fn choices(&self, profiles: &[Profile], features: &Features, rng: &mut impl Rng) -> Vec<Choice> {
        let mut choices = Vec::new();
        for area in areas(&self.sources(profiles, features)) {
            let mut members = area.densest().members;
            members.shuffle(rng);
            choices.extend(members.first().map(|&at| {
                let AreaPoint { recipe, speedup, profile } = &area.points[at];
                let similarity = similarity(features, &profile.subject.features);
                let speedup = Some(*speedup);
                let precedents = vec![Precedent { program: profile.subject.name(), similarity, speedup }];
                Choice { basis: Basis::Precedent, speedup, precedents, ..Choice::guess(Some(recipe.clone())) }
            }));
            if choices.len() == CHOICES {
                break;
            }
        }
        choices
    }
}

/// The areas of these profiles merged, the most significant first.
pub(crate) fn areas<'a>(profiles: &[&'a Profile]) -> Vec<Area<'a>> {
    let mut points: BTreeMap<String, Vec<AreaPoint>> = BTreeMap::new();
    for &profile in profiles {
        for (recipe, speedup) in profile.speedups() {
            points.entry(recipe.area()).or_default().push(AreaPoint { recipe, speedup, profile });
        }
    }
    let area = |(name, points): (String, Vec<AreaPoint<'a>>)| {
        let significance = points.iter().map(|point| point.speedup).sum::<f64>() / points.len() as f64;
        Area { name, significance, points }
    };
    let mut areas: Vec<Area> = points.into_iter().map(area).collect();
    areas.sort_by(|a, b| b.significance.total_cmp(&a.significance));
    areas
}

impl Area<'_> {
    /// Among the points that improve on the original.
    pub fn densest(&self) -> SubArea {
        let coordinates: Vec<Vec<f64>> = self.points.iter().map(|point| point.recipe.point()).collect();
        densest(&coordinates, (0..self.points.len()).filter(|&at| self.points[at].speedup > 1.0).collect())
    }
}

fn densest(points: &[Vec<f64>], members: Vec<usize>) -> SubArea {
    let mut sub_area = SubArea { corner: vec![0.0; points.first().map_or(0, Vec::len)], side: 1.0, members };
    for _ in 0..MOST_DIVISIONS {
        if sub_area.members.len() <= FEW_POINTS {
            break;
        }
        let parts = divide(points, &sub_area).into_iter();
        // Of equally crowded parts, the one with the earliest point: a program's fastest come first.
        let crowded = parts.min_by_key(|part| (usize::MAX - part.members.len(), part.members[0]));
        sub_area = crowded.unwrap_or(sub_area);
    }
    sub_area
}

/// Halves every side. Empty parts are left out.
fn divide(points: &[Vec<f64>], whole: &SubArea) -> Vec<SubArea> {
    let side = whole.side / 2.0;
    let mut parts: BTreeMap<Vec<bool>, Vec<usize>> = BTreeMap::new();
    for &at in &whole.members {
        let halves = points[at].iter().zip(&whole.corner).map(|(value, low)| *value >= low + side);
        parts.entry(halves.collect()).or_default().push(at);
    }
    let part = |(upper, members): (Vec<bool>, Vec<usize>)| {
        let corner = whole.corner.iter().zip(upper).map(|(low, upper)| if upper { low + side } else { *low });
        SubArea { corner: corner.collect(), side, members }
    };
    parts.into_iter().map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Figure 1: depth, arrays, references, statements, and whether there are dependences.
    const A: [u32; 5] = [1, 3, 3, 2, 0];
    const B: [u32; 5] = [2, 3, 4, 2, 1];
    const C: [u32; 5] = [2, 3, 5, 2, 0];
    const D: [u32; 5] = [2, 2, 5, 2, 1];
    const E: [u32; 5] = [2, 2, 5, 2, 1];

    fn weighted(weights: [u32; 5], a: [u32; 5], b: [u32; 5]) -> u32 {
        matching_weight((0..5).map(|at| (weights[at], a[at], b[at])))
    }

    #[test]
    fn figure_1_has_the_similarities_of_section_4_1() {
        assert_eq!([A, B, C, E].map(|program| weighted([1; 5], program, D)), [1, 3, 3, 5]);
    }

    #[test]
    fn a_heavier_dependence_feature_makes_b_the_most_similar_to_d() {
        let weights = [1, 1, 1, 1, 2];
        assert!(weighted(weights, B, D) > weighted(weights, C, D));
    }

    #[test]
    fn figure_3_divides_twice_and_ends_on_three_points() {
        let x00 = [[0.05, 0.05], [0.2, 0.1]];
        let x01 = [[0.1, 0.4]];
        let x02 = [[0.3, 0.1], [0.45, 0.2]];
        let x03 = [[0.3, 0.3], [0.35, 0.45], [0.45, 0.35]];
        let others = [[0.1, 0.6], [0.2, 0.9], [0.4, 0.7], [0.6, 0.2], [0.9, 0.3], [0.8, 0.8]];
        let points: Vec<Vec<f64>> =
            [&x00[..], &x01, &x02, &x03, &others].concat().into_iter().map(Vec::from).collect();
        let counts = |parts: &[SubArea]| parts.iter().map(|part| part.members.len()).collect::<Vec<_>>();

        let whole = SubArea { corner: vec![0.0, 0.0], side: 1.0, members: (0..14).collect() };
        let parts = divide(&points, &whole);
        assert_eq!(counts(&parts), [8, 3, 2, 1]);
        assert_eq!(counts(&divide(&points, &parts[0])), [2, 1, 2, 3]);

        let chosen = densest(&points, whole.members);
        assert_eq!((chosen.members, chosen.corner, chosen.side), (vec![5, 6, 7], vec![0.25, 0.25], 0.25));
    }

    #[test]
    fn equal_points_end_the_division() {
        assert_eq!(densest(&vec![vec![0.3]; 9], (0..9).collect()).members.len(), 9);
    }
}
