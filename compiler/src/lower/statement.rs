//! Statements, and the registers that stand for temporaries.

use nestwise_ir::{Access, Affine, Array, BinaryOp, Cond, Statement};
use nestwise_transforms::{Home, Item, Placed, linear};

use super::lanes::{Active, Copy};
use super::{Lowering, Place};
use crate::lir::{Instr, Op, Reg, Shape};

impl Lowering<'_> {
    /// The body of a loop, or of the whole nest.
    pub(super) fn body(&mut self, items: &[Item], place: &Place) {
        let outer = self.held.clone();
        self.declare_temporaries(items, place);
        let mut rest = items;
        while let (Some(item), false) = (rest.first(), self.has_failed()) {
            let mut taken = 1;
            match item {
                Item::Loop(marks, body) => self.whole_loop(*marks, body, place),
                Item::Statement(placed, _) if placed.selection > 0 => {
                    taken = placed.selection;
                    place.copies().iter().for_each(|copy| self.selection(&rest[..taken], place, copy));
                }
                Item::Statement(..) => taken = self.under_one_condition(rest, place),
            }
            rest = &rest[taken..];
        }
        self.held = outer;
    }

    /// A temporary that is only assigned outright needs no variable: it is the value last given to it.
    fn declare_temporaries(&mut self, items: &[Item], place: &Place) {
        let is_outright = |placed: &Placed| {
            placed.constraints.is_empty() && placed.rest == Cond::TRUE && placed.statement.when.is_none()
        };
        let uncertain =
            items.iter().filter(|item| !matches!(item, Item::Statement(placed, None) if is_outright(placed)));
        // The temporaries of a loop that was unrolled away belong here too.
        let owned = |item: &Item| {
            let deepest = if matches!(item, Item::Statement(..)) { usize::MAX } else { place.depth };
            let is_owned = |array: &Array| matches!(self.plan.homes.get(array), Some(Home::Register { depth }) if (place.depth..=deepest).contains(depth));
            item.statements()
                .iter()
                .map(|placed| placed.statement.target.array)
                .filter(is_owned)
                .collect::<Vec<_>>()
        };
        let mut arrays: Vec<Array> = uncertain.flat_map(owned).collect();
        arrays.sort();
        arrays.dedup();
        for array in arrays {
            let zero = self.zero_like(array, place);
            for copy in place.copies() {
                let key = self.in_copy(&Access::scalar(array), place, &copy);
                self.held.insert(key, self.b.variable(zero));
            }
        }
    }

    /// Of the shape in which an element of the array is held here.
    pub(super) fn zero_like(&mut self, array: Array, place: &Place) -> Reg {
        let ty = self.plan.nest.arrays[array].element.promoted();
        self.zero(place.lanes.map_or(Shape::Scalar(ty), |lanes| Shape::Vector(ty, lanes.count)))
    }

    /// An access in one copy. A temporary in registers is subscripted by the copy that owns it.
    pub(super) fn in_copy(&self, access: &Access, place: &Place, copy: &Copy) -> Access {
        let Some(&Home::Register { depth }) = self.plan.homes.get(&access.array) else {
            return access.map(&mut |index| place.in_copy(copy, index));
        };
        let vector = place.lanes.map(|lanes| (lanes.depth, copy.vector));
        let owners = copy.jams.iter().copied().chain(vector).filter(|owner| owner.0 < depth);
        Access { array: access.array, subscripts: owners.map(|owner| owner.1.into()).collect() }
    }

    pub(super) fn statement_in_copy(&self, statement: &Statement, place: &Place, copy: &Copy) -> Statement {
        let mut statement = statement.clone();
        statement.map_affine(&mut |value| place.in_copy(copy, value));
        statement.map_accesses(&mut |access| {
            if let Some(Home::Register { .. }) = self.plan.homes.get(&access.array) {
                *access = self.in_copy(access, place, copy);
            }
        });
        statement
    }

    pub(super) fn statement(
        &mut self,
        placed: &Placed,
        reduction: Option<BinaryOp>,
        place: &Place,
        copy: &Copy,
    ) {
        let statement = self.statement_in_copy(&placed.statement, place, copy);
        let assign =
            |this: &mut Self, statement: &Statement, active: &Active| match reduction.and(place.lanes) {
                Some(_) => this.accumulate(statement, copy.vector, active),
                None => this.assignment(statement, active),
            };
        self.where_all(&tests(placed, place, copy), &Active::of(place), &mut |this, active| {
            this.conditionally(&statement, active, &assign)
        });
    }

    pub(super) fn conditionally(
        &mut self,
        statement: &Statement,
        active: &Active,
        assign: &dyn Fn(&mut Self, &Statement, &Active),
    ) {
        let Some(when) = &statement.when else { return assign(self, statement, active) };
        let truth = self.truth(when, active);
        // A blend is cheaper than a branch on data, which is often mispredicted.
        let is_vector = |reg: Reg| !self.b.is_scalar(reg);
        if is_vector(truth)
            && self.deferred.is_empty()
            && self.held.get(&statement.target).is_some_and(|&reg| is_vector(reg) && self.b.is_variable(reg))
            && self.is_harmless(&statement.value, active, false)
        {
            let active = self.narrowed(active, truth);
            return assign(self, statement, &active);
        }
        self.where_true(truth, active, |this, active| assign(this, statement, active));
    }

    pub(super) fn where_all(
        &mut self,
        tests: &[Cond],
        active: &Active,
        body: &mut dyn FnMut(&mut Self, &Active),
    ) {
        let Some((first, rest)) = tests.split_first() else { return body(self, active) };
        let truth = self.cond(first, active);
        self.where_true(truth, active, |this, active| this.where_all(rest, active, body));
    }

    pub(super) fn assignment(&mut self, statement: &Statement, active: &Active) {
        self.load_if_deferred(&statement.target);
        let value = self.expr(&statement.value, active);
        self.write(&statement.target, value, active);
    }

    pub(super) fn is_in_register(&self, access: &Access) -> bool {
        self.held.contains_key(access)
            || matches!(self.plan.homes.get(&access.array), Some(Home::Register { .. }))
    }

    pub(super) fn read(&mut self, access: &Access, active: &Active) -> Reg {
        match self.held.get(access) {
            Some(&reg) => reg,
            // Its writer is not in this version of the loop, so the value is not used.
            None if self.is_in_register(access) => {
                self.zero(Shape::Scalar(self.plan.nest.arrays[access.array].element.promoted()))
            }
            None => self.load(access, active),
        }
    }

    pub(super) fn write(&mut self, target: &Access, value: Reg, active: &Active) {
        match self.held.get(target).copied().filter(|&reg| self.b.is_variable(reg)) {
            Some(variable) if !self.b.is_scalar(variable) => {
                let [value, _] = self.b.alike([value, variable]);
                let value = active.partial().map_or(value, |mask| self.b.select(mask, value, variable));
                self.assign_held(variable, value);
            }
            Some(variable) if self.b.is_scalar(value) => self.assign_held(variable, value),
            Some(variable) => {
                self.each_lane(&[value], active, &mut |this, values| this.b.assign(variable, values[0]))
            }
            None if self.is_in_register(target) => {
                self.held.insert(target.clone(), self.b.snapshot(value));
            }
            None => self.store(target, value, active),
        }
    }

    /// A value that a temporary also has is not computed in place.
    fn assign_held(&mut self, variable: Reg, value: Reg) {
        if self.held.values().any(|&other| other == value) {
            self.b.emit(Instr::Set(variable, Op::Copy(value)));
        } else {
            self.b.assign(variable, value);
        }
    }
}

/// When a copy of a statement runs. What is the same in all lanes is tested first, and what reads memory last.
pub fn tests(placed: &Placed, place: &Place, copy: &Copy) -> [Cond; 4] {
    let constraints: Vec<Affine> =
        placed.constraints.iter().map(|constraint| place.in_copy(copy, constraint)).collect();
    let stage = |constraint: &Affine| {
        if constraint.is_indirect() { 2 } else { usize::from(Active::of(place).varies(constraint)) }
    };
    let [uniform, varying, indirect] = [0, 1, 2]
        .map(|at| linear::all_hold(constraints.iter().filter(|constraint| stage(constraint) == at).cloned()));
    [uniform, varying, placed.rest.map(&mut |value| place.in_copy(copy, value)), indirect]
}
