//! Reductions: split among the lanes of a vector loop or among tasks, or taken from lanes in order.

use nestwise_ir::{Access, BinaryOp, Expr, ExprKind, Permissions, Statement, Type};
use nestwise_transforms::{Combiner, Item};

use super::lanes::Active;
use super::{Lowering, Place};
use crate::lir::{Address, Op, Reg, Shape};

#[derive(Clone)]
pub struct Partial {
    combine: BinaryOp,
    /// One for each vector of the group.
    sums: Vec<Reg>,
    /// Whether the statement has run, so that the element may be touched.
    is_used: Reg,
}

impl Lowering<'_> {
    /// Runs a vector loop with partial results for its reductions, then adds them to their elements.
    pub(super) fn with_partials(
        &mut self,
        items: &[Item],
        place: &Place,
        lanes: u32,
        vectors: i64,
        run: impl FnOnce(&mut Self),
    ) {
        for (target, combine) in reductions(items) {
            for copy in place.copies() {
                let element = self.in_copy(target, place, &copy);
                if !self.partials.contains_key(&element) {
                    let identity = self.empty_part(&element, Combiner::Operator(combine));
                    let (identity, no) = (self.b.broadcast(identity, lanes), self.b.integer(Type::I32, 0));
                    let sums = (0..vectors).map(|_| self.b.variable(identity)).collect();
                    self.partials.insert(element, Partial { combine, sums, is_used: self.b.variable(no) });
                }
            }
        }
        run(self);
        for (element, partial) in std::mem::take(&mut self.partials) {
            self.when(partial.is_used, |this| {
                let vector = this.pairwise(partial.combine, partial.sums);
                let total = this.folded(partial.combine, vector);
                this.combine_into(&element, partial.combine, total);
            });
        }
    }

    pub(super) fn accumulate(&mut self, statement: &Statement, vector: i64, active: &Active) {
        let Partial { sums, is_used, .. } = self.partials[&statement.target].clone();
        let sum = sums[vector as usize];
        let whole = self.held.insert(statement.target.clone(), sum);
        let value = self.expr(&statement.value, active);
        let value = active.mask.map_or(value, |mask| self.b.select(mask, value, sum));
        self.b.assign(sum, value);
        let yes = self.b.integer(Type::I32, 1);
        self.b.assign(is_used, yes);
        self.held.remove(&statement.target);
        self.held.extend(whole.map(|reg| (statement.target.clone(), reg)));
    }

    pub(super) fn sum_in_order(&mut self, statement: &Statement, terms: &[&Expr], active: &Active) {
        let vectors: Vec<Reg> = terms.iter().map(|term| self.expr(term, active)).collect();
        let mut add_lane = |this: &mut Self, values: &[Reg]| {
            let sum = this.with_terms(&statement.value, terms, values);
            this.write(&statement.target, sum, &Active::SCALAR);
        };
        let Some(lanes) = active.lanes.filter(|_| active.mask.is_none()) else {
            if self.is_in_register(&statement.target) {
                return self.each_lane(&vectors, active, &mut add_lane);
            }
            // At least one lane runs, so the element may wait in a register.
            let before = self.load(&statement.target, &Active::SCALAR);
            let sum = self.b.variable(before);
            self.held.insert(statement.target.clone(), sum);
            self.each_lane(&vectors, active, &mut add_lane);
            self.held.remove(&statement.target);
            return self.store(&statement.target, sum, &Active::SCALAR);
        };
        // Loads from the stack leave the ports to the arithmetic, as shuffles would not.
        let mark = self.b.take_stack(0);
        let spilled: Vec<_> =
            vectors.iter().map(|&reg| (!self.b.is_scalar(reg)).then(|| self.spill(reg))).collect();
        for lane in 0..lanes.count {
            let value = |(&reg, address): (&Reg, &Option<Address>)| {
                address.map_or(reg, |address| self.spilled_lane(address, self.b.element(reg), lane))
            };
            let values: Vec<Reg> = vectors.iter().zip(&spilled).map(value).collect();
            add_lane(self, &values);
        }
        self.b.release_stack(mark);
    }

    /// A scalar, with a value given for each term.
    fn with_terms(&mut self, expr: &Expr, terms: &[&Expr], values: &[Reg]) -> Reg {
        match (terms.iter().position(|term| std::ptr::eq(*term, expr)), &expr.kind) {
            (Some(at), _) => values[at],
            (None, ExprKind::Binary(op, _, a, b)) => {
                let [a, b] = [a, b].map(|operand| self.with_terms(operand, terms, values));
                self.b.binary(*op, a, b)
            }
            (None, ExprKind::Convert(operand)) => {
                let operand = self.with_terms(operand, terms, values);
                self.b.convert(operand, expr.ty)
            }
            (None, _) => self.expr(expr, &Active::SCALAR),
        }
    }

    fn spilled_lane(&mut self, vector: Address, element: Type, lane: u32) -> Reg {
        let address = Address { offset: vector.offset + (lane * element.bytes()) as i32, ..vector };
        self.b.here(Shape::Scalar(element), Op::Load { element, address, mask: None })
    }

    /// All lanes combined.
    pub(super) fn folded(&mut self, combine: BinaryOp, vector: Reg) -> Reg {
        let mut vector = self.b.snapshot(vector);
        let lanes = self.b.shape(vector).lane_count();
        for bit in (0..lanes.ilog2()).rev() {
            let partners = (0..lanes as u8).map(|lane| lane ^ (1 << bit)).collect();
            let swapped = self.b.pure(self.b.shape(vector), Op::Shuffle(vector, vector, partners));
            vector = self.b.binary(combine, vector, swapped);
        }
        self.b.here(Shape::Scalar(self.b.element(vector)), Op::Lane(vector, 0))
    }

    pub(super) fn combine_into(&mut self, target: &Access, combine: BinaryOp, total: Reg) {
        let before = self.read(target, &Active::SCALAR);
        let total = self.b.convert(total, self.b.element(before));
        let after = self.b.binary(combine, total, before);
        self.write(target, after, &Active::SCALAR);
    }

    /// What a lane's or a task's part of a reduction starts from.
    pub(super) fn empty_part(&mut self, target: &Access, combine: Combiner) -> Reg {
        let ty = self.plan.nest.arrays[target.array].element;
        let value = match combine {
            Combiner::Operator(op) => identity(op, ty),
            Combiner::Library { .. } => Expr::float(ty, f64::NAN),
        };
        self.expr(&value, &Active::SCALAR)
    }

    /// An empty part is passed over: if the statement never ran, its element need not exist.
    pub(super) fn combine_part(&mut self, target: &Access, combine: Combiner, address: Address) {
        let empty = self.empty_part(target, combine);
        let element = self.b.element(empty);
        let part = self.b.here(Shape::Scalar(element), Op::Load { element, address, mask: None });
        let is_used = self.b.bits_differ(part, empty);
        self.when(is_used, |this| match combine {
            Combiner::Operator(op) => this.combine_into(target, op, part),
            Combiner::Library { function, earlier_first } => {
                let before = this.read(target, &Active::SCALAR);
                let arguments = if earlier_first { [before, part] } else { [part, before] };
                let after = this.call(function, Permissions::default(), &arguments, &Active::SCALAR);
                this.write(target, after, &Active::SCALAR);
            }
        });
    }

    pub(super) fn pairwise(&mut self, combine: BinaryOp, mut values: Vec<Reg>) -> Reg {
        while values.len() > 1 {
            values = values
                .chunks(2)
                .map(|pair| pair.get(1).map_or(pair[0], |&second| self.b.binary(combine, pair[0], second)))
                .collect();
        }
        values[0]
    }
}

fn reductions(items: &[Item]) -> Vec<(&Access, BinaryOp)> {
    let mut found = Vec::new();
    for item in items {
        match item {
            Item::Loop(_, body) => found.extend(reductions(body)),
            Item::Statement(placed, combine) => {
                found.extend(combine.map(|combine| (&placed.statement.target, combine)))
            }
        }
    }
    found
}

fn identity(combine: BinaryOp, ty: Type) -> Expr {
    let lowest = if ty.is_unsigned() { 0 } else { -1 << (8 * ty.bytes() - 1) };
    let (float, integer) = match combine {
        BinaryOp::Mul => (1.0, 1),
        BinaryOp::And => (0.0, -1),
        BinaryOp::Min => (f64::INFINITY, !lowest),
        BinaryOp::Max => (f64::NEG_INFINITY, lowest),
        _ => (-0.0, 0),
    };
    if ty.is_float() { Expr::float(ty, float) } else { Expr::integer(ty, integer) }
}
