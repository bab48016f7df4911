//! Conversions between types.

use iced_x86::Mnemonic::*;
use nestwise_ir::Type;

use super::vector::extension;
use super::{Selector, by_size, immediate, part};
use crate::lir::{Reg, Shape};
use crate::wide::condition::Condition;
use crate::wide::mir::{Class, Kind, Operand, Role, Var};

impl Selector<'_> {
    pub(super) fn convert(&mut self, d: Var, to: Type, a: Reg) {
        let from = self.ty(a);
        if from.is_float() == to.is_float() && from.bytes() == to.bytes() {
            return self.bitcast(d, a);
        }
        if self.shape(a).lane_count() > 1 {
            return self.convert_lanes(d, to, a);
        }
        match (from.is_float(), to.is_float()) {
            (false, false) => {
                let source = if from.bytes() == 8 { self.register(a) } else { self.source(a) };
                self.resize(d, from, source);
            }
            (true, true) => {
                let a = self.register(a);
                self.compute(by_size(from, [Vcvtss2sd, Vcvtsd2ss]), d, &[a, a]);
            }
            (false, true) => self.integer_to_float(d, to, a),
            (true, false) => self.float_to_integer(d, to, a),
        }
    }

    fn convert_lanes(&mut self, d: Var, to: Type, a: Reg) {
        let mnemonic = match (self.ty(a), to) {
            (Type::F32, Type::F64) => Vcvtps2pd,
            (Type::F64, Type::F32) => Vcvtpd2ps,
            (Type::F32, _) => Vcvttps2dq,
            (Type::F64, _) => Vcvttpd2dq,
            (_, Type::F32) => Vcvtdq2ps,
            (_, Type::F64) => Vcvtdq2pd,
            (from, Type::I64 | Type::U64) => extension(from, 8),
            _ => {
                let a = self.var(a);
                return self.low_halves(d, a);
            }
        };
        let source = self.source(a);
        self.compute(mnemonic, d, &[source]);
    }

    /// Truncates lanes of 64 bits to 32.
    pub(super) fn low_halves(&mut self, d: Var, a: Var) {
        if self.evex {
            self.compute(Vpmovqd, d, &[self.read(a)]);
        } else {
            let upper = self.partial(Vextractf128, d, &[self.read(a), immediate(1)]);
            self.compute(Vshufps, d, &[part(a, 16, Role::Read), upper, immediate(0b10_00_10_00)]);
        }
    }

    fn integer_to_float(&mut self, d: Var, to: Type, a: Reg) {
        let (from, mut value) = (self.ty(a), self.var(a));
        if from == Type::U32 {
            let wide = self.var_for(Shape::Scalar(Type::I64));
            self.resize(wide, from, self.read(value));
            value = wide;
        }
        self.signed_to_float(d, to, value);
        if from == Type::U64 {
            // With the top bit set, half is converted and doubled. The lowest bit stays, to round rightly.
            let done = self.label();
            self.emit(Cmp, &[self.read(value), immediate(0)]);
            self.push(Kind::Jump(Some(Condition::GreaterOrEqual), done), &[]);
            let (half, lowest) =
                (self.combined(Shr, value, immediate(1)), self.combined(And, value, immediate(1)));
            let half = self.combined(Or, half, self.read(lowest));
            self.signed_to_float(d, to, half);
            self.compute(by_size(to, [Vaddss, Vaddsd]), d, &[self.read(d); 2]);
            self.push(Kind::Label(done), &[]);
        }
    }

    fn signed_to_float(&mut self, d: Var, to: Type, value: Var) {
        // The instruction keeps the upper lanes of a vector; a cleared one depends on nothing.
        let upper = self.temp_like(d);
        self.clear(upper);
        self.compute(by_size(to, [Vcvtsi2ss, Vcvtsi2sd]), d, &[self.read(upper), self.read(value)]);
    }

    fn float_to_integer(&mut self, d: Var, to: Type, a: Reg) {
        let (from, value) = (self.ty(a), self.var(a));
        let truncate = by_size(from, [Vcvttss2si, Vcvttsd2si]);
        let signed = if to.is_unsigned() { self.var_for(Shape::Scalar(Type::I64)) } else { d };
        self.compute(truncate, signed, &[self.read(value)]);
        if to == Type::U32 {
            self.resize(d, Type::I64, self.read(signed));
        } else if to == Type::U64 {
            // From 2^63 on, that gave just the top bit, and the excess over 2^63 gives the others.
            let limit = 2f64.powi(63);
            let limit = self.splat(
                from,
                by_size(from, [(limit as f32).to_bits().into(), limit.to_bits()]),
                self.bytes(value),
            );
            let excess =
                self.partial(by_size(from, [Vsubss, Vsubsd]), value, &[self.read(value), self.read(limit)]);
            let excess = self.partial(truncate, signed, &[excess]);
            let too_large = self.combined(Sar, signed, immediate(63));
            let rest = self.combined(And, too_large, excess);
            self.two_address(Or, d, signed, self.read(rest));
        }
    }

    pub(super) fn bitcast(&mut self, d: Var, a: Reg) {
        let (ty, a) = (self.ty(a), self.var(a));
        if self.program.vars[d].class == self.program.vars[a].class {
            self.copy(d, a);
        } else {
            self.compute(by_size(ty, [Vmovd, Vmovq]), d, &[self.read(a)]);
        }
    }

    /// An integer, moved into the lowest lane of a vector register.
    pub(super) fn in_lowest_lane(&mut self, ty: Type, integer: Operand) -> Var {
        let vector = self.program.new_var(Class::Vector, ty.bytes() as u8);
        self.compute(by_size(ty, [Vmovd, Vmovq]), vector, &[integer]);
        vector
    }
}
