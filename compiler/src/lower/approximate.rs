//! Exponentials, logarithms, sines and their kin as plain arithmetic, for flags that allow other last bits.
//!
//! Each reduces its argument to a short interval and sums a Taylor series there, to within 4 units in the
//! last place. Arguments outside the usual range go to the library. Scalars take the same steps as lanes,
//! so a result does not depend on how iterations are grouped.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E, PI};

use nestwise_ir::{BinaryOp, Comparison, Expr, MathFunction, Type, UnaryOp};

use super::Lowering;
use super::lanes::Active;
use crate::lir::{Op, Reg};

/// Each as the nearest `double` and what that leaves over.
const LONG_LN_2: [f64; 2] = [LN_2, 2.319_046_813_846_299_6e-17];
const LONG_PI: [f64; 2] = [PI, 1.224_646_799_147_353_2e-16];

#[derive(Clone, Copy)]
struct Format {
    float: Type,
    integer: Type,
    fraction_bits: i64,
}

impl Lowering<'_> {
    /// `None` for a function that has no approximation.
    pub(super) fn approximate(&mut self, function: MathFunction, x: Reg, active: &Active) -> Option<Reg> {
        let format = match self.b.element(x) {
            Type::F32 => Format { float: Type::F32, integer: Type::I32, fraction_bits: 23 },
            float => Format { float, integer: Type::I64, fraction_bits: 52 },
        };
        let (value, [least, greatest]) = match function {
            MathFunction::Exp | MathFunction::Expm1 | MathFunction::Sinh | MathFunction::Cosh => {
                let reach = format.either(80.0, 660.0);
                (self.of_exponential(function, format, x), [-reach, reach])
            }
            MathFunction::Tanh => (self.hyperbolic_tangent(format, x), [-40.0, 40.0]),
            MathFunction::Log | MathFunction::Log2 | MathFunction::Log10 => {
                (self.logarithm(function, format, x), format.either([1e-37, 1e38], [1e-307, 1e308]))
            }
            MathFunction::Sin | MathFunction::Cos => {
                let (half_turns, reach) =
                    (if function == MathFunction::Cos { 0.5 } else { 0.0 }, format.either(1e4, 1e6));
                (self.sine(format, x, half_turns), [-reach, reach])
            }
            _ => return None,
        };
        let [above, below] =
            [(Comparison::Gt, least), (Comparison::Lt, greatest)].map(|(comparison, end)| {
                let end = self.float(format, end);
                self.b.compare(comparison, x, end)
            });
        let is_usual = self.join(BinaryOp::And, above, below);
        let (is_unusual, result) = (self.opposite(is_usual), self.b.variable(value));
        self.where_true(is_unusual, active, |this, unusual| {
            let exact = this.library_call(function, &[x], unusual);
            let blended = this.b.select(is_usual, value, exact);
            this.b.assign(result, blended);
        });
        Some(self.b.snapshot(result))
    }

    /// `(p, q)` with `exp(x) = p * (1 + q)` and `p` a power of two.
    fn exponential(&mut self, format: Format, x: Reg) -> (Reg, Reg) {
        let (whole, whole_bits) = self.nearest_whole(format, x, LOG2_E, 0.0);
        let r = self.subtract_multiple(format, x, whole, LONG_LN_2, 2);
        let series = self.polynomial(format, r, (1..=format.either(7, 13)).map(|n| 1.0 / factorial(n)));
        let exponent = self.b.binary_with(BinaryOp::Shl, whole_bits, format.fraction_bits);
        let power = self.b.binary_with(BinaryOp::Add, exponent, format.bits_of(1.0));
        (self.b.bitcast(power, format.float), self.b.binary(BinaryOp::Mul, r, series))
    }

    fn of_exponential(&mut self, function: MathFunction, format: Format, x: Reg) -> Reg {
        let ((power, rest), one) = (self.exponential(format, x), self.float(format, 1.0));
        let (whole, below) =
            (self.multiply_add(power, rest, power), self.b.binary(BinaryOp::Sub, power, one));
        // `2 sinh x = (e - 1) + (e - 1) / e`, whose terms do not cancel.
        let (term, dividend) = match function {
            MathFunction::Exp => return whole,
            MathFunction::Expm1 => return self.multiply_add(power, rest, below),
            MathFunction::Cosh => (whole, one),
            _ => [self.multiply_add(power, rest, below); 2].into(),
        };
        let (quotient, half) = (self.b.binary(BinaryOp::Div, dividend, whole), self.float(format, 0.5));
        let twice = self.b.binary(BinaryOp::Add, term, quotient);
        self.b.binary(BinaryOp::Mul, twice, half)
    }

    fn hyperbolic_tangent(&mut self, format: Format, x: Reg) -> Reg {
        let (twice, two) = (self.b.binary(BinaryOp::Add, x, x), self.float(format, 2.0));
        let numerator = self.of_exponential(MathFunction::Expm1, format, twice);
        let denominator = self.b.binary(BinaryOp::Add, numerator, two);
        self.b.binary(BinaryOp::Div, numerator, denominator)
    }

    /// `log(m * 2^e) = 2 atanh((m - 1) / (m + 1)) + e log 2`, with `m` within a factor √2 of 1.
    fn logarithm(&mut self, function: MathFunction, format: Format, x: Reg) -> Reg {
        let (of_e, of_two) = match function {
            MathFunction::Log2 => (LOG2_E, 1.0),
            MathFunction::Log10 => (LOG10_E, LOG10_2),
            _ => (1.0, LN_2),
        };
        let bits = self.b.bitcast(x, format.integer);
        let from_root = self.b.binary_with(BinaryOp::Sub, bits, format.bits_of(FRAC_1_SQRT_2));
        let exponent = self.b.binary_with(BinaryOp::Shr, from_root, format.fraction_bits);
        let shifted = self.b.binary_with(BinaryOp::Shl, exponent, format.fraction_bits);
        let m = self.b.binary(BinaryOp::Sub, bits, shifted);
        let (m, one) = (self.b.bitcast(m, format.float), self.float(format, 1.0));
        let [less, more] = [BinaryOp::Sub, BinaryOp::Add].map(|op| self.b.binary(op, m, one));
        let s = self.b.binary(BinaryOp::Div, less, more);
        let square = self.b.binary(BinaryOp::Mul, s, s);
        let series = self.polynomial(
            format,
            square,
            (0..format.either(5, 11)).map(|n| 2.0 * of_e / f64::from(2 * n + 1)),
        );
        let (of_m, exponent) = (self.b.binary(BinaryOp::Mul, s, series), self.b.convert(exponent, Type::I32));
        let (exponent, of_two) = (self.b.convert(exponent, format.float), self.float(format, of_two));
        self.multiply_add(exponent, of_two, of_m)
    }

    /// `sin(x + half_turns * π)`.
    fn sine(&mut self, format: Format, x: Reg, half_turns: f64) -> Reg {
        let ((whole, whole_bits), shift) =
            (self.nearest_whole(format, x, FRAC_1_PI, half_turns), self.float(format, half_turns));
        let multiple = self.b.binary(BinaryOp::Sub, whole, shift);
        let r = self.subtract_multiple(format, x, multiple, LONG_PI, 4);
        let square = self.b.binary(BinaryOp::Mul, r, r);
        let terms = (1..format.either(7, 11)).map(|n| (-1f64).powi(n) / factorial(2 * n + 1));
        let (series, cube) =
            (self.polynomial(format, square, terms), self.b.binary(BinaryOp::Mul, r, square));
        let value = self.multiply_add(cube, series, r);
        let (parity, opposite) = (
            self.b.binary_with(BinaryOp::And, whole_bits, 1),
            self.b.pure(self.b.shape(value), Op::Unary(UnaryOp::Neg, value)),
        );
        let is_odd = self.b.compare_to(Comparison::Ne, parity, 0);
        self.b.select(is_odd, opposite, value)
    }

    /// `x * factor + shift` rounded, as a float and in the low bits of an integer.
    fn nearest_whole(&mut self, format: Format, x: Reg, factor: f64, shift: f64) -> (Reg, Reg) {
        let [factor, shift, large] = [factor, shift, 1.5 * (1u64 << format.fraction_bits) as f64]
            .map(|value| self.float(format, value));
        let scaled = self.multiply_add(x, factor, shift);
        let rounded = self.b.binary(BinaryOp::Add, scaled, large);
        (self.b.binary(BinaryOp::Sub, rounded, large), self.b.bitcast(rounded, format.integer))
    }

    /// `x - multiple * constant`, with the constant in parts so short that all products but the last are exact.
    fn subtract_multiple(
        &mut self,
        format: Format,
        mut x: Reg,
        multiple: Reg,
        mut constant: [f64; 2],
        parts: usize,
    ) -> Reg {
        for left in (0..parts).rev() {
            let dropped_bits = if left == 0 { 0 } else { format.either(42, 21) };
            let part = f64::from_bits((constant[0] + constant[1]).to_bits() >> dropped_bits << dropped_bits);
            let high = constant[0] - part;
            constant = [high + constant[1], high - (high + constant[1]) + constant[1]];
            let opposite = self.float(format, -part);
            x = self.multiply_add(multiple, opposite, x);
        }
        x
    }

    /// From the constant term upwards.
    fn polynomial(&mut self, format: Format, x: Reg, terms: impl DoubleEndedIterator<Item = f64>) -> Reg {
        let terms: Vec<Reg> = terms.rev().map(|term| self.float(format, term)).collect();
        terms[1..].iter().fold(terms[0], |sum, &term| self.multiply_add(sum, x, term))
    }

    fn multiply_add(&mut self, a: Reg, b: Reg, c: Reg) -> Reg {
        if !self.target.has_fma() {
            let product = self.b.binary(BinaryOp::Mul, a, b);
            return self.b.binary(BinaryOp::Add, product, c);
        }
        let [a, b, c] = self.b.alike([a, b, c]);
        self.b.pure(self.b.shape(a), Op::Fma { a, b, c, negate_product: false })
    }

    fn float(&mut self, format: Format, value: f64) -> Reg {
        self.expr(&Expr::float(format.float, value), &Active::SCALAR)
    }
}

impl Format {
    fn either<T>(self, single: T, double: T) -> T {
        if self.float == Type::F32 { single } else { double }
    }

    fn bits_of(self, value: f64) -> i64 {
        self.either((value as f32).to_bits().into(), value.to_bits() as i64)
    }
}

fn factorial(n: i32) -> f64 {
    (1..=n).map(f64::from).product()
}
