//! Conversions. Vectors have instructions only between floats and `I32`, so other integers go piece by piece.

use nestwise_ir::{BinaryOp, Comparison, Expr, Type};
use nestwise_transforms::Conversion;

use super::Lowering;
use super::lanes::Active;
use crate::lir::Reg;

/// Those of a 64-bit integer that do not fit a double.
const SPARE_BITS: i64 = (1 << 11) - 1;

impl Lowering<'_> {
    pub(super) fn converted(&mut self, operand: Reg, to: Type, active: &Active) -> Reg {
        let from = self.b.element(operand);
        let [operand] = if to.is_float() { [operand] } else { self.ordinary([operand], active) };
        match if self.b.is_scalar(operand) { Conversion::Direct } else { Conversion::of(from, to) } {
            Conversion::Direct if to == Type::F32 => {
                self.silently([operand], active, |this, [x]| this.b.convert(x, to))
            }
            Conversion::Direct => self.b.convert(operand, to),
            Conversion::ByHalves => self.by_halves(operand, to, active),
            Conversion::ThroughDouble => {
                let short = self.within_a_double(operand);
                let exact = self.by_halves(short, Type::F64, active);
                self.converted(exact, to, active)
            }
            Conversion::LaneByLane => {
                self.lane_by_lane(to, &[operand], active, &mut |this, values| this.b.convert(values[0], to))
            }
        }
    }

    /// Rounding twice could give another `F32`. So the bits that a double may lose only set the lowest that it keeps.
    fn within_a_double(&mut self, integer: Reg) -> Reg {
        let lost = self.b.binary_with(BinaryOp::And, integer, SPARE_BITS);
        let carried = self.b.binary_with(BinaryOp::Add, lost, SPARE_BITS);
        let marked = self.b.binary(BinaryOp::Or, integer, carried);
        let shortened = self.b.binary_with(BinaryOp::And, marked, !SPARE_BITS);
        let bias = if self.b.element(integer).is_unsigned() { 0 } else { 1 << 52 };
        let biased = self.b.binary_with(BinaryOp::Add, integer, bias);
        let high = self.b.binary_with(BinaryOp::And, biased, -1 << 53);
        let is_long = self.b.compare_to(Comparison::Ne, high, 0);
        self.b.select(is_long, shortened, integer)
    }

    /// The float holds each half exactly, so only their sum rounds, as the conversion would.
    fn by_halves(&mut self, integer: Reg, to: Type, active: &Active) -> Reg {
        let from = self.b.element(integer);
        let bits = 4 * i64::from(from.bytes());
        let halves = match from {
            Type::U32 => [(BinaryOp::Shr, bits), (BinaryOp::And, (1 << bits) - 1)].map(|(op, operand)| {
                let half = self.b.binary_with(op, integer, operand);
                self.b.convert(half, Type::I32)
            }),
            _ => {
                let unsigned = self.b.convert(integer, Type::U64);
                let high = self.b.binary_with(BinaryOp::Shr, unsigned, bits);
                let high_type = if from.is_unsigned() { Type::U32 } else { Type::I32 };
                [self.b.convert(high, high_type), self.b.convert(unsigned, Type::U32)]
            }
        };
        let [high, low] = halves.map(|half| match self.b.element(half) {
            Type::U32 => self.by_halves(half, to, active),
            _ => self.b.convert(half, to),
        });
        let scale = self.expr(&Expr::float(to, (1i64 << bits) as f64), &Active::SCALAR);
        let high = self.b.binary(BinaryOp::Mul, high, scale);
        self.arithmetic(BinaryOp::Add, high, low, active)
    }
}
