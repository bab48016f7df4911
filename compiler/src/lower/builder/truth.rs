//! Comparisons and selections. C's truth values are numbers, but those that are only tested again stay masks.

use nestwise_ir::{BinaryOp, Comparison, Type};

use super::Builder;
use crate::lir::{Op, Reg, Shape};

impl Builder {
    pub fn compare(&mut self, comparison: Comparison, a: Reg, b: Reg) -> Reg {
        let [a, b] = self.alike([a, b]);
        let shape = if self.is_scalar(a) {
            Shape::Scalar(Type::I32)
        } else {
            Shape::Mask(self.shape(a).lane_count())
        };
        self.pure(shape, Op::Compare(comparison, a, b))
    }

    /// Unlike `!=`, it tells the two zeros apart, and takes a NaN to equal itself.
    pub fn bits_differ(&mut self, a: Reg, b: Reg) -> Reg {
        let [a, b] = [a, b].map(|reg| self.bits(reg));
        self.compare(Comparison::Ne, a, b)
    }

    /// With a constant whose bits are given.
    pub fn compare_to(&mut self, comparison: Comparison, a: Reg, constant: i64) -> Reg {
        match (comparison, constant, self.origins[a].truth) {
            (Comparison::Ne, 0, Some(mask)) => mask,
            (Comparison::Eq, 0, Some(mask)) => self.not(mask),
            _ => {
                let constant = self.integer(self.element(a), constant);
                self.compare(comparison, a, constant)
            }
        }
    }

    /// `cond` is a scalar truth value or a mask.
    pub fn select(&mut self, cond: Reg, then: Reg, otherwise: Reg) -> Reg {
        if let Some(constant) = self.as_constant(cond) {
            return if constant != 0 { then } else { otherwise };
        }
        let [mut cond, wide_then, wide_otherwise] = self.alike([cond, then, otherwise]);
        if let Shape::Vector(..) = self.shape(cond) {
            cond = self.compare_to(Comparison::Ne, cond, 0);
        }
        let truth = self.truth_of_selection(cond, then, otherwise);
        let result = self.pure(self.shape(wide_then), Op::Select(cond, wide_then, wide_otherwise));
        if let Some(mask) = truth.filter(|&mask| self.scope_of(mask) <= self.scope_of(result)) {
            self.origins[result].truth = Some(mask);
        }
        result
    }

    fn truth_of_selection(&mut self, cond: Reg, then: Reg, otherwise: Reg) -> Option<Reg> {
        if self.is_scalar(cond) || self.is_variable(cond) {
            return None;
        }
        let [then_truth, other_truth] = [then, otherwise].map(|arm| self.origins[arm].truth);
        let [then_holds, other_holds] =
            [then, otherwise].map(|arm| self.as_constant(arm).map(|value| value != 0));
        let (op, is_opposite, rest) = match (then_holds, other_holds) {
            (Some(true), Some(false)) => return Some(cond),
            (Some(false), Some(true)) => return Some(self.not(cond)),
            (Some(true), _) => (BinaryOp::Or, false, other_truth?),
            (Some(false), _) => (BinaryOp::And, true, other_truth?),
            (_, Some(true)) => (BinaryOp::Or, true, then_truth?),
            (_, Some(false)) => (BinaryOp::And, false, then_truth?),
            (None, None) => return None,
        };
        let first = if is_opposite { self.not(cond) } else { cond };
        Some(self.binary(op, first, rest))
    }

    pub fn not(&mut self, mask: Reg) -> Reg {
        self.pure(self.shape(mask), Op::Not(mask))
    }
}
