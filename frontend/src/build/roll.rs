//! A loop that was unrolled by hand, or that spells out the components of a point, is rolled up again.
//!
//! Its body is then `count` copies of a few statements. Copy `k` of iteration `i` does what the first copy would do in
//! iteration `i + k / count`, and becomes iteration `count * i + k` of the rolled loop.

use std::collections::HashMap;

use cranelift_entity::EntityRef;
use itertools::Itertools;
use nestwise_ir::{Access, Affine, Array, Counter, Loop, Node, Statement, Type};

use super::draft::{sets_errno, statements_in};
use super::poly::Poly;
use super::value::{Base, Dimension, Place, Pointer};
use super::{Builder, Language};

/// How many accesses each base has.
type Uses = HashMap<Base, usize>;

#[derive(Clone, Copy)]
struct Unrolling {
    counter: Counter,
    count: usize,
}

impl<L: Language> Builder<L> {
    pub fn roll_up(&mut self, body: &mut [Node]) {
        let in_nest = self.uses(statements_in(body).into_iter().map(|statement| &*statement));
        self.roll_within(body, &in_nest);
    }

    fn roll_within(&mut self, nodes: &mut [Node], in_nest: &Uses) {
        for node in nodes {
            match node {
                Node::Loop(inner) => match self.rolled(inner, in_nest) {
                    Some(rolled) => *inner = rolled,
                    None => self.roll_within(&mut inner.body, in_nest),
                },
                Node::If { then, otherwise, .. } => {
                    [then, otherwise].into_iter().for_each(|arm| self.roll_within(arm, in_nest))
                }
                Node::Statement(_) | Node::Assume(_) => {}
            }
        }
    }

    fn rolled(&mut self, unrolled: &Loop, in_nest: &Uses) -> Option<Loop> {
        let (counter, mut assumptions, mut statements) = (unrolled.counter, Vec::new(), Vec::new());
        for node in &unrolled.body {
            match node {
                Node::Statement(statement) => statements.push(statement),
                Node::Assume(cond) => assumptions.push(cond),
                Node::Loop(_) | Node::If { .. } => return None,
            }
        }
        let (count, copy) = self.one_copy(&statements, counter, in_nest).or_else(|| {
            let reordered = Some(self.untangled(&statements)).filter(|order| *order != statements)?;
            self.one_copy(&reordered, counter, in_nest)
                .filter(|(_, copy)| self.is_free_of_order(copy, counter))
        })?;

        let old_counter = Affine::from(counter).div_floor(count);
        let assumptions = assumptions
            .into_iter()
            .map(|cond| Node::Assume(cond.map(&mut |side| side.substitute(counter, &old_counter))));
        let (first, last) = (unrolled.first.clone() * count, (unrolled.last.clone() + 1) * count - 1);
        let info = &mut self.counters[counter];
        info.bounds = Some((first.clone(), last.clone()));
        if info.source_step % count == 0 {
            info.source_step /= count;
        }
        let body = assumptions.chain(copy.into_iter().map(Node::Statement)).collect();
        Some(Loop { counter, first, last, body })
    }

    /// The most copies that these statements are, and the body of the rolled loop.
    fn one_copy(
        &mut self,
        statements: &[&Statement],
        counter: Counter,
        in_nest: &Uses,
    ) -> Option<(i64, Vec<Statement>)> {
        let in_loop = self.uses(statements.iter().copied());
        let is_only_here = |base: &Base| in_loop[base] == in_nest[base];
        (2..=statements.len()).rev().filter(|count| statements.len().is_multiple_of(*count)).find_map(
            |count| {
                let unrolling = Unrolling { counter, count };
                let copies: Vec<_> = statements.chunks(statements.len() / count).collect();
                let is_copy = |at| self.is_copy(copies[0], copies[at], unrolling, at, in_nest);
                if !(1..count).all(is_copy) {
                    return None;
                }
                let rolled =
                    copies[0].iter().map(|first| self.rolled_statement(first, unrolling, &is_only_here));
                Some((count as i64, rolled.collect::<Option<_>>()?))
            },
        )
    }

