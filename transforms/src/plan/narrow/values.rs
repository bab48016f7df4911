//! Expressions in halves, each with the range of its value in C.

use nestwise_ir::{Affine, BinaryOp, Comparison, Expr, ExprKind, Param, Type, UnaryOp};

use super::{NarrowStep, PackedOp, Translation};

/// The greatest parameter that is taken for granted, and tested: the weight of a blend in 256 parts.
const SMALL_PARAMETER: i64 = 256;

/// The least and the greatest value.
type Range = (i128, i128);

#[derive(Clone, Copy)]
pub struct Value {
    pub step: usize,
    pub range: Range,
}

impl Value {
    pub fn of_type(step: usize, ty: Type) -> Value {
        Value { step, range: range_of(ty) }
    }

    /// If its half, taken as signed, is all of it.
    pub fn signed(self) -> Option<Value> {
        self.fits(Type::I16).then_some(self)
    }

    fn fits(self, ty: Type) -> bool {
        range_of(ty).0 <= self.range.0 && self.range.1 <= range_of(ty).1
    }

    fn as_constant(self) -> Option<i128> {
        (self.range.0 == self.range.1).then_some(self.range.0)
    }
}

fn range_of(ty: Type) -> Range {
    let count = 1_i128 << (8 * ty.bytes());
    if ty.is_unsigned() { (0, count - 1) } else { (-count / 2, count / 2 - 1) }
}

/// Whether their halves are to be taken as signed, if either way gives all of each.
fn signedness(values: &[Value]) -> Option<bool> {
    let all_fit = |ty| values.iter().all(|value| value.fits(ty));
    all_fit(Type::I16).then_some(true).or(all_fit(Type::U16).then_some(false))
}

/// In both orders.
fn factors(product: &Expr) -> Option<[[&Expr; 2]; 2]> {
    let ExprKind::Binary(BinaryOp::Mul, _, a, b) = &product.kind else { return None };
    Some([[a, b], [b, a]])
}

