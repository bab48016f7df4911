//! C's complex numbers, as two floats side by side.
//!
//! A real operand stays real, as in gcc and clang: it has no imaginary zero to meet an infinity.

use nestwise_ir::{self as ir, BinaryOp, Comparison, UnaryOp};

use super::Modeller;
use crate::build::Modelled;
use crate::build::draft::sets_errno;
use crate::build::expressions::{operations, unfuse};
use crate::build::integers::{converted, plain};
use crate::build::value::{Number, Pointer, Value};
use crate::c::syntax::ast::{Expr, ExprKind};
use crate::c::syntax::types::Type;

type Parts = [ir::Expr; 2];

/// A longer operand of a product is computed once into a variable.
const LONGEST_REPEATED: usize = 3;

pub(super) fn places_of_parts(whole: Pointer, part: ir::Type) -> [Pointer; 2] {
    let bytes = i64::from(part.bytes());
    [0, bytes].map(|offset| whole.clone().at_member(2 * bytes, offset))
}

impl<'a> Modeller<'_, 'a> {
    pub(super) fn load_complex(&mut self, whole: Pointer, part: ir::Type) -> Modelled<Value> {
        let [real, imaginary] = places_of_parts(whole, part);
        Ok(complex([self.load_number(&real, part)?.expr, self.load_number(&imaginary, part)?.expr]))
    }

    pub(super) fn store_complex(
        &mut self,
        whole: Pointer,
        [mut real, mut imaginary]: Parts,
    ) -> Modelled<Value> {
        let part = real.ty;
        let places = places_of_parts(whole.clone(), part);
        if self.may_read(&imaginary, &places[0]) {
            (real, imaginary) = (self.saved(real)?, self.saved(imaginary)?);
        }
        self.store_number(&places[0], real)?;
        self.store_number(&places[1], imaginary)?;
        self.load_complex(whole, part)
    }

    pub(super) fn as_complex(&mut self, value: Value, part: ir::Type) -> Modelled<Value> {
        let (real, imaginary) = self.operand(value, part)?;
        Ok(complex([real, imaginary.unwrap_or(ir::Expr::float(part, 0.0))]))
    }

    /// 0 is the real one.
    pub(super) fn part(&mut self, parts: Parts, which: usize) -> Modelled<Number> {
        self.discard(Value::Number(Number { expr: parts[1 - which].clone(), index: None }))?;
        Ok(self.number(parts[which].clone(), None))
    }

    /// An imaginary constant, `-z` or `~z`.
    pub(super) fn complex_unary(&mut self, expr: &Expr<'a>) -> Modelled<Value> {
        let Type::Complex(part) = expr.ty else { return Err(self.unmodelled(&expr.ty)) };
        Ok(complex(match &expr.kind {
            ExprKind::Float(value) => [0.0, *value].map(|value| ir::Expr::float(part, value)),
            ExprKind::Negate(operand) => self.parts_of(operand, part)?.map(minus),
            ExprKind::Complement(operand) => conjugate(self.parts_of(operand, part)?),
            _ => return Err(self.unmodelled(&expr.ty)),
        }))
    }

    pub(super) fn complex_call(
        &mut self,
        name: &str,
        result: &Type<'a>,
        arguments: &[Expr<'a>],
    ) -> Modelled<Option<Value>> {
        let (name, part) = name.strip_suffix('f').map_or((name, ir::Type::F64), |name| (name, ir::Type::F32));
        Ok(Some(match (name, result, arguments) {
            ("complex", &Type::Complex(part), [real, imaginary]) => {
                complex([self.number_as(real, part)?.expr, self.number_as(imaginary, part)?.expr])
            }
            ("conj", Type::Complex(ty), [z]) if *ty == part => complex(conjugate(self.parts_of(z, part)?)),
            ("creal" | "cimag", Type::Number(ty), [z]) if *ty == part => {
                let parts = self.parts_of(z, part)?;
                Value::Number(self.part(parts, usize::from(name == "cimag"))?)
            }
            _ => return Ok(None),
        }))
    }

    /// At least one operand is complex.
    pub(super) fn complex_binary(
        &mut self,
        op: BinaryOp,
        a: Value,
        b: Value,
        part: ir::Type,
    ) -> Modelled<Value> {
        use BinaryOp::{Add, Div, Mul, Sub};
        let parts = match (op, self.operand(a, part)?, self.operand(b, part)?) {
            (Add | Sub, (a, Some(b)), (c, Some(d))) => [self.float(op, a, c), self.float(op, b, d)],
            (Add | Sub, (a, Some(b)), (c, None)) => [self.float(op, a, c), b],
            (Add, (a, None), (c, Some(d))) => [self.float(op, a, c), d],
            (Sub, (a, None), (c, Some(d))) => [self.float(op, a, c), minus(d)],
            (Mul | Div, (a, Some(b)), (scale, None)) | (Mul, (scale, None), (a, Some(b))) => {
                let scale = self.repeatable(scale)?;
                [self.float(op, a, scale.clone()), self.float(op, b, scale)]
            }
            (Mul, (a, Some(b)), (c, Some(d))) => self.product([a, b], [c, d])?,
            _ => {
                return Err(self.blocked(
                    "divides by a complex number, which each compiler's library does in its own way",
                    Some("multiply by a reciprocal that is computed before the loop"),
                ));
            }
        };
        Ok(complex(parts))
    }

    fn product(&mut self, [a, b]: Parts, [c, d]: Parts) -> Modelled<Parts> {
        let left = [self.repeatable(a)?, self.repeatable(b)?];
        let right = [self.repeatable(c)?, self.repeatable(d)?];
        let usual = self.schoolbook(&left, &right);
        if self.source.has_plain_complex_products() {
            return Ok(usual);
        }
        // C's Annex G: where both parts are NaN but a factor or a term is infinite, so is the product.
        let terms =
            left.iter().flat_map(|a| right.iter().map(|b| plain(BinaryOp::Mul, a.clone(), b.clone())));
        let has_infinity = any_infinite(left.iter().chain(&right).cloned().chain(terms));
        let directions = self.schoolbook(&direction(&left), &direction(&right));
        Ok([0, 1].map(|which| {
            let (own, other) = (&usual[which], &usual[1 - which]);
            let is_lost = plain(BinaryOp::And, is_nan(other), has_infinity.clone());
            let infinite =
                plain(BinaryOp::Mul, ir::Expr::float(own.ty, f64::INFINITY), directions[which].clone());
            ir::Expr::select(is_nan(own), ir::Expr::select(is_lost, infinite, own.clone()), own.clone())
        }))
    }

    fn schoolbook(&mut self, [a, b]: &Parts, [c, d]: &Parts) -> Parts {
        let [ac, bd, ad, bc] =
            [(a, c), (b, d), (a, d), (b, c)].map(|(x, y)| self.float(BinaryOp::Mul, x.clone(), y.clone()));
        [self.float(BinaryOp::Sub, ac, bd), self.float(BinaryOp::Add, ad, bc)]
    }

    fn float(&mut self, op: BinaryOp, a: ir::Expr, b: ir::Expr) -> ir::Expr {
        self.binary(op, Number { expr: a, index: None }, Number { expr: b, index: None }).expr
    }

    fn repeatable(&mut self, mut expr: ir::Expr) -> Modelled<ir::Expr> {
        unfuse(&mut expr);
        if operations(&expr) > LONGEST_REPEATED || sets_errno(&expr) { self.saved(expr) } else { Ok(expr) }
    }

    fn parts_of(&mut self, expr: &Expr<'a>, part: ir::Type) -> Modelled<Parts> {
        match self.converted_value(expr, &Type::Complex(part))? {
            Value::Complex(parts) => Ok(*parts),
            _ => Err(self.unmodelled(&expr.ty)),
        }
    }

    /// The real part, and the imaginary one if its type has any.
    fn operand(&mut self, value: Value, part: ir::Type) -> Modelled<(ir::Expr, Option<ir::Expr>)> {
        match value {
            Value::Number(real) => Ok((self.convert(real, part).expr, None)),
            Value::Complex(parts) => {
                let [real, imaginary] = parts.map(|expr| converted(expr, part));
                Ok((real, Some(imaginary)))
            }
            _ => Err(self.blocked("is not a number", None)),
        }
    }
}

