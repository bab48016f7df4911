//! All areas laid out in one space, so that recipes with different steps have a distance too.
//!
//! Each kind of step owns a few coordinates: one for being there, one for each number, on a
//! logarithmic scale, and three for each loop name. An absent step is all zeros. The scales make
//! a distance of 100 about as much as vectorizing or not.

use std::ops::Range;
use std::sync::LazyLock;

use nestwise_transforms::{LoopName, Parameter, Recipe, Step, StepKind};

const COORDINATES: usize = 64;
const LOOP_NAME_BITS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Point([u8; COORDINATES]);

/// Kinds of step. Those on the loops `lane` and `reuse` count apart, as not every nest has these.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StepSet(u128);

impl Point {
    pub fn of(recipe: &Recipe) -> Point {
        Point::within(recipe, StepSet::ALL).0
    }

    /// The point of the steps that are in `steps`, and how many others might do harm.
    pub fn within(recipe: &Recipe, steps: StepSet) -> (Point, usize) {
        let (mut point, mut dropped) = ([0u8; COORDINATES], 0);
        for (at, step) in recipe.steps().iter().enumerate() {
            if !steps.contains(step) {
                dropped += usize::from(!matches!(step.kind(), StepKind::Sink | StepKind::Parallelize));
                continue;
            }
            let again =
                recipe.steps()[..at].iter().any(|other| other.kind() == step.kind() && steps.contains(other));
            let mut slots = slots(step.kind(), again);
            coordinates(step, &mut |value| {
                let slot = &mut point[slots.next().unwrap_or(0) % COORDINATES];
                *slot = slot.saturating_add(value);
            });
        }
        (Point(point), dropped)
    }

    #[inline]
    pub fn distance(&self, other: &Point) -> u32 {
        self.0.iter().zip(&other.0).map(|(&a, &b)| (i32::from(a) - i32::from(b)).unsigned_abs()).sum()
    }
}

impl StepSet {
    pub const ALL: StepSet = StepSet(u128::MAX);

    pub fn of<'a>(recipes: impl Iterator<Item = &'a Recipe>) -> StepSet {
        let steps = recipes.flat_map(Recipe::steps);
        StepSet(steps.fold(0, |set, step| set | StepSet::bit(step) | StepSet::kind_bit(step.kind())))
    }

    pub fn contains(self, step: &Step) -> bool {
        self.0 & StepSet::bit(step) != 0
    }

    fn kind_bit(kind: StepKind) -> u128 {
        1 << (3 * kind as u32)
    }

    fn bit(step: &Step) -> u128 {
        let on = |name: LoopName| {
            step.kind().parameters().first() == Some(&Parameter::Loop) && step.arguments()[0] == name as i64
        };
        StepSet::kind_bit(step.kind()) << (u32::from(on(LoopName::Lane)) + 2 * u32::from(on(LoopName::Reuse)))
    }
}

/// Only `tile` and `jam` are commonly repeated, so only they have room for a second time.
fn slots(kind: StepKind, again: bool) -> Range<usize> {
    static LAYOUT: LazyLock<Vec<(StepKind, Range<usize>)>> = LazyLock::new(|| {
        let mut end = 0;
        let place = |kind: StepKind| {
            let width =
                |parameter: &Parameter| if *parameter == Parameter::Loop { LOOP_NAME_BITS } else { 1 };
            let start = end;
            end += 1 + kind.parameters().iter().map(width).sum::<usize>();
            (kind, start..end)
        };
        StepKind::ALL.into_iter().chain([StepKind::Tile, StepKind::Jam]).map(place).collect()
    });
    let mut places = LAYOUT.iter().filter(|place| place.0 == kind);
    let place = if again { places.next_back() } else { places.next() };
    place.map_or(0..0, |place| place.1.clone())
}

fn coordinates(step: &Step, emit: &mut impl FnMut(u8)) {
    use StepKind::*;
    emit(match step.kind() {
        Vectorize => 100,
        Schedule | Split | Parallelize => 70,
        Sink | Interchange | Skew | Store | Pack | Fuse => 40,
        Tile | Jam | Distribute => 24,
        _ => 12,
    });
    for (parameter, &value) in step.kind().parameters().iter().zip(step.arguments()) {
        let Parameter::Number(values) = parameter else {
            (0..LOOP_NAME_BITS).for_each(|bit| emit(if value >> bit & 1 == 1 { 30 } else { 0 }));
            continue;
        };
        let (least, greatest) = (values[0], values[values.len() - 1]);
        emit(match step.kind() {
            // A size of 0 leaves the loop whole, as the largest tile nearly does.
            Tile if value == 0 => 0,
            Tile => (5.0 * (greatest as f32 / value as f32).log2()) as u8,
            _ if least < 1 => (value - least).saturating_mul(4).min(60) as u8,
            _ => (14.0 * (value as f32).log2()) as u8,
        });
    }
}