    /// Whether `later` is copy number `at` of `first`.
    fn is_copy(
        &self,
        first: &[&Statement],
        later: &[&Statement],
        unrolling: Unrolling,
        at: usize,
        in_nest: &Uses,
    ) -> bool {
        let mut renamed = Vec::new();
        for (first, later) in first.iter().zip(later) {
            let [(form, values), (later_form, later_values)] = [first, later].map(|it| form_and_values(it));
            let moves = |(value, later): (&Poly, &Poly)| unrolling.in_copy(value, at).as_ref() == Some(later);
            if form != later_form || !values.iter().zip(&later_values).all(moves) {
                return false;
            }
            for (access, later) in first.accesses().into_iter().zip(later.accesses()) {
                let Some(((from, ty), (to, later_ty))) = self.element_of(access).zip(self.element_of(later))
                else {
                    return false;
                };
                match (temporary(from), temporary(to)) {
                    _ if ty != later_ty => return false,
                    (Some(from), Some(to)) => renamed.push((from, to)),
                    // Copies that share an iteration's own array may pass values on in it.
                    _ if self.is_fresh_in(&from.base, unrolling.counter) => return false,
                    _ if unrolling.moves_pointer(from, to, at) => {}
                    _ => return false,
                }
            }
        }
        let renamed: Vec<(usize, usize)> = renamed.into_iter().unique().collect();
        let is_one_to_one =
            renamed.iter().map(|pair| pair.0).all_unique() && renamed.iter().map(|pair| pair.1).all_unique();
        is_one_to_one
            && renamed.into_iter().all(|(from, to)| match from == to {
                true => {
                    !self.is_fresh_in(&Base::Local(from), unrolling.counter) || self.sets_first(first, from)
                }
                false => [(first, from), (later, to)].into_iter().all(|(copy, local)| {
                    let base = Base::Local(local);
                    self.uses(copy.iter().copied())[&base] == in_nest[&base]
                        && (self.is_fresh_in(&base, unrolling.counter) || self.sets_first(copy, local))
                }),
            })
    }

    /// Whether the statements give the temporary a value before they can read it.
    fn sets_first(&self, statements: &[&Statement], local: usize) -> bool {
        let is_it = |access: &Access| self.temporary_of(access) == Some(local);
        let first = statements.iter().find(|statement| statement.accesses().into_iter().any(is_it));
        first.is_some_and(|first| first.when.is_none() && !first.loads().into_iter().any(is_it))
    }

    fn rolled_statement(
        &mut self,
        first: &Statement,
        unrolling: Unrolling,
        is_only_here: &dyn Fn(&Base) -> bool,
    ) -> Option<Statement> {
        let (mut statement, mut fits) = (first.clone(), true);
        statement.map_affine(&mut |value| {
            let rolled = unrolling.rolled_affine(value);
            fits &= rolled.is_some();
            rolled.unwrap_or_default()
        });
        statement.map_accesses(&mut |access| {
            let rolled = self.element_of(access).and_then(|(pointer, ty)| {
                // Other loops would still see points, and so another array that overlaps this one.
                let flat = || unrolling.flattened(pointer, ty).filter(|_| is_only_here(&pointer.base));
                Some(Place::Element(unrolling.rolled_pointer(pointer).or_else(flat)?, ty))
            });
            match rolled {
                Some(place) => *access = self.access(place, Vec::new()),
                None => fits = false,
            }
        });
        fits.then_some(statement)
    }

