//! Keeps an array element in a register throughout a loop that keeps writing it.
//!
//! It is loaded before the loop and stored after, in the copies and lanes where the loop is certain to write
//! it. Every other access to the array in the loop must be to the same element or provably to another.

use nestwise_ir::{Access, Affine, Atom, Cond, Counter};
use nestwise_transforms::symbols::{depth_of, is_offset, level, primed, replace_counters};
use nestwise_transforms::{Home, Item, Placed, linear};

use super::bounds::statements;
use super::lanes::Active;
use super::{Lowering, Place};
use crate::lir::Shape;

impl Lowering<'_> {
    /// `place` is outside the loop. `inside` are facts about its counter in the iterations that `run` runs.
    pub(super) fn with_promoted(
        &mut self,
        items: &[Item],
        place: &Place,
        inside: &[Affine],
        run: impl FnOnce(&mut Self),
    ) {
        let (all, active) = (statements(items), Active::of(place));
        let mut targets: Vec<&Access> = all.iter().map(|placed| &placed.statement.target).collect();
        targets.sort();
        targets.dedup();
        let mut promoted: Vec<(Access, Cond)> = Vec::new();
        for target in targets
            .into_iter()
            .filter(|target| !matches!(self.plan.homes.get(&target.array), Some(Home::Register { .. })))
        {
            let Some(written) = where_written(target, &all, place, inside) else { continue };
            for copy in place.copies() {
                let element = self.in_copy(target, place, &copy);
                if self.held.contains_key(&element) {
                    continue;
                }
                let ty = self.plan.nest.arrays[element.array].element.promoted();
                let zero =
                    self.zero(place.lanes.map_or(Shape::Scalar(ty), |lanes| Shape::Vector(ty, lanes.count)));
                let written = written.map(&mut |value| place.in_copy(&copy, value));
                let initial = if written == Cond::TRUE { self.load(&element, &active) } else { zero };
                let variable = self.b.variable(initial);
                if written != Cond::TRUE {
                    self.where_all(std::slice::from_ref(&written), &active, &mut |this, active| {
                        let value = this.load(&element, active);
                        this.b.assign(variable, value);
                    });
                }
                self.held.insert(element.clone(), variable);
                promoted.push((element, written));
            }
        }
        run(self);
        for (element, written) in promoted {
            let Some(variable) = self.held.remove(&element) else { continue };
            self.where_all(&[written], &active, &mut |this, active| this.store(&element, variable, active));
        }
    }
}

/// Where the loop is certain to write the element, if it may be promoted.
fn where_written(target: &Access, all: &[&Placed], place: &Place, inside: &[Affine]) -> Option<Cond> {
    let is_inner = |counter: Counter| depth_of(counter).is_some_and(|depth| depth >= place.depth);
    let counters = linear::counters_in(&target.subscripts);
    let is_outer_offset = |counter: &Counter| place.widths().iter().any(|width| width.0 == *counter);
    let is_plain = |index: &Affine| {
        let offsets: Vec<Counter> =
            linear::counters_in([index]).into_iter().filter(|&counter| is_offset(counter)).collect();
        let fixed = !index.any(|atom| matches!(atom, Atom::Load(_)) || linear::choice(atom).is_some());
        fixed
            && offsets.len() <= 1
            && offsets.iter().all(|offset| is_outer_offset(offset) && linear::is_linear_in(index, *offset))
    };
    let has_lanes = Active::of(place).lane().is_none_or(|lane| counters.contains(&lane));
    if counters.iter().any(|&counter| is_inner(counter))
        || !target.subscripts.iter().all(is_plain)
        || !has_lanes
    {
        return None;
    }
    let facts = [&place.facts[..], inside].concat();
    let mut ways: Vec<Vec<Affine>> = Vec::new();
    for writer in all.iter().filter(|placed| {
        placed.statement.target == *target && placed.statement.when.is_none() && placed.rest == Cond::TRUE
    }) {
        let projection = linear::project(&writer.constraints, &is_inner);
        let way = linear::prune(&facts, projection.constraints);
        let of_element = |counter: Counter| !is_offset(counter) || counters.contains(&counter);
        let in_some_iteration =
            inside.is_empty() || !writer.constraints.iter().any(|need| need.mentions(level(place.depth)));
        if projection.exact
            && in_some_iteration
            && way.iter().all(Affine::is_linear)
            && linear::counters_in(&way).into_iter().all(of_element)
        {
            ways.push(way);
        }
    }
    // The other access may be in any iteration of the same groups.
    let elsewhere = |value: &Affine| {
        replace_counters(value, &|counter| is_offset(counter).then(|| primed(counter).into()))
    };
    let is_safe = |placed: &Placed, access: &Access| {
        let known = [&facts[..], &placed.constraints].concat();
        if access == target {
            return ways.iter().any(|way| way.iter().all(|need| linear::implies(&known, need)));
        }
        let differences =
            access.subscripts.iter().zip(&target.subscripts).map(|(a, b)| elsewhere(a) - b.clone());
        let same_element = differences.flat_map(|difference| [-difference.clone(), difference]);
        let meeting: Vec<Affine> =
            known.iter().map(elsewhere).chain(facts.iter().cloned()).chain(same_element).collect();
        !ways.iter().any(|way| linear::feasible(meeting.iter().chain(way)))
    };
    let mut uses = all
        .iter()
        .flat_map(|placed| placed.statement.accesses().into_iter().map(move |access| (placed, access)));
    let safe = uses.all(|(placed, access)| access.array != target.array || is_safe(placed, access));
    (safe && !ways.is_empty()).then(|| Cond::any(ways.into_iter().map(linear::all_hold)))
}