fn complex(parts: Parts) -> Value {
    Value::Complex(Box::new(parts))
}

fn conjugate([real, imaginary]: Parts) -> Parts {
    [real, minus(imaginary)]
}

fn minus(expr: ir::Expr) -> ir::Expr {
    ir::Expr { ty: expr.ty, kind: ir::ExprKind::Unary(UnaryOp::Neg, Box::new(expr)) }
}

fn is_nan(expr: &ir::Expr) -> ir::Expr {
    ir::Expr::compare(Comparison::Ne, expr.clone(), expr.clone())
}

fn equals(expr: &ir::Expr, value: f64) -> ir::Expr {
    ir::Expr::compare(Comparison::Eq, expr.clone(), ir::Expr::float(expr.ty, value))
}

fn any_infinite(values: impl Iterator<Item = ir::Expr>) -> ir::Expr {
    let magnitude =
        |expr: ir::Expr| ir::Expr { ty: expr.ty, kind: ir::ExprKind::Unary(UnaryOp::Abs, Box::new(expr)) };
    let tests = values.map(|value| equals(&magnitude(value), f64::INFINITY));
    tests.reduce(|a, b| plain(BinaryOp::Or, a, b)).unwrap_or(ir::Expr::integer(ir::Type::I32, 0))
}

/// An infinite number shrunk to parts of 1, 0 and -1, and any other with 0 for NaN. No sign of a zero matters.
fn direction(parts: &Parts) -> Parts {
    let is_infinite = any_infinite(parts.iter().cloned());
    parts.clone().map(|part| {
        let sign = plain(BinaryOp::Sub, equals(&part, f64::INFINITY), equals(&part, f64::NEG_INFINITY));
        let number = ir::Expr::select(is_nan(&part), ir::Expr::float(part.ty, 0.0), part.clone());
        ir::Expr::select(is_infinite.clone(), sign.convert(part.ty), number)
    })
}
