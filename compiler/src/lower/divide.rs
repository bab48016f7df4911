//! Division of 32-bit lanes by a constant, which no vector unit has, as shifts and multiplications.

use nestwise_ir::BinaryOp::{Add, And, Mul, Shr, Sub, Xor};
use nestwise_ir::{Expr, ExprKind, Type};

use super::Lowering;
use super::lanes::Active;
use crate::lir::Reg;

impl Lowering<'_> {
    /// One product and a shift, if the dividend is known to be small, as a sum of pixels is.
    pub(super) fn small_quotient(&mut self, dividend: &Expr, divisor: &Expr, active: &Active) -> Option<Reg> {
        let ExprKind::Constant(divisor @ 1..=0xffff) = divisor.kind else { return None };
        let (most, divisor) = (greatest(dividend)?, divisor as i64);
        let multiplier = |shift: i64| ((1 << shift) + divisor - 1) / divisor;
        let is_exact = |&shift: &i64| (multiplier(shift) * divisor - (1 << shift)) * most < 1 << shift;
        let shift = (0..31).find(is_exact).filter(|&shift| multiplier(shift) * most <= i32::MAX.into())?;
        let dividend = self.expr(dividend, active);
        let product = self.b.binary_with(Mul, dividend, multiplier(shift));
        Some(self.b.binary_with(Shr, product, shift))
    }

    /// `divisor` is positive. A signed lane is divided by its magnitude, so the quotient is truncated.
    pub(super) fn quotient_by_constant(&mut self, dividend: Reg, divisor: i64) -> Reg {
        if self.b.element(dividend).is_unsigned() {
            return self.unsigned_quotient(dividend, divisor);
        }
        let sign = self.b.binary_with(Shr, dividend, 31);
        let magnitude = self.negated_where(sign, dividend);
        let magnitude = self.b.convert(magnitude, Type::U32);
        let quotient = self.unsigned_quotient(magnitude, divisor);
        let quotient = self.b.convert(quotient, Type::I32);
        self.negated_where(sign, quotient)
    }

    /// `sign` is -1 or 0.
    fn negated_where(&mut self, sign: Reg, value: Reg) -> Reg {
        let flipped = self.b.binary(Xor, value, sign);
        self.b.binary(Sub, flipped, sign)
    }

    /// By Granlund and Montgomery's multiplier, which is exact for every dividend.
    fn unsigned_quotient(&mut self, dividend: Reg, divisor: i64) -> Reg {
        let power = (divisor as u64).next_power_of_two();
        let bits = i64::from(power.ilog2());
        if power == divisor as u64 {
            return self.b.binary_with(Shr, dividend, bits);
        }
        let multiplier = ((power - divisor as u64) << 32) / divisor as u64 + 1;
        let high = self.high_product(dividend, multiplier as i64);
        let rest = self.b.binary(Sub, dividend, high);
        let half = self.b.binary_with(Shr, rest, 1);
        let sum = self.b.binary(Add, half, high);
        self.b.binary_with(Shr, sum, bits - 1)
    }

    /// The upper 32 bits of a product, from the products of its halves.
    fn high_product(&mut self, value: Reg, factor: i64) -> Reg {
        let (low, high) = (self.b.binary_with(And, value, 0xffff), self.b.binary_with(Shr, value, 16));
        let lowest = self.b.binary_with(Mul, low, factor & 0xffff);
        let mut product_plus = |half: Reg, by: i64, earlier: Reg, op, with: i64| {
            let (product, carried) =
                (self.b.binary_with(Mul, half, by), self.b.binary_with(op, earlier, with));
            self.b.binary(Add, product, carried)
        };
        let first = product_plus(high, factor & 0xffff, lowest, Shr, 16);
        let second = product_plus(low, factor >> 16, first, And, 0xffff);
        let upper = product_plus(high, factor >> 16, first, Shr, 16);
        let carried = self.b.binary_with(Shr, second, 16);
        self.b.binary(Add, upper, carried)
    }
}

/// A bound below 2^31 on an integer that is never negative.
fn greatest(expr: &Expr) -> Option<i64> {
    let most = match &expr.kind {
        _ if expr.ty.is_float() => return None,
        _ if expr.ty.bytes() < 4 => expr.ty.is_unsigned().then(|| expr.ty.wrap(-1))?,
        ExprKind::Constant(bits) => *bits as i64,
        ExprKind::Convert(operand) => greatest(operand)?,
        ExprKind::Binary(Add, _, a, b) => greatest(a)? + greatest(b)?,
        ExprKind::Binary(Mul, _, a, b) => greatest(a)? * greatest(b)?,
        _ => return None,
    };
    (0..=i32::MAX.into()).contains(&most).then_some(most)
}
