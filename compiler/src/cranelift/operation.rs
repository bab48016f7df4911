//! Translates arithmetic.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{InstBuilder, Value, types};
use nestwise_ir::{BinaryOp, Comparison, Type, UnaryOp};

use super::function::{Translator, lane_type, register_type, scalar_type, vector_type};
use crate::lir::{Op, Reg, Rounding, Shape};
use crate::machine_code::Symbol;

impl Translator<'_> {
    pub fn operation(&mut self, shape: Shape, op: &Op) -> Value {
        let (ty, register, scalar) = (lane_type(shape), register_type(shape), shape.lane_count() == 1);
        let v: Vec<Value> = op.operands().into_iter().map(|reg| self.value(reg)).collect();
        match *op {
            Op::Constant(bits) => self.constant(ty, bits),
            Op::Argument(argument) => self.arguments[1 + argument as usize],
            Op::Stack => {
                let area = self.area;
                let (within, mask) =
                    (self.ins().stack_addr(types::I64, area, 63), self.ins().iconst(types::I64, -64));
                self.ins().band(within, mask)
            }
            Op::Function(index) => {
                let function = self.import(Symbol::Function(index));
                self.ins().func_addr(types::I64, function)
            }
            Op::Copy(_) => v[0],
            Op::Unary(UnaryOp::Neg, _) if ty.is_float() => self.ins().fneg(v[0]),
            Op::Unary(UnaryOp::Abs, _) if ty.is_float() => self.ins().fabs(v[0]),
            Op::Unary(UnaryOp::Neg, _) => self.ins().ineg(v[0]),
            Op::Unary(UnaryOp::Abs, _) => self.ins().iabs(v[0]),
            // Cranelift shifts all lanes by one count.
            Op::Binary(op @ (BinaryOp::Shl | BinaryOp::Shr), a, b) => self.by_lane(shape, |this, lane| {
                let (a, b) = (this.lane(a, lane), this.lane(b, lane));
                this.binary(op, ty, a, b)
            }),
            Op::Binary(op, ..) => self.binary(op, ty, v[0], v[1]),
            Op::Packed(..) => unreachable!("only x86 with AVX2 has it"),
            Op::Fma { negate_product, .. } => {
                let a = if negate_product { self.ins().fneg(v[0]) } else { v[0] };
                self.ins().fma(a, v[1], v[2])
            }
            Op::Sqrt(_) => self.ins().sqrt(v[0]),
            Op::Round(Rounding::Down, _) => self.ins().floor(v[0]),
            Op::Round(Rounding::Up, _) => self.ins().ceil(v[0]),
            Op::Round(Rounding::TowardsZero, _) => self.ins().trunc(v[0]),
            Op::Call(function, _) => self.call(Symbol::Math(function, ty), &v),
            Op::Compare(comparison, a, _) => {
                let holds = self.compare(comparison, lane_type(self.shape(a)), v[0], v[1]);
                self.resize(holds, ty, register)
            }
            Op::Select(..) => self.select(v[0], v[1], v[2]),
            Op::Not(_) => self.ins().bnot(v[0]),
            Op::Convert(a) => self.convert(v[0], lane_type(self.shape(a)), ty, scalar),
            Op::Bitcast(_) => self.reinterpret(v[0], register),
            Op::Broadcast(_) => self.ins().splat(register, v[0]),
            Op::Iota => self.by_lane(shape, |this, lane| this.constant(ty, lane.into())),
            Op::FromLanes(_) => self.by_lane(shape, |_, lane| v[lane as usize]),
            Op::Lane(a, lane) => self.lane(a, lane),
            Op::Shuffle(a, b, ref picks) => self.by_lane(shape, |this, lane| {
                let pick = usize::from(picks[lane as usize]);
                this.lane([a, b][pick / picks.len()], (pick % picks.len()) as u32)
            }),
            Op::MaskBits(_) => self.ins().vhigh_bits(types::I32, v[0]),
            Op::Load { element, address, mask } => self.load(shape, element, address, mask),
            Op::Gather { base, offsets, mask } => self.gather(shape, base, offsets, mask),
        }
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        match ty {
            Type::F32 => self.ins().f32const(Ieee32::with_bits(bits as u32)),
            Type::F64 => self.ins().f64const(Ieee64::with_bits(bits)),
            Type::I32 | Type::U32 => self.ins().iconst(types::I32, i64::from(bits as u32)),
            _ => self.ins().iconst(types::I64, bits as i64),
        }
    }

    pub fn lane(&mut self, reg: Reg, lane: u32) -> Value {
        let value = self.value(reg);
        if self.shape(reg).lane_count() == 1 { value } else { self.ins().extractlane(value, lane as u8) }
    }

    pub fn by_lane(&mut self, shape: Shape, lane_value: impl Fn(&mut Self, u32) -> Value) -> Value {
        let first = lane_value(self, 0);
        if shape.lane_count() == 1 {
            return first;
        }
        (1..shape.lane_count()).fold(self.ins().splat(register_type(shape), first), |vector, lane| {
            let value = lane_value(self, lane);
            self.ins().insertlane(vector, value, lane as u8)
        })
    }

    fn binary(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Value {
        if ty.is_float() && matches!(op, BinaryOp::Min | BinaryOp::Max) {
            let (low, high) = if op == BinaryOp::Min { (a, b) } else { (b, a) };
            let holds = self.compare(Comparison::Lt, ty, low, high);
            return self.select(holds, a, b);
        }
        let (ins, float, unsigned) = (self.ins(), ty.is_float(), ty.is_unsigned());
        match op {
            BinaryOp::Add if float => ins.fadd(a, b),
            BinaryOp::Sub if float => ins.fsub(a, b),
            BinaryOp::Mul if float => ins.fmul(a, b),
            BinaryOp::Div if float => ins.fdiv(a, b),
            BinaryOp::Div if unsigned => ins.udiv(a, b),
            BinaryOp::Rem if unsigned => ins.urem(a, b),
            BinaryOp::Shr if unsigned => ins.ushr(a, b),
            BinaryOp::Min if unsigned => ins.umin(a, b),
            BinaryOp::Max if unsigned => ins.umax(a, b),
            BinaryOp::Add => ins.iadd(a, b),
            BinaryOp::Sub => ins.isub(a, b),
            BinaryOp::Mul => ins.imul(a, b),
            BinaryOp::Div => ins.sdiv(a, b),
            BinaryOp::Rem => ins.srem(a, b),
            BinaryOp::And => ins.band(a, b),
            BinaryOp::Or => ins.bor(a, b),
            BinaryOp::Xor => ins.bxor(a, b),
            BinaryOp::Shl => ins.ishl(a, b),
            BinaryOp::Shr => ins.sshr(a, b),
            BinaryOp::Min => ins.smin(a, b),
            BinaryOp::Max => ins.smax(a, b),
        }
    }

    fn compare(&mut self, comparison: Comparison, ty: Type, a: Value, b: Value) -> Value {
        let (float, signed) = match comparison {
            Comparison::Eq => (FloatCC::Equal, IntCC::Equal),
            Comparison::Ne => (FloatCC::NotEqual, IntCC::NotEqual),
            Comparison::Lt => (FloatCC::LessThan, IntCC::SignedLessThan),
            Comparison::Le => (FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual),
            Comparison::Gt => (FloatCC::GreaterThan, IntCC::SignedGreaterThan),
            Comparison::Ge => (FloatCC::GreaterThanOrEqual, IntCC::SignedGreaterThanOrEqual),
        };
        match ty {
            _ if ty.is_float() => self.ins().fcmp(float, a, b),
            _ if ty.is_unsigned() => self.ins().icmp(signed.unsigned(), a, b),
            _ => self.ins().icmp(signed, a, b),
        }
    }

    fn select(&mut self, cond: Value, a: Value, b: Value) -> Value {
        let ty = self.type_of(a);
        if !ty.is_vector() {
            return self.ins().select(cond, a, b);
        }
        let mask = self.resize(cond, Type::I64, ty.as_int());
        let mask = self.reinterpret(mask, ty);
        self.ins().bitselect(mask, a, b)
    }

    fn convert(&mut self, value: Value, from: Type, to: Type, scalar: bool) -> Value {
        let target = if scalar { scalar_type(to) } else { vector_type(to) };
        match (from, to) {
            _ if from == to => value,
            (Type::F32, Type::F64) if scalar => self.ins().fpromote(target, value),
            (Type::F64, Type::F32) if scalar => self.ins().fdemote(target, value),
            (Type::F32, Type::F64) => self.ins().fvpromote_low(value),
            (Type::F64, Type::F32) => self.ins().fvdemote(value),
            (Type::F64, _) if !scalar => self.by_lane(Shape::Vector(to, 2), |this, lane| {
                let float = this.ins().extractlane(value, lane as u8);
                this.ins().fcvt_to_sint_sat(types::I32, float)
            }),
            (Type::F32 | Type::F64, _) if to.is_unsigned() => self.wrapped_unsigned(value, to),
            (Type::F32 | Type::F64, _) => self.ins().fcvt_to_sint_sat(target, value),
            (_, Type::F32 | Type::F64) if from.is_unsigned() => self.ins().fcvt_from_uint(target, value),
            (_, Type::F32 | Type::F64) => {
                let value = if scalar { value } else { self.resize(value, from, target.as_int()) };
                self.ins().fcvt_from_sint(target, value)
            }
            _ => self.resize(value, from, target),
        }
    }

    /// C leaves a number out of range undefined, but programs count on it to wrap, and so do the other back ends.
    fn wrapped_unsigned(&mut self, float: Value, to: Type) -> Value {
        let signed = self.ins().fcvt_to_sint_sat(types::I64, float);
        if to != Type::U64 {
            return self.resize(signed, Type::I64, scalar_type(to));
        }
        let unsigned = self.ins().fcvt_to_uint_sat(types::I64, float);
        let is_past_signed = self.ins().icmp_imm_s(IntCC::Equal, signed, i64::MAX);
        self.ins().select(is_past_signed, unsigned, signed)
    }
}
