//! Integer vectors, comparisons of vectors, and masks.
//!
//! AVX2 has no mask registers: there a mask is a vector of 32 bytes whose lanes are 0 or -1.

use iced_x86::Mnemonic::{self, *};
use nestwise_ir::{BinaryOp, Comparison, Type, UnaryOp};

use super::{Selector, by_size, immediate};
use crate::lir::{PackedOp, Reg};
use crate::wide::condition::{float_predicate, integer_predicate};
use crate::wide::mir::{Class, Operand, Role, Var};
use crate::wide::packed;

const SIGN: u64 = 1 << 63;

impl Selector<'_> {
    pub(super) fn vector_unary(&mut self, op: UnaryOp, d: Var, a: Reg) {
        let (ty, a) = (self.ty(a), self.var(a));
        if op == UnaryOp::Abs && (self.evex || ty.bytes() == 4) {
            self.compute(by_size(ty, [Vpabsd, Vpabsq]), d, &[self.read(a)]);
            return;
        }
        let zero = self.splat(ty, 0, self.bytes(d));
        let negated = if op == UnaryOp::Neg { d } else { self.temp_like(d) };
        self.compute(by_size(ty, [Vpsubd, Vpsubq]), negated, &[self.read(zero), self.read(a)]);
        if op == UnaryOp::Abs {
            self.blend(ty, d, a, self.read(negated), self.read(a));
        }
    }

    pub(super) fn vector_binary(&mut self, op: BinaryOp, d: Var, a: Reg, b: Reg) {
        let ty = self.ty(a);
        let variants = match (op, ty.is_unsigned()) {
            (BinaryOp::Shl | BinaryOp::Shr, _) => return self.shift(op, d, a, b),
            (BinaryOp::Mul, _)
                if let Some(factor) = self.constant(b).filter(|bits| bits.is_power_of_two()) =>
            {
                let a = self.register(a);
                self.compute(by_size(ty, [Vpslld, Vpsllq]), d, &[a, immediate(factor.ilog2())]);
                return;
            }
            (BinaryOp::Mul, _) if !self.evex && ty.bytes() == 8 => return self.long_product(d, a, b),
            (BinaryOp::Min | BinaryOp::Max, _) if !self.evex && ty.bytes() == 8 => {
                let (a, b, greater) = (self.register(a), self.register(b), self.temp_like(d));
                self.greater(ty, greater, a, b);
                let (then, otherwise) = if op == BinaryOp::Max { (a, b) } else { (b, a) };
                return self.blend(ty, d, greater, then, otherwise);
            }
            (BinaryOp::Add, _) => [Vpaddd, Vpaddq],
            (BinaryOp::Sub, _) => [Vpsubd, Vpsubq],
            (BinaryOp::Mul, _) => [Vpmulld, Vpmullq],
            (BinaryOp::Min, false) => [Vpminsd, Vpminsq],
            (BinaryOp::Min, true) => [Vpminud, Vpminuq],
            (BinaryOp::Max, false) => [Vpmaxsd, Vpmaxsq],
            (BinaryOp::Max, true) => [Vpmaxud, Vpmaxuq],
            _ if !self.evex => [logic(op, [Vpand, Vpor, Vpxor]); 2],
            _ => logic(op, [[Vpandd, Vpandq], [Vpord, Vporq], [Vpxord, Vpxorq]]),
        };
        self.three_address(by_size(ty, variants), op != BinaryOp::Sub, d, a, b);
    }

    pub(super) fn packed(&mut self, op: PackedOp, d: Var, a: Reg, b: Reg) {
        let first = self.register(a);
        let second = if let PackedOp::Shr { count, .. } = op { immediate(count) } else { self.source(b) };
        self.compute(packed::mnemonic(op), d, &[first, second]);
    }

    fn shift(&mut self, op: BinaryOp, d: Var, a: Reg, b: Reg) {
        let (ty, a) = (self.ty(a), self.register(a));
        let arithmetic = op == BinaryOp::Shr && !ty.is_unsigned();
        let emulated = arithmetic && !self.evex && ty.bytes() == 8;
        let (by_constant, by_lane) = match op {
            BinaryOp::Shl => ([Vpslld, Vpsllq], [Vpsllvd, Vpsllvq]),
            _ if arithmetic && !emulated => ([Vpsrad, Vpsraq], [Vpsravd, Vpsravq]),
            _ => ([Vpsrld, Vpsrlq], [Vpsrlvd, Vpsrlvq]),
        };
        let (mnemonic, count) = match self.constant(b) {
            Some(count) => (by_size(ty, by_constant), immediate(count as u8 & 63)),
            None => (by_size(ty, by_lane), self.register(b)),
        };
        if !emulated {
            self.compute(mnemonic, d, &[a, count]);
            return;
        }
        // Biased by 2^63 the lanes are unsigned; the shifted bias is taken off afterwards.
        let bias = self.splat(ty, SIGN, 32);
        let biased = self.partial(Vpxor, d, &[a, self.read(bias)]);
        let shifted = [biased, self.read(bias)].map(|value| self.partial(mnemonic, d, &[value, count]));
        self.compute(Vpsubq, d, &shifted);
    }

    /// Lanes of 64 bits, from three products of their halves.
    fn long_product(&mut self, d: Var, a: Reg, b: Reg) {
        let (a, b) = (self.register(a), self.register(b));
        let crossed = [(a, b), (b, a)].map(|(high, low)| {
            let high = self.partial(Vpsrlq, d, &[high, immediate(32)]);
            self.partial(Vpmuludq, d, &[high, low])
        });
        let sum = self.partial(Vpaddq, d, &crossed);
        let parts = [self.partial(Vpsllq, d, &[sum, immediate(32)]), self.partial(Vpmuludq, d, &[a, b])];
        self.compute(Vpaddq, d, &parts);
    }

    pub(super) fn vector_compare(&mut self, comparison: Comparison, d: Var, a: Reg, b: Reg) {
        let (ty, first) = (self.ty(a), self.var(a));
        let narrow = !self.evex && self.bytes(first) == 16;
        let result = if narrow { self.temp_like(first) } else { d };
        if ty.is_float() || self.evex {
            let (variants, predicate) = match (ty.is_float(), ty.is_unsigned()) {
                (true, _) => ([Vcmpps, Vcmppd], float_predicate(comparison)),
                (_, true) => ([Vpcmpud, Vpcmpuq], integer_predicate(comparison)),
                (_, false) => ([Vpcmpd, Vpcmpq], integer_predicate(comparison)),
            };
            let operands = [self.read(first), self.source_or_broadcast(b), immediate(predicate)];
            self.compute(by_size(ty, variants), result, &operands);
        } else {
            let (a, b) = (self.read(first), self.register(b));
            let inverted = matches!(comparison, Comparison::Ne | Comparison::Le | Comparison::Ge);
            let direct = if inverted { self.temp_like(result) } else { result };
            match comparison {
                Comparison::Eq | Comparison::Ne => {
                    _ = self.compute(by_size(ty, [Vpcmpeqd, Vpcmpeqq]), direct, &[a, b])
                }
                Comparison::Gt | Comparison::Le => self.greater(ty, direct, a, b),
                Comparison::Lt | Comparison::Ge => self.greater(ty, direct, b, a),
            }
            if inverted {
                self.not(result, direct);
            }
        }
        if narrow {
            self.compute(Vpmovsxdq, d, &[self.read(result)]);
        }
    }

    /// AVX2 compares only signed lanes; flipping the top bits makes that serve unsigned ones.
    fn greater(&mut self, ty: Type, d: Var, a: Operand, b: Operand) {
        let mut operands = [a, b];
        if ty.is_unsigned() {
            let top = self.splat(ty, SIGN >> (64 - 8 * ty.bytes()), self.bytes(d));
            operands = operands.map(|value| self.partial(Vpxor, d, &[value, self.read(top)]));
        }
        self.compute(by_size(ty, [Vpcmpgtd, Vpcmpgtq]), d, &operands);
    }

    pub(super) fn mask_binary(&mut self, op: BinaryOp, d: Var, a: Reg, b: Reg) {
        let variants = if self.evex { [Kandw, Korw, Kxorw] } else { [Vpand, Vpor, Vpxor] };
        self.three_address(logic(op, variants), true, d, a, b);
    }

    pub(super) fn not(&mut self, d: Var, mask: Var) {
        if self.evex {
            self.compute(Knotw, d, &[self.read(mask)]);
        } else {
            let ones = self.splat(Type::U64, u64::MAX, self.bytes(d));
            self.compute(Vpxor, d, &[self.read(mask), self.read(ones)]);
        }
    }

    pub(super) fn mask_bits(&mut self, d: Var, mask: Reg) {
        let mnemonic = match (self.evex, self.shape(mask).lane_count()) {
            (true, 8) => Kmovb,
            (true, _) => Kmovw,
            (false, 8) => Vmovmskps,
            (false, _) => Vmovmskpd,
        };
        let mask = self.register(mask);
        self.compute(mnemonic, d, &[mask]);
    }

    pub(super) fn vector_select(&mut self, d: Var, mask: Reg, a: Reg, b: Reg) {
        let (mask, otherwise) = (self.mask_for(mask, d), self.register(b));
        let then = self.source_or_broadcast(a);
        self.blend(self.ty(a), d, mask, then, otherwise);
    }

    pub(super) fn blend(&mut self, ty: Type, d: Var, mask: Var, then: Operand, otherwise: Operand) {
        let (variants, mask) = match self.evex {
            true if !ty.is_float() => ([Vpblendmd, Vpblendmq], write_mask(mask, false)),
            true => ([Vblendmps, Vblendmpd], write_mask(mask, false)),
            false => ([Vblendvps, Vblendvpd], self.read(mask)),
        };
        self.compute(by_size(ty, variants), d, &[otherwise, then, mask]);
    }

    /// `mask` in the form that governs the lanes of `vector`.
    pub(super) fn mask_for(&mut self, mask: Reg, vector: Var) -> Var {
        let mask = self.var(mask);
        if self.evex || self.bytes(vector) == 32 {
            return mask;
        }
        let narrow = self.program.new_var(Class::Vector, 16);
        self.low_halves(narrow, mask);
        narrow
    }
}

pub(super) fn write_mask(var: Var, zeroing: bool) -> Operand {
    Operand::Mask { var, role: Role::Read, zeroing }
}

fn logic<T>(op: BinaryOp, [and, or, xor]: [T; 3]) -> T {
    match op {
        BinaryOp::And => and,
        BinaryOp::Or => or,
        BinaryOp::Xor => xor,
        _ => unreachable!("{op:?} does not verify here"),
    }
}

/// The instruction that extends each lane from `from` to `bytes`.
pub(super) fn extension(from: Type, bytes: u32) -> Mnemonic {
    let variants = match (from.bytes(), bytes) {
        (1, 4) => [Vpmovsxbd, Vpmovzxbd],
        (1, _) => [Vpmovsxbq, Vpmovzxbq],
        (2, 4) => [Vpmovsxwd, Vpmovzxwd],
        (2, _) => [Vpmovsxwq, Vpmovzxwq],
        _ => [Vpmovsxdq, Vpmovzxdq],
    };
    variants[usize::from(from.is_unsigned())]
}
