//! Keeps an array element in a register throughout a loop that keeps writing it.
//!
//! It is loaded before the loop and stored after, in the copies and lanes where the loop is certain to write
//! it. Every other access to the array in the loop must be to the same element or provably to another.
//!
//! A product that skips zeros is certain to write nothing, and its memory need not even exist. If its condition is
//! the same in all lanes, the vectors of a row are loaded when it first holds, and stored if it ever did.

use nestwise_ir::{Access, Affine, Atom, Cond, Counter, Type};
use nestwise_transforms::symbols::{depth_of, is_offset, level, primed, replace_counters};
use nestwise_transforms::{Home, Item, Placed, linear};

use super::bounds::statements;
use super::lanes::{Active, Copy};
use super::{Lowering, Place};
use crate::lir::Reg;

/// Promoted elements that are written together or not at all.
#[derive(Clone)]
pub struct Deferred {
    is_loaded: Reg,
    /// Each with where it is written, if the condition on data holds.
    elements: Vec<(Access, Cond)>,
    active: Active,
}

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
        let outer_rows = self.deferred.len();
        for target in targets
            .into_iter()
            .filter(|target| !matches!(self.plan.homes.get(&target.array), Some(Home::Register { .. })))
        {
            let is_certain = |placed: &Placed| placed.statement.when.is_none();
            let Some(written) = where_written(target, &all, place, inside, &is_certain) else {
                self.defer(target, &all, place, inside);
                continue;
            };
            for copy in place.copies() {
                let element = self.in_copy(target, place, &copy);
                if self.held.contains_key(&element) {
                    continue;
                }
                let zero = self.zero_like(element.array, place);
                let written = written.map(&mut |value| place.in_copy(&copy, value));
                let initial = if written == Cond::TRUE { self.load(&element, &active) } else { zero };
                let variable = self.b.variable(initial);
                if written != Cond::TRUE {
                    self.load_into(variable, &element, &written, &active);
                }
                self.held.insert(element.clone(), variable);
                promoted.push((element, written));
            }
        }
        run(self);
        self.store_back(promoted, &active);
        for row in self.deferred.split_off(outer_rows) {
            self.when(row.is_loaded, |this| this.store_back(row.elements, &active));
        }
    }

    /// Promotes the target of a statement under a condition that all lanes share, if no other touches it.
    fn defer(&mut self, target: &Access, all: &[&Placed], place: &Place, inside: &[Affine]) -> Option<()> {
        let users: Vec<_> =
            all.iter().filter(|placed| placed.statement.accesses().contains(&target)).collect();
        let ([writer], lane) = (&users[..], Active::of(place).lane()?) else { return None };
        let shifts_lanes = |bound: &Affine| {
            let is_inner = |counter: Counter| depth_of(counter).is_some_and(|depth| depth >= place.depth);
            bound.mentions(lane) && linear::counters_in([bound]).into_iter().any(is_inner)
        };
        if !self.is_shared_condition(writer, place) || writer.constraints.iter().any(shifts_lanes) {
            return None;
        }
        let written = where_written(target, all, place, inside, &|_| true)?;
        for row in place.copies().chunk_by(|a, b| a.jams == b.jams) {
            let of_copy = |copy: &Copy| {
                (self.in_copy(target, place, copy), written.map(&mut |value| place.in_copy(copy, value)))
            };
            let elements: Vec<(Access, Cond)> = row.iter().map(of_copy).collect();
            if elements.iter().any(|(element, _)| self.held.contains_key(element)) {
                continue;
            }
            let (zero, no) = (self.zero_like(target.array, place), self.b.integer(Type::I32, 0));
            for (element, _) in &elements {
                self.held.insert(element.clone(), self.b.variable(zero));
            }
            self.deferred.push(Deferred {
                is_loaded: self.b.variable(no),
                elements,
                active: Active::of(place),
            });
        }
        Some(())
    }

    /// To be called once an element is certain to be written.
    pub(super) fn load_if_deferred(&mut self, target: &Access) {
        let has_target = |row: &&Deferred| row.elements.iter().any(|(element, _)| element == target);
        let Some(row) = self.deferred.iter().find(has_target).cloned() else { return };
        let load = |this: &mut Self| {
            for (element, written) in &row.elements {
                this.load_into(this.held[element], element, written, &row.active);
            }
            let yes = this.b.integer(Type::I32, 1);
            this.b.assign(row.is_loaded, yes);
        };
        self.either(row.is_loaded, true, |_| {}, load);
    }

    fn load_into(&mut self, variable: Reg, element: &Access, written: &Cond, active: &Active) {
        self.where_all(std::slice::from_ref(written), active, &mut |this, active| {
            let value = this.load(element, active);
            this.b.assign(variable, value);
        });
    }

    fn store_back(&mut self, elements: Vec<(Access, Cond)>, active: &Active) {
        for (element, written) in elements {
            let Some(variable) = self.held.remove(&element) else { continue };
            self.where_all(&[written], active, &mut |this, active| this.store(&element, variable, active));
        }
    }
}

/// Where the statements that `count` write the element, if it may be promoted.
fn where_written(
    target: &Access,
    all: &[&Placed],
    place: &Place,
    inside: &[Affine],
    count: &dyn Fn(&Placed) -> bool,
) -> Option<Cond> {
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
    for writer in all
        .iter()
        .filter(|placed| placed.statement.target == *target && count(placed) && placed.rest == Cond::TRUE)
    {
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
