//! Computes affine values and conditions.

use nestwise_ir::{Affine, Atom, BinaryOp, Comparison, Cond, Param, Type};
use nestwise_transforms::linear;
use nestwise_transforms::symbols::{depth_of, offset};

use super::lanes::Active;
use super::{Lowering, WORD};
use crate::lir::{Address, Op, Reg, Shape};

/// Further from zero than any lane's step takes a value.
const FAR: i64 = 1 << 30;

impl Lowering<'_> {
    pub(super) fn frame_word(&mut self, word: usize, ty: Type) -> Reg {
        let address = Address { base: self.frame, index: None, offset: 8 * word as i32 };
        self.b.pure(Shape::Scalar(ty), Op::Load { element: ty, address, mask: None })
    }

    pub(super) fn param(&mut self, param: Param, ty: Type) -> Reg {
        self.frame_word(param.as_u32() as usize, ty)
    }

    /// A value that is the same in all lanes, or else that of the current lane.
    pub(super) fn affine(&mut self, value: &Affine) -> Reg {
        let terms = value.terms().iter().map(|(atom, factor)| (self.atom(atom), *factor)).collect();
        let sum = self.sum(terms);
        self.b.binary_with(BinaryOp::Add, sum, value.offset())
    }

    /// Adds from the outermost term in, so that partial sums leave the loops.
    pub(super) fn sum(&mut self, mut terms: Vec<(Reg, i64)>) -> Reg {
        terms.sort_by_key(|&(reg, factor)| (self.b.scope_of(reg), factor < 0));
        let mut sum = self.b.word(0);
        for (reg, factor) in terms {
            let product = self.b.binary_with(BinaryOp::Mul, reg, factor.wrapping_abs());
            sum = self.b.binary(if factor < 0 { BinaryOp::Sub } else { BinaryOp::Add }, sum, product);
        }
        sum
    }

    pub(super) fn atom(&mut self, atom: &Atom) -> Reg {
        match atom {
            Atom::Param(param) => self.param(*param, Type::I64),
            Atom::Counter(counter) => match depth_of(*counter) {
                Some(depth) => self.counters[depth],
                None => self.lane.expect("an offset outside a loop over lanes has been replaced"),
            },
            Atom::Div(dividend, divisor) => {
                let dividend = self.affine(dividend);
                self.div_floor(dividend, *divisor)
            }
            Atom::Min(a, b) | Atom::Max(a, b) => {
                let (a, b) = (self.affine(a), self.affine(b));
                self.b.binary(if matches!(atom, Atom::Min(..)) { BinaryOp::Min } else { BinaryOp::Max }, a, b)
            }
            Atom::Select(cond, a, b) => {
                let (cond, a, b) = (self.cond(cond, &Active::SCALAR), self.affine(a), self.affine(b));
                self.b.select(cond, a, b)
            }
            Atom::Load(access) => {
                let element = self.load(access, &Active::SCALAR);
                self.b.convert(element, Type::I64)
            }
        }
    }

    fn div_floor(&mut self, dividend: Reg, divisor: i64) -> Reg {
        if divisor.count_ones() == 1 {
            return self.b.binary_with(BinaryOp::Shr, dividend, divisor.trailing_zeros().into());
        }
        // For a negative x, floor(x / d) is the complement of the complement's quotient.
        let sign = self.b.binary_with(BinaryOp::Shr, dividend, 63);
        let (magnitude, divisor) = (self.b.binary(BinaryOp::Xor, dividend, sign), self.b.word(divisor));
        let quotient = self.b.pure(WORD, Op::Binary(BinaryOp::Div, magnitude, divisor));
        self.b.binary(BinaryOp::Xor, quotient, sign)
    }

    /// An affine value in an integer type: a vector if it differs between lanes.
    pub(super) fn index(&mut self, value: &Affine, ty: Type, active: &Active) -> Reg {
        let scalar = |this: &mut Self, value: &Affine| {
            let word = this.affine(value);
            this.b.convert(word, ty)
        };
        let Some(lanes) = active.lanes.filter(|_| active.varies(value)) else { return scalar(self, value) };
        let lane = offset(lanes.depth);
        if !linear::is_linear_in(value, lane) {
            return self.lane_by_lane(ty, &[], active, &mut |this, _| scalar(this, value));
        }
        let first = scalar(self, &value.substitute(lane, &0.into()));
        let steps = self.lane_steps(ty, lanes.count, value.coefficient(lane));
        self.b.binary(BinaryOp::Add, first, steps)
    }

    pub(super) fn lane_steps(&mut self, ty: Type, lanes: u32, step: i64) -> Reg {
        let iota = self.b.pure(Shape::Vector(ty, lanes), Op::Iota);
        self.b.binary_with(BinaryOp::Mul, iota, step)
    }

    /// The lanes in which `first + step * lane` is not negative.
    pub(super) fn lanes_from(&mut self, first: Reg, step: i64, lanes: u32) -> Reg {
        let first = self.b.binary_with(BinaryOp::Min, first, FAR);
        let first = self.b.binary_with(BinaryOp::Max, first, -FAR);
        let (first, steps) = (self.b.convert(first, Type::I32), self.lane_steps(Type::I32, lanes, -step));
        self.b.compare(Comparison::Le, steps, first)
    }

    /// A scalar truth value, or a mask if the condition differs between lanes.
    pub(super) fn cond(&mut self, cond: &Cond, active: &Active) -> Reg {
        let (parts, op) = match cond {
            Cond::NonNegative(value) => return self.non_negative(value, active),
            Cond::All(parts) => (parts, BinaryOp::And),
            Cond::Any(parts) => (parts, BinaryOp::Or),
        };
        let mut truths: Vec<Reg> = parts.iter().map(|part| self.cond(part, active)).collect();
        truths.sort_by_key(|&truth| (!self.b.is_scalar(truth), self.b.scope_of(truth)));
        let joined = truths.into_iter().reduce(|a, b| self.join(op, a, b));
        joined.unwrap_or_else(|| self.b.integer(Type::I32, (op == BinaryOp::And).into()))
    }

    fn non_negative(&mut self, value: &Affine, active: &Active) -> Reg {
        let scalar = |this: &mut Self| {
            let (word, least) = (this.affine(&(value.clone() - value.offset())), -value.offset());
            this.b.compare_to(Comparison::Ge, word, least)
        };
        let Some(lanes) = active.lanes.filter(|_| active.varies(value)) else { return scalar(self) };
        let (lane, step) = (offset(lanes.depth), value.coefficient(offset(lanes.depth)));
        if !linear::is_linear_in(value, lane) || step.abs() > FAR / 16 {
            let truths = self.lane_by_lane(Type::I32, &[], active, &mut |this, _| scalar(this));
            return self.b.compare_to(Comparison::Ne, truths, 0);
        }
        let first = self.affine(&value.substitute(lane, &0.into()));
        self.lanes_from(first, step, lanes.count)
    }
}