    /// Statements that share a temporary, side by side: code often loads for all copies before it stores for any.
    fn untangled<'s>(&self, statements: &[&'s Statement]) -> Vec<&'s Statement> {
        let mut groups: Vec<usize> = (0..statements.len()).collect();
        let mut first_users = HashMap::new();
        for (at, statement) in statements.iter().enumerate() {
            for local in statement.accesses().into_iter().filter_map(|access| self.temporary_of(access)) {
                let joined = [groups[at], groups[*first_users.entry(local).or_insert(at)]];
                let first = joined[0].min(joined[1]);
                groups.iter_mut().filter(|group| joined.contains(group)).for_each(|group| *group = first);
            }
        }
        statements.iter().zip(groups).sorted_by_key(|(_, group)| *group).map(|(it, _)| *it).collect()
    }

    /// Whether no copy can affect another: all memory is used at one moving index, since the guard lets an output be
    /// one of the inputs.
    fn is_free_of_order(&self, rolled: &[Statement], counter: Counter) -> bool {
        let moves = |index: Poly| {
            index
                .linear_in(counter)
                .and_then(|(slope, _)| slope.as_constant())
                .is_some_and(|slope| slope != 0)
        };
        let accesses = rolled.iter().flat_map(Statement::accesses);
        let elements = accesses.filter_map(|access| self.element_of(access));
        let mut indices = elements
            .filter(|(pointer, _)| temporary(pointer).is_none())
            .map(|(pointer, ty)| pointer.offset().divide_exactly(&i128::from(ty.bytes()).into()));
        indices.all_equal_value().is_ok_and(|index| index.is_some_and(moves))
            && !rolled.iter().flat_map(|it| it.when.iter().chain([&it.value])).any(sets_errno)
    }

    fn uses<'s>(&self, statements: impl Iterator<Item = &'s Statement>) -> Uses {
        let elements = statements.flat_map(Statement::accesses).filter_map(|access| self.element_of(access));
        elements.map(|(pointer, _)| pointer.base.clone()).counts()
    }

    fn temporary_of(&self, access: &Access) -> Option<usize> {
        temporary(self.element_of(access)?.0)
    }
}

impl Unrolling {
    /// What `value` gains from one copy to the next.
    fn step(self, value: &Poly) -> Option<Poly> {
        value.linear_in(self.counter)?.0.divide_exactly(&(self.count as i128).into())
    }

    fn in_copy(self, value: &Poly, at: usize) -> Option<Poly> {
        Some(value.clone() + self.step(value)? * Poly::from(at as i128))
    }

    fn moves_pointer(self, first: &Pointer, later: &Pointer, at: usize) -> bool {
        let moves_base = match (&first.base, &later.base) {
            (Base::Row(table, row), Base::Row(later_table, later_row)) => {
                table == later_table && self.in_copy(&row.into(), at) == Some(later_row.into())
            }
            (base, later) => base == later,
        };
        moves_base && self.in_copy(&first.offset(), at) == Some(later.offset())
    }

    fn rolled_poly(self, value: &Poly) -> Option<Poly> {
        Some(value.linear_in(self.counter)?.1 + self.step(value)? * Poly::from(self.counter))
    }

    fn rolled_affine(self, value: &Affine) -> Option<Affine> {
        let step = self.step(&value.into())?.as_constant()?;
        Some(value.substitute(self.counter, &0.into()) + Affine::from(self.counter) * step as i64)
    }

    fn rolled_pointer(self, pointer: &Pointer) -> Option<Pointer> {
        let mut rolled = pointer.clone();
        if let Base::Row(_, row) = &mut rolled.base {
            *row = self.rolled_affine(row)?;
        }
        for Dimension { index, .. } in &mut rolled.dimensions {
            *index = self.rolled_poly(index)?;
        }
        Some(rolled)
    }

    /// For a pointer into points whose components are the copies: into all components, one after another.
    fn flattened(self, pointer: &Pointer, ty: Type) -> Option<Pointer> {
        let stride = Poly::from(i128::from(ty.bytes()));
        let index = self.rolled_poly(&pointer.offset())?.divide_exactly(&stride)?;
        let is_dense = self.step(&pointer.offset())? == stride;
        (is_dense && matches!(pointer.base, Base::Entry(_)))
            .then(|| Pointer::from(pointer.base.clone()).advanced(index, stride))
    }
}

/// A scalar of the nest's own.
fn temporary(pointer: &Pointer) -> Option<usize> {
    match pointer.base {
        Base::Local(local) if pointer.dimensions.is_empty() && pointer.member.is_none() => Some(local),
        _ => None,
    }
}

/// The statement without its line, places and values of counters; and those values.
fn form_and_values(statement: &Statement) -> (Statement, Vec<Poly>) {
    let (mut form, mut values) = (Statement { line: 0, ..statement.clone() }, Vec::new());
    form.map_accesses(&mut |access| access.array = Array::new(0));
    form.map_affine(&mut |value| {
        values.push(value.into());
        // A constant would fold the conditions around it.
        Counter::new(values.len()).into()
    });
    (form, values)
}
