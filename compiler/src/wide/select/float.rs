//! Floats, scalar and vector alike.

use iced_x86::Mnemonic::{self, *};
use nestwise_ir::{BinaryOp, Comparison, Type, UnaryOp};

use super::{Selector, by_size, immediate};
use crate::lir::{Op, Reg, Rounding, Shape};
use crate::wide::condition::{Condition, float_predicate, rounding_mode};
use crate::wide::mir::{Kind, Operand, Var};

impl Selector<'_> {
    /// Picks among the `ss`, `sd`, `ps` and `pd` variants by the shape of `reg`.
    fn variant<T: Copy>(&self, reg: Reg, variants: [T; 4]) -> T {
        variants[2 * usize::from(self.shape(reg).lane_count() > 1) + by_size(self.ty(reg), [0, 1])]
    }

    pub(super) fn float_unary(&mut self, op: UnaryOp, d: Var, a: Reg) {
        let ty = self.ty(a);
        let sign = 1 << (8 * ty.bytes() - 1);
        let (mnemonic, bits) = if op == UnaryOp::Neg { (Vxorps, sign) } else { (Vandps, sign - 1) };
        let (a, bits) = (self.register(a), self.splat(ty, bits, self.bytes(d).max(16)));
        self.compute(mnemonic, d, &[a, self.read(bits)]);
    }

    pub(super) fn float_binary(&mut self, op: BinaryOp, d: Var, a: Reg, b: Reg) {
        let variants = match op {
            BinaryOp::Add => [Vaddss, Vaddsd, Vaddps, Vaddpd],
            BinaryOp::Sub => [Vsubss, Vsubsd, Vsubps, Vsubpd],
            BinaryOp::Mul => [Vmulss, Vmulsd, Vmulps, Vmulpd],
            BinaryOp::Div => [Vdivss, Vdivsd, Vdivps, Vdivpd],
            BinaryOp::Min => [Vminss, Vminsd, Vminps, Vminpd],
            BinaryOp::Max => [Vmaxss, Vmaxsd, Vmaxps, Vmaxpd],
            _ => unreachable!("{op:?} of floats does not verify"),
        };
        if let (BinaryOp::Div, Some(bits)) = (op, self.constant(b))
            && let Some(reciprocal) = exact_reciprocal(self.ty(b), bits)
        {
            let (first, factor) = (self.register(a), self.constant_var(self.shape(b), reciprocal));
            self.compute(self.variant(a, [Vmulss, Vmulsd, Vmulps, Vmulpd]), d, &[first, self.read(factor)]);
            return;
        }
        self.three_address(self.variant(a, variants), matches!(op, BinaryOp::Add | BinaryOp::Mul), d, a, b);
    }

    pub(super) fn three_address(&mut self, mnemonic: Mnemonic, commutes: bool, d: Var, a: Reg, b: Reg) {
        let (a, b) = if commutes && self.postponed_op(b).is_none() && self.postponed_op(a).is_some() {
            (b, a)
        } else {
            (a, b)
        };
        let operands = [self.write(d), self.register(a), self.source_or_broadcast(b)];
        self.push(if commutes { Kind::Commutative(mnemonic) } else { Kind::Plain(mnemonic) }, &operands);
    }

    pub(super) fn fma(&mut self, d: Var, sources: [Reg; 3], negate_product: bool) {
        let forms = match negate_product {
            false => [
                [Vfmadd132ss, Vfmadd213ss, Vfmadd231ss],
                [Vfmadd132sd, Vfmadd213sd, Vfmadd231sd],
                [Vfmadd132ps, Vfmadd213ps, Vfmadd231ps],
                [Vfmadd132pd, Vfmadd213pd, Vfmadd231pd],
            ],
            true => [
                [Vfnmadd132ss, Vfnmadd213ss, Vfnmadd231ss],
                [Vfnmadd132sd, Vfnmadd213sd, Vfnmadd231sd],
                [Vfnmadd132ps, Vfnmadd213ps, Vfnmadd231ps],
                [Vfnmadd132pd, Vfnmadd213pd, Vfnmadd231pd],
            ],
        };
        let from_memory = sources.into_iter().find(|&reg| self.postponed_op(reg).is_some());
        let [a, b, c] = sources.map(|reg| {
            if Some(reg) == from_memory { self.source_or_broadcast(reg) } else { self.register(reg) }
        });
        self.push(Kind::Fma(self.variant(sources[0], forms)), &[self.write(d), a, b, c]);
    }

    pub(super) fn sqrt(&mut self, d: Var, a: Reg) {
        self.of_one(self.variant(a, [Vsqrtss, Vsqrtsd, Vsqrtps, Vsqrtpd]), d, a, None);
    }

    pub(super) fn round(&mut self, rounding: Rounding, d: Var, a: Reg) {
        let variants = match self.evex {
            true => [Vrndscaless, Vrndscalesd, Vrndscaleps, Vrndscalepd],
            false => [Vroundss, Vroundsd, Vroundps, Vroundpd],
        };
        self.of_one(self.variant(a, variants), d, a, Some(immediate(rounding_mode(rounding))));
    }

    /// Scalar forms copy the upper lanes from another operand. Naming `a` there adds no dependence.
    fn of_one(&mut self, mnemonic: Mnemonic, d: Var, a: Reg, mode: Option<Operand>) {
        let mut sources = match self.shape(a) {
            Shape::Scalar(_) => vec![self.register(a); 2],
            _ => vec![self.source(a)],
        };
        sources.extend(mode);
        self.compute(mnemonic, d, &sources);
    }

    /// An unordered comparison sets the flags as "below and equal" does, so only "above" is asked.
    pub(super) fn float_flags(&mut self, comparison: Comparison, a: Reg, b: Reg) -> Condition {
        let (a, b) = if matches!(comparison, Comparison::Lt | Comparison::Le) { (b, a) } else { (a, b) };
        let operands = [self.register(a), self.source(b)];
        let is_quiet = matches!(comparison, Comparison::Eq | Comparison::Ne);
        self.emit(
            by_size(self.ty(a), if is_quiet { [Vucomiss, Vucomisd] } else { [Vcomiss, Vcomisd] }),
            &operands,
        );
        match comparison {
            Comparison::Lt | Comparison::Gt => Condition::Above,
            Comparison::Le | Comparison::Ge => Condition::AboveOrEqual,
            Comparison::Eq | Comparison::Ne => {
                let [equal, ordered] = [Sete, Setnp].map(|set| {
                    let truth = self.var_for(Shape::Scalar(Type::I32));
                    self.truth_value(truth, set);
                    truth
                });
                self.emit(Test, &[self.read(equal), self.read(ordered)]);
                if comparison == Comparison::Eq { Condition::NotEqual } else { Condition::Equal }
            }
        }
    }

    /// A blend, since a branch on data would often be mispredicted.
    pub(super) fn float_select(&mut self, d: Var, cond: Reg, a: Reg, b: Reg) {
        let ty = self.ty(a);
        let mask = if self.evex { self.var_for(Shape::Mask(1)) } else { self.temp_like(d) };
        match self.postponed_op(cond) {
            Some(&Op::Compare(comparison, x, y)) if self.ty(x) == ty => {
                self.values[cond] = None;
                let operands = [self.register(x), self.source(y), immediate(float_predicate(comparison))];
                self.compute(by_size(ty, [Vcmpss, Vcmpsd]), mask, &operands);
            }
            _ => {
                let holds = self.flags(cond);
                let bits = self.var_for(Shape::Scalar(if self.evex {
                    Type::I32
                } else {
                    by_size(ty, [Type::I32, Type::I64])
                }));
                self.truth_value(bits, holds.set_if());
                self.emit(Neg, &[self.update(bits)]);
                self.compute(
                    if self.evex { Kmovw } else { by_size(ty, [Vmovd, Vmovq]) },
                    mask,
                    &[self.read(bits)],
                );
            }
        }
        let (a, b) = (self.register(a), self.register(b));
        self.blend(ty, d, mask, a, b);
    }
}

/// Multiplying by the reciprocal of a power of two rounds exactly as dividing does, if both are normal.
fn exact_reciprocal(ty: Type, bits: u64) -> Option<u64> {
    let (fraction_bits, bias) = by_size(ty, [(23, 127), (52, 1023)]);
    let exponent = bits >> fraction_bits & (2 * bias + 1);
    let invertible = bits.trailing_zeros() >= fraction_bits && (1..2 * bias).contains(&exponent);
    invertible.then(|| bits ^ (exponent ^ (2 * bias - exponent)) << fraction_bits)
}