impl Translation<'_> {
    pub(super) fn value(&mut self, expr: &Expr) -> Option<Value> {
        let value = match &expr.kind {
            _ if expr.ty.is_float() => return None,
            &ExprKind::Constant(bits) => {
                self.constant(if expr.ty.is_unsigned() { bits.into() } else { (bits as i64).into() })
            }
            ExprKind::Param(param) => self.parameter(expr, *param),
            ExprKind::Load(access) => self.load(expr, access)?,
            ExprKind::Convert(operand) => self.value(operand)?,
            ExprKind::Unary(op, operand) => {
                let (zero, operand) = (self.constant(0), self.value(operand)?);
                let negated = self.binary(BinaryOp::Sub, zero, operand)?;
                if *op == UnaryOp::Neg { negated } else { self.magnitude(operand, negated)? }
            }
            ExprKind::Binary(op, _, a, b) => {
                let (a, b) = (self.value(a)?, self.value(b)?);
                let result = self.binary(*op, a, b)?;
                self.range_of_blend(expr).map_or(result, |range| Value { range, ..result })
            }
            ExprKind::Compare(comparison, a, b) => {
                let (a, b) = (self.value(a)?, self.value(b)?);
                self.compare(*comparison, a, b)?
            }
            ExprKind::Select(test, then, otherwise) => {
                let truth = self.truth(test)?;
                let outside = std::mem::replace(&mut self.is_conditional, true);
                let (then, otherwise) = (self.value(then)?, self.value(otherwise)?);
                self.is_conditional = outside;
                self.select(truth, then, otherwise)
            }
            ExprKind::Index(_) | ExprKind::Test(_) | ExprKind::Call(..) => return None,
        };
        Some(self.wrapped(value, expr.ty))
    }

    /// 0 or 1.
    pub(super) fn truth(&mut self, test: &Expr) -> Option<Value> {
        let value = self.value(test)?;
        if 0 <= value.range.0 && value.range.1 <= 1 {
            return Some(value);
        }
        let zero = self.constant(0);
        self.compare(Comparison::Ne, value, zero)
    }

    pub(super) fn select(&mut self, truth: Value, then: Value, otherwise: Value) -> Value {
        let range = (then.range.0.min(otherwise.range.0), then.range.1.max(otherwise.range.1));
        let change = self.packed(PackedOp::Sub, then, otherwise, range);
        let change = self.packed(PackedOp::Mul, change, truth, range);
        self.packed(PackedOp::Add, otherwise, change, range)
    }

    pub(super) fn constant(&mut self, value: i128) -> Value {
        let step = self.push(NarrowStep::Uniform(Expr::integer(Type::I32, value as i64)));
        Value { step, range: (value, value) }
    }

    fn parameter(&mut self, expr: &Expr, param: Param) -> Value {
        let value = Value::of_type(self.push(NarrowStep::Uniform(expr.clone())), expr.ty);
        if !self.assumes_small || expr.ty.bytes() == 1 {
            return value;
        }
        self.result.assumes.extend([param.into(), Affine::from(SMALL_PARAMETER) - param]);
        Value { range: (0, SMALL_PARAMETER.into()), ..value }
    }

    fn wrapped(&mut self, value: Value, ty: Type) -> Value {
        if value.fits(ty) {
            return value;
        } else if ty.bytes() > 1 {
            return Value::of_type(value.step, ty);
        }
        let byte = self.constant(256);
        let raised = self.packed(PackedOp::Mul, value, byte, value.range);
        self.packed(PackedOp::Shr { is_signed: !ty.is_unsigned(), count: 8 }, raised, raised, range_of(ty))
    }

    /// Of `x * w + y * (whole - w)` for bytes, where the ranges of the products would count the whole twice.
    fn range_of_blend(&mut self, sum: &Expr) -> Option<Range> {
        let ExprKind::Binary(BinaryOp::Add, _, a, b) = &sum.kind else { return None };
        let (first, second) = (factors(a)?, factors(b)?);
        let mut orders = first.into_iter().flat_map(|first| second.map(|second| (first, second)));
        orders.find_map(|([x, weight], [y, rest])| {
            let (whole, assumes) =
                self.sum_of_weights(weight, rest).or_else(|| self.sum_of_weights(rest, weight))?;
            let [x, y, weight, rest] = [x, y, weight, rest].map(|expr| self.value(expr));
            let is_blend =
                x?.fits(Type::U8) && y?.fits(Type::U8) && weight?.fits(Type::U16) && rest?.fits(Type::U16);
            self.result.assumes.extend(assumes.filter(|_| is_blend));
            is_blend.then_some((0, whole * i128::from(u8::MAX)))
        })
    }

    /// At most, and what that takes for granted.
    fn sum_of_weights(&self, weight: &Expr, rest: &Expr) -> Option<(i128, Option<Affine>)> {
        match (&weight.kind, &rest.kind) {
            (_, ExprKind::Binary(BinaryOp::Sub, _, whole, taken)) if **taken == *weight => match whole.kind {
                ExprKind::Constant(whole @ ..=0x100) => Some((whole.into(), None)),
                _ => None,
            },
            (&ExprKind::Param(a), &ExprKind::Param(b)) if self.assumes_small => {
                Some((SMALL_PARAMETER.into(), Some(Affine::from(SMALL_PARAMETER) - a - b)))
            }
            _ => None,
        }
    }

    fn magnitude(&mut self, value: Value, negated: Value) -> Option<Value> {
        let greater = self.binary(BinaryOp::Max, value, negated)?;
        Some(Value { range: (greater.range.0.max(0), greater.range.1), ..greater })
    }

    fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        let ((a_least, a_most), (b_least, b_most)) = (a.range, b.range);
        let count = b.as_constant().and_then(|count| u8::try_from(count).ok()).filter(|&count| count < 16);
        let (op, range) = match op {
            BinaryOp::Add => (PackedOp::Add, (a_least + b_least, a_most + b_most)),
            BinaryOp::Sub => (PackedOp::Sub, (a_least - b_most, a_most - b_least)),
            BinaryOp::Mul => {
                let corners = [(a_least, b_least), (a_least, b_most), (a_most, b_least), (a_most, b_most)];
                let products = corners.map(|(a, b)| a.saturating_mul(b));
                (PackedOp::Mul, (products.into_iter().min()?, products.into_iter().max()?))
            }
            BinaryOp::Min => (
                PackedOp::Min { is_signed: signedness(&[a, b])? },
                (a_least.min(b_least), a_most.min(b_most)),
            ),
            BinaryOp::Max => (
                PackedOp::Max { is_signed: signedness(&[a, b])? },
                (a_least.max(b_least), a_most.max(b_most)),
            ),
            BinaryOp::Shr => (
                PackedOp::Shr { is_signed: signedness(&[a])?, count: count? },
                (a_least >> count?, a_most >> count?),
            ),
            BinaryOp::Shl => {
                let factor = self.constant(1 << count?);
                return self.binary(BinaryOp::Mul, a, factor);
            }
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => return Some(self.logic(op, a, b)),
            BinaryOp::Div => return self.quotient(a, b.as_constant()?),
            BinaryOp::Rem => return None,
        };
        Some(self.packed(op, a, b, range))
    }

    fn logic(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let [a_most, b_most] = [a, b].map(|value| (value.range.0 >= 0).then_some(value.range.1));
        let most = match op {
            BinaryOp::And => a_most.into_iter().chain(b_most).min(),
            _ => a_most.zip(b_most).map(|(a, b)| (2 << a.max(b).max(1).ilog2()) - 1),
        };
        // Wider than any type, so that it becomes the range of its own.
        let range = most.map_or((i128::MIN, i128::MAX), |most| (0, most));
        Value { step: self.push(NarrowStep::Logic(op, a.step, b.step)), range }
    }

    /// By a factor of 16 bits that errs too little to reach the next whole number.
    fn quotient(&mut self, dividend: Value, divisor: i128) -> Option<Value> {
        (dividend.fits(Type::U16) && divisor > 1).then_some(())?;
        let factor = |count: u8| {
            let scale = 1_i128 << (16 + count);
            let factor = (scale + divisor - 1) / divisor;
            (factor < 1 << 16 && (factor * divisor - scale) * dividend.range.1 < scale)
                .then_some((factor, count))
        };
        let ((factor, count), range) = ((0..16).find_map(factor)?, (0, dividend.range.1 / divisor));
        let factor = self.constant(factor);
        let high = self.packed(PackedOp::MulHigh, dividend, factor, range);
        Some(self.packed(PackedOp::Shr { is_signed: false, count }, high, high, range))
    }

    /// Without masks, which have no more lanes than there are of 32 bits.
    fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Option<Value> {
        let is_signed = signedness(&[a, b])?;
        let other = match comparison {
            Comparison::Eq | Comparison::Ne => b,
            Comparison::Lt | Comparison::Ge => self.packed(PackedOp::Max { is_signed }, a, b, a.range),
            Comparison::Gt | Comparison::Le => self.packed(PackedOp::Min { is_signed }, a, b, a.range),
        };
        let (bits, one) = (self.logic(BinaryOp::Xor, a, other), self.constant(1));
        let differs = self.packed(PackedOp::Min { is_signed: false }, bits, one, (0, 1));
        let is_opposite = matches!(comparison, Comparison::Eq | Comparison::Ge | Comparison::Le);
        Some(if is_opposite { self.logic(BinaryOp::Xor, differs, one) } else { differs })
    }

    fn packed(&mut self, op: PackedOp, a: Value, b: Value, range: Range) -> Value {
        Value { step: self.push(NarrowStep::Packed(op, a.step, b.step)), range }
    }
}
