//! Scalar integers, and the flags.

use iced_x86::Mnemonic::{self, *};
use nestwise_ir::{BinaryOp, Comparison, Type, UnaryOp};

use super::{Selector, by_size, immediate, part};
use crate::lir::{Op, Reg, Shape};
use crate::wide::condition::Condition;
use crate::wide::mir::{Base, Memory, Operand, RAX, RCX, RDX, Role, Var, set_of};

const WORD: Shape = Shape::Scalar(Type::I64);

impl Selector<'_> {
    pub(super) fn integer_unary(&mut self, op: UnaryOp, d: Var, a: Reg) {
        let (a, result) = (self.var(a), self.temp_like(d));
        self.copy(result, a);
        self.emit(Neg, &[self.update(result)]);
        if op == UnaryOp::Abs {
            self.emit(Cmovs, &[self.update(result), self.read(a)]);
        }
        self.copy(d, result);
    }

    pub(super) fn integer_binary(&mut self, op: BinaryOp, d: Var, mut a: Reg, mut b: Reg) {
        use BinaryOp as B;
        let ty = self.ty(a);
        let commutes = !matches!(op, B::Sub | B::Div | B::Rem | B::Shl | B::Shr);
        let better_second = self.constant(a).is_some() || self.postponed_load(a).is_some();
        if commutes && (better_second || self.holds(d, b)) {
            (a, b) = (b, a);
        }
        let (first, constant) = (self.var(a), self.constant(b).map(|bits| bits as i64));
        match (op, constant) {
            (B::Div | B::Rem, Some(divisor @ 2..)) => self.divide_by_constant(op, ty, d, first, divisor),
            (B::Div | B::Rem, _) => self.divide(op, ty, d, first, b),
            (B::Shl | B::Shr, _) => {
                let shift = if op == B::Shl {
                    Shl
                } else if ty.is_unsigned() {
                    Shr
                } else {
                    Sar
                };
                let count = constant.map(|count| immediate(count & i64::from(8 * ty.bytes() - 1)));
                let count = count.unwrap_or_else(|| {
                    let count = self.var(b);
                    self.copy(RCX, count);
                    part(RCX, 1, Role::Read)
                });
                self.two_address(shift, d, first, count);
            }
            (B::Min | B::Max, _) => {
                let second = self.register(b);
                self.emit(Cmp, &[self.read(first), second]);
                let replace = if op == B::Min { Comparison::Gt } else { Comparison::Lt };
                self.two_address(Condition::of(replace, ty).move_if(), d, first, second);
            }
            (_, Some(constant)) => self.with_constant(op, d, first, constant),
            (_, None) => {
                let second = self.source(b);
                self.two_address(arithmetic(op), d, first, second);
            }
        }
    }

    fn holds(&self, var: Var, reg: Reg) -> bool {
        matches!(self.values[reg], Some(super::Value::Var(own)) if own == var)
    }

    pub(super) fn with_constant(&mut self, op: BinaryOp, d: Var, a: Var, constant: i64) {
        let small = if self.bytes(d) == 4 { Some(constant as i32) } else { i32::try_from(constant).ok() };
        match (op, small) {
            (BinaryOp::Add, Some(offset)) if d != a => self.lea(d, Memory::at(Base::Var(a), offset, 0)),
            (BinaryOp::Mul, Some(factor @ 1..)) if factor.count_ones() == 1 => {
                self.two_address(Shl, d, a, immediate(factor.ilog2()));
            }
            (BinaryOp::Mul, Some(factor)) => _ = self.compute(Imul, d, &[self.read(a), immediate(factor)]),
            (_, Some(value)) => self.two_address(arithmetic(op), d, a, immediate(value)),
            (_, None) => {
                let value = self.constant_var(WORD, constant as u64);
                self.two_address(arithmetic(op), d, a, self.read(value));
            }
        }
    }

    /// `d = a op b` with an instruction that overwrites its first operand.
    pub(super) fn two_address(&mut self, mnemonic: Mnemonic, d: Var, a: Var, b: Operand) {
        let result = if d != a && b.var() == Some(d) { self.temp_like(d) } else { d };
        self.copy(result, a);
        self.emit(mnemonic, &[self.update(result), b]);
        self.copy(d, result);
    }

    /// `a op b`, in a new variable.
    pub(super) fn combined(&mut self, mnemonic: Mnemonic, a: Var, b: Operand) -> Var {
        let result = self.temp_like(a);
        self.two_address(mnemonic, result, a, b);
        result
    }

    fn divide(&mut self, op: BinaryOp, ty: Type, d: Var, a: Var, b: Reg) {
        let (divisor, both) = (self.register(b), set_of(&[RAX, RDX]));
        self.copy(RAX, a);
        if ty.is_unsigned() {
            self.compute(Mov, RDX, &[immediate(0)]);
        } else {
            let extend = self.emit(by_size(ty, [Cdq, Cqo]), &[]);
            (extend.also_reads, extend.also_writes) = (set_of(&[RAX]), set_of(&[RDX]));
        }
        let division = self.emit(if ty.is_unsigned() { Div } else { Idiv }, &[divisor]);
        (division.also_reads, division.also_writes) = (both, both);
        self.copy(d, if op == BinaryOp::Div { RAX } else { RDX });
    }

    /// Granlund and Montgomery's division by multiplication, always in 64 bits.
    fn divide_by_constant(&mut self, op: BinaryOp, ty: Type, d: Var, a: Var, divisor: i64) {
        let bits = (divisor - 1).ilog2() + 1;
        if ty.is_unsigned() && divisor.count_ones() == 1 {
            return match op {
                BinaryOp::Div => self.two_address(Shr, d, a, immediate(bits)),
                _ => self.with_constant(BinaryOp::And, d, a, divisor - 1),
            };
        }
        let (x, mut result) = (self.var_for(WORD), self.var_for(WORD));
        self.resize(x, ty, self.read(a));
        if ty == Type::U64 {
            let high = self.high_product(Mul, x, ((1u128 << (64 + bits)) / divisor as u128 + 1) as u64);
            let rest = self.combined(Sub, x, self.read(high));
            let half = self.combined(Shr, rest, immediate(1));
            let sum = self.combined(Add, half, self.read(high));
            self.two_address(Shr, result, sum, immediate(bits - 1));
        } else {
            let high = self.high_product(Imul, x, ((1u128 << (63 + bits)) / divisor as u128 + 1) as u64);
            let sum = self.combined(Add, high, self.read(x));
            let floor = self.combined(Sar, sum, immediate(bits - 1));
            let sign = self.combined(Sar, x, immediate(63));
            self.two_address(Sub, result, floor, self.read(sign));
        }
        if op == BinaryOp::Rem {
            self.with_constant(BinaryOp::Mul, result, result, divisor);
            result = self.combined(Sub, x, self.read(result));
        }
        self.resize(d, Type::I64, self.read(result));
    }

    fn high_product(&mut self, multiply: Mnemonic, x: Var, factor: u64) -> Var {
        self.set_constant(RAX, WORD, factor);
        let product = self.emit(multiply, &[self.read(x)]);
        (product.also_reads, product.also_writes) = (set_of(&[RAX]), set_of(&[RAX, RDX]));
        let high = self.temp_like(x);
        self.copy(high, RDX);
        high
    }

    /// Extends or truncates an integer of type `from` to the size of `d`.
    pub(super) fn resize(&mut self, d: Var, from: Type, source: Operand) {
        match (from.bytes(), self.bytes(d), source.var()) {
            (8, 8, Some(a)) | (4, 4, Some(a)) => self.copy(d, a),
            (8, 4, Some(a)) => _ = self.compute(Mov, d, &[part(a, 4, Role::Read)]),
            (1 | 2, ..) => _ = self.compute(if from.is_unsigned() { Movzx } else { Movsx }, d, &[source]),
            (4, 8, _) if !from.is_unsigned() => _ = self.compute(Movsxd, d, &[source]),
            (bytes, ..) => _ = self.emit(Mov, &[part(d, bytes as u8, Role::Write), source]),
        }
    }

    pub(super) fn integer_select(&mut self, d: Var, cond: Reg, a: Reg, b: Reg) {
        let (chosen, otherwise) = (self.register(a), self.var(b));
        let holds = self.flags(cond);
        self.two_address(holds.move_if(), d, otherwise, chosen);
    }

    pub(super) fn scalar_compare(&mut self, comparison: Comparison, d: Var, a: Reg, b: Reg) {
        let holds = self.compare_flags(comparison, a, b);
        self.truth_value(d, holds.set_if());
    }

    pub(super) fn truth_value(&mut self, d: Var, set: Mnemonic) {
        let byte = self.temp_like(d);
        self.emit(set, &[part(byte, 1, Role::Write)]);
        self.compute(Movzx, d, &[part(byte, 1, Role::Read)]);
    }

    /// Sets the flags so that the returned condition holds when `cond` is not 0.
    pub(super) fn flags(&mut self, cond: Reg) -> Condition {
        if let Some(&Op::Compare(comparison, a, b)) = self.postponed_op(cond) {
            self.values[cond] = None;
            return self.compare_flags(comparison, a, b);
        }
        let value = self.register(cond);
        self.emit(Cmp, &[value, immediate(0)]);
        Condition::NotEqual
    }

    pub(super) fn compare_flags(&mut self, comparison: Comparison, a: Reg, b: Reg) -> Condition {
        let ty = self.ty(a);
        if ty.is_float() {
            return self.float_flags(comparison, a, b);
        }
        let constant = self.constant(b).map(|bits| by_size(ty, [Type::I32, ty]).wrap(bits as i64));
        let small = constant.and_then(|value| i32::try_from(value).ok());
        let operands = [self.register(a), small.map_or_else(|| self.source(b), immediate)];
        self.emit(Cmp, &operands);
        Condition::of(comparison, ty)
    }
}

fn arithmetic(op: BinaryOp) -> Mnemonic {
    match op {
        BinaryOp::Add => Add,
        BinaryOp::Sub => Sub,
        BinaryOp::Mul => Imul,
        BinaryOp::And => And,
        BinaryOp::Or => Or,
        BinaryOp::Xor => Xor,
        _ => unreachable!("{op:?} takes more than one instruction"),
    }
}
