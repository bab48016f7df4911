//! Computes expressions. A result is a scalar wherever it is the same in all lanes.

use nestwise_ir::{BinaryOp, Comparison, Expr, ExprKind, MathFunction, Permissions, Type};

use super::Lowering;
use super::lanes::Active;
use crate::lir::{Op, Reg, Rounding, Shape};

impl Lowering<'_> {
    pub(super) fn expr(&mut self, expr: &Expr, active: &Active) -> Reg {
        let ty = expr.ty.promoted();
        match &expr.kind {
            _ if let Some(value) = self.compared_value(expr) => value,
            ExprKind::Constant(bits) => self.b.constant(ty, *bits),
            ExprKind::Param(param) => self.param(*param, ty),
            ExprKind::Index(value) => {
                let value = self.index(value, ty, active);
                self.wrap(value, expr.ty)
            }
            ExprKind::Test(_) | ExprKind::Compare(..) => {
                let (truth, one, zero) =
                    (self.truth(expr, active), self.b.integer(ty, 1), self.b.integer(ty, 0));
                if self.b.is_scalar(truth) { truth } else { self.b.select(truth, one, zero) }
            }
            ExprKind::Load(access) => self.read(access, active),
            ExprKind::Unary(op, operand) => {
                let operand = self.expr(operand, active);
                let result = self.b.pure(self.b.shape(operand), Op::Unary(*op, operand));
                let still_silent = active.used.filter(|&used| self.silenced.contains(&(operand, used)));
                self.silenced.extend(still_silent.map(|used| (result, used)));
                result
            }
            ExprKind::Binary(BinaryOp::Div, _, a, b)
                if let Some(quotient) = self.small_quotient(a, b, active) =>
            {
                quotient
            }
            ExprKind::Binary(op, permissions, a, b) => match self.fused(*op, *permissions, [a, b], active) {
                Some(fused) => fused,
                None => {
                    let (a, b) = (self.expr(a, active), self.expr(b, active));
                    self.arithmetic(*op, a, b, &active.under(*permissions))
                }
            },
            ExprKind::Select(test, then, otherwise) => {
                self.choose(test, [then, otherwise], expr.mended_value().is_some(), active)
            }
            ExprKind::Convert(operand) => {
                let operand = self.expr(operand, active);
                let value = self.converted(operand, ty, active);
                self.wrap(value, expr.ty)
            }
            ExprKind::Call(function, permissions, arguments) => {
                let arguments: Vec<Reg> =
                    arguments.iter().map(|argument| self.expr(argument, active)).collect();
                self.call(*function, *permissions, &arguments, active)
            }
        }
    }

    /// Whether an `I32` expression is not 0: a scalar that is 0 or 1, or a mask.
    pub(super) fn truth(&mut self, test: &Expr, active: &Active) -> Reg {
        match &test.kind {
            ExprKind::Test(cond) => self.cond(cond, active),
            ExprKind::Compare(comparison, a, b) => {
                let operands = [self.expr(a, active), self.expr(b, active)];
                let is_quiet = matches!(comparison, Comparison::Eq | Comparison::Ne);
                let ordinary = if is_quiet { operands } else { self.ordinary(operands, active) };
                let is_number = [a, b].map(|operand| operand.as_float().is_some_and(|value| !value.is_nan()));
                let [a, b] = [0, 1].map(|side| if is_number[side] { operands[side] } else { ordinary[side] });
                self.b.compare(*comparison, a, b)
            }
            _ => {
                let value = self.expr(test, active);
                match self.b.as_constant(value) {
                    Some(constant) => self.b.integer(Type::I32, (constant != 0).into()),
                    None => self.b.compare_to(Comparison::Ne, value, 0),
                }
            }
        }
    }

    /// Brings a promoted value into the range of a narrow type.
    fn wrap(&mut self, value: Reg, ty: Type) -> Reg {
        let spare = 32 - 8 * i64::from(ty.bytes());
        if spare <= 0 {
            value
        } else if ty.is_unsigned() {
            self.b.binary_with(BinaryOp::And, value, ty.wrap(-1))
        } else {
            let raised = self.b.binary_with(BinaryOp::Shl, value, spare);
            self.b.binary_with(BinaryOp::Shr, raised, spare)
        }
    }

    fn fused(
        &mut self,
        op: BinaryOp,
        permissions: Permissions,
        operands: [&Expr; 2],
        active: &Active,
    ) -> Option<Reg> {
        let may_fuse =
            matches!(op, BinaryOp::Add | BinaryOp::Sub) && permissions.contract && operands[0].ty.is_float();
        if !may_fuse || !self.target.has_fma() {
            return None;
        }
        let (side, a, b) = [1, 0].into_iter().find_map(|side| match &operands[side].kind {
            ExprKind::Binary(BinaryOp::Mul, permissions, a, b) if permissions.contract => Some((side, a, b)),
            _ => None,
        })?;
        let mut addend = self.expr(operands[1 - side], active);
        if op == BinaryOp::Sub && side == 0 {
            addend = self.b.pure(self.b.shape(addend), Op::Unary(nestwise_ir::UnaryOp::Neg, addend));
        }
        let factors = [a, b].map(|factor| self.expr(factor, active));
        let negate_product = op == BinaryOp::Sub && side == 1;
        Some(self.fused_in_lanes(
            [factors[0], factors[1], addend],
            negate_product,
            &active.under(permissions),
        ))
    }

    fn fused_in_lanes(&mut self, operands: [Reg; 3], negate_product: bool, active: &Active) -> Reg {
        self.silently(operands, active, |this, operands| {
            let [a, b, c] = this.b.alike(operands);
            this.b.pure(this.b.shape(a), Op::Fma { a, b, c, negate_product })
        })
    }

    pub(super) fn arithmetic(&mut self, op: BinaryOp, a: Reg, b: Reg, active: &Active) -> Reg {
        let ty = self.b.element(a);
        if ty.is_float() && matches!(op, BinaryOp::Min | BinaryOp::Max) {
            let [a, b] = self.ordinary([a, b], active);
            return self.b.binary(op, a, b);
        } else if ty.is_float() {
            return self.silently([a, b], active, |this, [a, b]| {
                // Broadcasting from memory is free, and from a register competes with the arithmetic.
                let lanes =
                    active.lanes.filter(|_| op == BinaryOp::Mul && this.b.scope_of(a) != this.b.scope_of(b));
                let a = lanes.map_or(a, |lanes| this.b.broadcast(a, lanes.count));
                this.b.binary(op, a, b)
            });
        } else if !matches!(op, BinaryOp::Div | BinaryOp::Rem) {
            return self.b.binary(op, a, b);
        }
        let power_of_two =
            self.b.as_constant(b).filter(|divisor| ty.is_unsigned() && divisor.count_ones() == 1);
        let holds_doubles =
            active.lanes.is_some_and(|lanes| 8 * lanes.count <= self.target.vector_unit().bytes);
        if let Some(divisor) = power_of_two {
            match op {
                BinaryOp::Div => self.b.binary_with(BinaryOp::Shr, a, divisor.trailing_zeros().into()),
                _ => self.b.binary_with(BinaryOp::And, a, divisor.wrapping_sub(1)),
            }
        } else if self.b.is_scalar(a) && self.b.is_scalar(b) {
            self.b.guarded(Shape::Scalar(ty), Op::Binary(op, a, b))
        } else if let Some(divisor) = self.b.as_constant(b).filter(|&divisor| ty.bytes() == 4 && divisor > 0)
        {
            let quotient = self.quotient_by_constant(a, divisor);
            let whole = self.b.binary(BinaryOp::Mul, quotient, b);
            if op == BinaryOp::Div { quotient } else { self.b.binary(BinaryOp::Sub, a, whole) }
        } else if ty == Type::I32 && holds_doubles {
            // A double's quotient of 32-bit integers never rounds across a whole number.
            let (dividend, divisor) = (self.b.convert(a, Type::F64), self.b.convert(b, Type::F64));
            let divisor = active.used.map_or(divisor, |used| self.or_else(used, divisor, 1.0));
            let quotient = self.b.binary(BinaryOp::Div, dividend, divisor);
            let quotient = self.b.convert(quotient, ty);
            let whole = self.b.binary(BinaryOp::Mul, quotient, b);
            if op == BinaryOp::Div { quotient } else { self.b.binary(BinaryOp::Sub, a, whole) }
        } else {
            self.lane_by_lane(ty, &[a, b], active, &mut |this, values| {
                this.arithmetic(op, values[0], values[1], &Active::SCALAR)
            })
        }
    }

    pub(super) fn call(
        &mut self,
        function: MathFunction,
        permissions: Permissions,
        arguments: &[Reg],
        active: &Active,
    ) -> Reg {
        let (first, ty) = (arguments[0], self.b.element(arguments[0]));
        let mut round = |rounding| self.b.pure(self.b.shape(first), Op::Round(rounding, first));
        match function {
            MathFunction::Floor => round(Rounding::Down),
            MathFunction::Ceil => round(Rounding::Up),
            MathFunction::Trunc => round(Rounding::TowardsZero),
            MathFunction::Sqrt => {
                if !permissions.ignore_errno {
                    let [tested] = self.ordinary([first], active);
                    let negative = self.b.compare_to(Comparison::Lt, tested, 0);
                    self.where_true(negative, active, |this, _| {
                        let minus_one = this.expr(&Expr::float(ty, -1.0), &Active::SCALAR);
                        this.b.here(Shape::Scalar(ty), Op::Call(function, vec![minus_one]));
                    });
                }
                self.silently([first], &active.under(permissions), |this, [x]| {
                    this.b.pure(this.b.shape(x), Op::Sqrt(x))
                })
            }
            MathFunction::Fmin | MathFunction::Fmax => {
                let op = if function == MathFunction::Fmin { BinaryOp::Min } else { BinaryOp::Max };
                let (ordered, is_nan) = (
                    self.arithmetic(op, first, arguments[1], &active.under(permissions)),
                    self.b.compare(Comparison::Ne, arguments[1], arguments[1]),
                );
                let chosen = self.b.select(is_nan, first, ordered);
                if self.target.orders_zeros() {
                    self.with_zeros_in_order(op, [first, arguments[1]], chosen)
                } else {
                    chosen
                }
            }
            MathFunction::Fma if self.target.has_fma() => {
                self.fused_in_lanes([first, arguments[1], arguments[2]], false, &active.under(permissions))
            }
            _ if permissions.approximate
                && let Some(value) = self.approximate(function, first, active) =>
            {
                value
            }
            _ => self.library_call(function, arguments, active),
        }
    }

    /// Equal numbers differ at most in the sign of zero, which their bits decide.
    fn with_zeros_in_order(&mut self, op: BinaryOp, operands: [Reg; 2], chosen: Reg) -> Reg {
        let [a, b] = self.b.alike(operands);
        let bits = [a, b].map(|reg| self.b.bits(reg));
        let merged =
            self.b.binary(if op == BinaryOp::Min { BinaryOp::Or } else { BinaryOp::And }, bits[0], bits[1]);
        let (merged, are_equal) =
            (self.b.bitcast(merged, self.b.element(a)), self.b.compare(Comparison::Eq, a, b));
        self.b.select(are_equal, merged, chosen)
    }

    pub(super) fn library_call(&mut self, function: MathFunction, arguments: &[Reg], active: &Active) -> Reg {
        let ty = self.b.element(arguments[0]);
        let mut scalar = |this: &mut Self, values: &[Reg]| {
            let (shape, call) = (Shape::Scalar(ty), Op::Call(function, values.to_vec()));
            let is_pinned = this.plan.keeps_calls && function.errors().contains(&true);
            if is_pinned { this.b.here(shape, call) } else { this.b.guarded(shape, call) }
        };
        match arguments.iter().all(|&argument| self.b.is_scalar(argument)) {
            true => scalar(self, arguments),
            false => self.lane_by_lane(ty, arguments, active, &mut scalar),
        }
    }
}
