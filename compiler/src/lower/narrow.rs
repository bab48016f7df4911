//! A loop over 8-bit or 16-bit integers first runs as far as it can on halves of lanes: in whole vectors of memory,
//! and then in half ones. Its usual versions take the rest.

use nestwise_ir::{Access, BinaryOp, Comparison, Expr, ExprKind, Type};
use nestwise_transforms::symbols::offset;
use nestwise_transforms::{Group, NarrowLoop, NarrowStep, PackedOp, linear};

use super::bounds::{specialize, statements};
use super::lanes::{Active, Copy};
use super::loops::{Running, Version};
use super::{Lowering, Place};
use crate::lir::{Address, Op, Reg, Shape};

/// The iterations in one vector of memory, for one copy of the jammed loops.
struct Round<'a> {
    place: &'a Place,
    copy: &'a Copy,
    /// Of 32 bits.
    lanes: u32,
    /// Bytes have two: the even and the odd.
    parts: usize,
}

impl Lowering<'_> {
    pub(super) fn run_narrow(&mut self, running: &Running) -> Option<()> {
        let (plan, unit, place) = (self.plan, self.target.vector_unit(), running.place);
        let translated = |items: &[_]| NarrowLoop::of(plan, items, place.depth, !place.jams.is_empty());
        let element_bytes = translated(&running.items).filter(|_| unit.rearranges)?.element_bytes;
        // Half a vector of 16-bit elements has no more iterations than a usual one.
        for bytes in
            [unit.bytes, unit.bytes / 2].into_iter().filter(|bytes| bytes / element_bytes > unit.bytes / 4)
        {
            let group = Group::Vector { lanes: bytes / element_bytes, vectors: 1 };
            let inside = running.inside(&Version { group, assumes: Vec::new() });
            let items = specialize(&running.items, &inside.facts);
            statements(&items).iter().all(|placed| placed.constraints.is_empty()).then_some(())?;
            let narrow = translated(&items)?;
            let last = self.b.binary_with(BinaryOp::Sub, running.range.last, group.width() - 1);
            let has_room = self.b.compare(Comparison::Le, running.counter, last);
            let are_small = self.cond(&linear::all_hold(narrow.assumes.iter().cloned()), &Active::SCALAR);
            let applies = self.b.binary(BinaryOp::And, has_room, are_small);
            self.when(applies, |this| this.narrow_version(running, &narrow, &inside, last));
        }
        Some(())
    }

    /// `last` is where the last whole round could start.
    fn narrow_version(&mut self, running: &Running, narrow: &NarrowLoop, place: &Place, last: Reg) {
        let counter = running.counter;
        if let Some(most) = narrow.most_iterations {
            self.repeat(counter, last, 0, &running.written, |this| {
                let end = this.b.binary_with(BinaryOp::Add, counter, most - width_of(place));
                let end = this.b.binary(BinaryOp::Min, end, last);
                this.narrow_rounds(running, narrow, place, end);
            });
        } else if narrow.may_repeat {
            // What is left over runs as one more round, which reaches back.
            self.repeat(counter, running.range.last, 0, &running.written, |this| {
                let start = this.b.binary(BinaryOp::Min, counter, last);
                this.b.assign(counter, start);
                this.narrow_rounds(running, narrow, place, last);
            });
        } else {
            self.narrow_rounds(running, narrow, place, last);
        }
    }

    /// At least one runs.
    fn narrow_rounds(&mut self, running: &Running, narrow: &NarrowLoop, place: &Place, last: Reg) {
        let width = width_of(place);
        let (lanes, parts) = (width as u32 * narrow.element_bytes / 4, 2 / narrow.element_bytes as usize);
        let copies = place.copies();
        let mut sums: Vec<Vec<Option<Reg>>> = Vec::new();
        for _ in &copies {
            let zeros = self.zero(Shape::Vector(Type::I32, lanes));
            sums.push(narrow.steps.iter().map(|step| step.sum().map(|_| self.b.variable(zeros))).collect());
        }
        self.repeat(running.counter, last, width, &running.written, |this| {
            this.counters.push(running.counter);
            for (copy, sums) in copies.iter().zip(&sums) {
                let (round, mut values) = (Round { place, copy, lanes, parts }, Vec::new());
                for (step, sum) in narrow.steps.iter().zip(sums) {
                    let value = this.narrow_step(step, &values, &round);
                    if let Some(sum) = *sum {
                        let terms = this.pairwise(BinaryOp::Add, value.clone());
                        let more = this.b.binary(BinaryOp::Add, sum, terms);
                        this.b.assign(sum, more);
                    }
                    values.push(value);
                }
            }
            this.counters.pop();
        });
        for (copy, sums) in copies.iter().zip(sums) {
            for (target, sum) in narrow.steps.iter().zip(sums).filter_map(|(step, sum)| step.sum().zip(sum)) {
                let (element, total) = (self.in_copy(target, place, copy), self.folded(BinaryOp::Add, sum));
                // Under a condition that never held, the element need not exist.
                let adds = self.b.compare_to(Comparison::Ne, total, 0);
                self.when(adds, |this| this.combine_into(&element, BinaryOp::Add, total));
            }
        }
    }

    /// Gives each part of its value, or the terms that it adds.
    fn narrow_step(&mut self, step: &NarrowStep, values: &[Vec<Reg>], round: &Round) -> Vec<Reg> {
        let pairs = |a: &usize, b: &usize| values[*a].iter().copied().zip(values[*b].iter().copied());
        match step {
            NarrowStep::Load(access) => self.load_parts(access, round),
            NarrowStep::Uniform(expr) => vec![self.in_both_halves(expr, round); round.parts],
            NarrowStep::Packed(op, a, b) => pairs(a, b).map(|(a, b)| self.packed(*op, a, b)).collect(),
            NarrowStep::Logic(op, a, b) => pairs(a, b).map(|(a, b)| self.b.binary(*op, a, b)).collect(),
            NarrowStep::Store(target, value) => {
                self.store_parts(target, &values[*value], round);
                Vec::new()
            }
            NarrowStep::AddProducts(_, a, b) => {
                pairs(a, b).map(|(a, b)| self.packed(PackedOp::SumOfProducts, a, b)).collect()
            }
            NarrowStep::AddDistances(_, [a, b]) => {
                let (a, b) = (self.load_as_it_lies(a, round), self.load_as_it_lies(b, round));
                vec![self.packed(PackedOp::SumOfDistances, a, b)]
            }
        }
    }

    fn load_parts(&mut self, access: &Access, round: &Round) -> Vec<Reg> {
        let (whole, element) =
            (self.load_as_it_lies(access, round), self.plan.nest.arrays[access.array].element);
        let upper_byte = PackedOp::Shr { is_signed: !element.is_unsigned(), count: 8 };
        let even = match element {
            Type::U8 => self.b.binary_with(BinaryOp::And, whole, 0x00ff_00ff),
            Type::I8 => {
                let raised = self.b.binary_with(BinaryOp::Shl, whole, 8);
                self.packed(upper_byte, raised, raised)
            }
            _ => return vec![whole],
        };
        vec![even, self.packed(upper_byte, whole, whole)]
    }

    fn store_parts(&mut self, target: &Access, parts: &[Reg], round: &Round) {
        let mut whole = parts[0];
        if let [even, odd] = *parts {
            let [even, odd] = [even, odd].map(|part| self.b.binary_with(BinaryOp::And, part, 0x00ff_00ff));
            let raised = self.b.binary_with(BinaryOp::Shl, odd, 8);
            whole = self.b.binary(BinaryOp::Or, even, raised);
        }
        let (target, address) = self.first_of_round(target, round);
        self.b.store(&target, Type::I32, address, whole, None);
    }

    fn load_as_it_lies(&mut self, access: &Access, round: &Round) -> Reg {
        let (access, address) = self.first_of_round(access, round);
        self.b.load(
            &access,
            Shape::Vector(Type::I32, round.lanes),
            Op::Load { element: Type::I32, address, mask: None },
        )
    }

    /// The access in the round's copy, and where its first element lies.
    fn first_of_round(&mut self, access: &Access, round: &Round) -> (Access, Address) {
        let (access, lane) = (self.in_copy(access, round.place, round.copy), offset(round.place.depth - 1));
        let address = self.address_of(&access.map(&mut |index| index.substitute(lane, &0.into())));
        (access, address)
    }

    fn in_both_halves(&mut self, expr: &Expr, round: &Round) -> Reg {
        let both = match &expr.kind {
            ExprKind::Constant(bits) => self.b.integer(Type::I32, (bits & 0xffff) as i64 * 0x1_0001),
            other => {
                let scalar = match other {
                    ExprKind::Load(access) => {
                        self.read(&self.in_copy(access, round.place, round.copy), &Active::SCALAR)
                    }
                    _ => self.expr(expr, &Active::SCALAR),
                };
                let word = self.b.convert(scalar, Type::I32);
                let half = self.b.binary_with(BinaryOp::And, word, 0xffff);
                self.b.binary_with(BinaryOp::Mul, half, 0x1_0001)
            }
        };
        self.b.broadcast(both, round.lanes)
    }

    fn packed(&mut self, op: PackedOp, a: Reg, b: Reg) -> Reg {
        self.b.pure(self.b.shape(a), Op::Packed(op, a, b))
    }
}

fn width_of(place: &Place) -> i64 {
    place.lanes.map_or(1, |lanes| lanes.count.into())
}
