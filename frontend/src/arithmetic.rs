//! The IR's operations on constants, which are held as frame words.

use std::cmp::Ordering;

use nestwise_ir::{BinaryOp, Comparison, Expr, ExprKind, Type, UnaryOp};

/// `None` where C leaves the result undefined and the machine may trap.
pub fn integer(op: BinaryOp, ty: Type, a: i64, b: i64) -> Option<i64> {
    let wide = |value: i64| if ty == Type::U64 { i128::from(value as u64) } else { i128::from(value) };
    let count = || (0..8 * i64::from(ty.bytes())).contains(&b).then_some(b);
    Some(ty.wrap(match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Div => wide(a).checked_div(wide(b))? as i64,
        BinaryOp::Rem => wide(a).checked_rem(wide(b))? as i64,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a << count()?,
        BinaryOp::Shr => (wide(a) >> count()?) as i64,
        BinaryOp::Min => wide(a).min(wide(b)) as i64,
        BinaryOp::Max => wide(a).max(wide(b)) as i64,
    }))
}

pub fn compare(comparison: Comparison, ty: Type, a: u64, b: u64) -> bool {
    let order = match ty {
        Type::F32 | Type::F64 => ty.float_value(a).partial_cmp(&ty.float_value(b)),
        Type::U64 => Some(a.cmp(&b)),
        _ => Some((a as i64).cmp(&(b as i64))),
    };
    match comparison {
        Comparison::Eq => order.is_some_and(Ordering::is_eq),
        Comparison::Ne => !order.is_some_and(Ordering::is_eq),
        Comparison::Lt => order.is_some_and(Ordering::is_lt),
        Comparison::Le => order.is_some_and(Ordering::is_le),
        Comparison::Gt => order.is_some_and(Ordering::is_gt),
        Comparison::Ge => order.is_some_and(Ordering::is_ge),
    }
}

fn float_word(ty: Type, value: f64) -> u64 {
    if ty == Type::F32 { u64::from((value as f32).to_bits()) } else { value.to_bits() }
}

/// The result of the top operation of `expr`, given the values of its operands.
pub fn operate(expr: &Expr, operand: &mut dyn FnMut(&Expr) -> Option<u64>) -> Option<u64> {
    let ty = expr.ty;
    Some(match &expr.kind {
        ExprKind::Constant(word) => *word,
        ExprKind::Unary(op, a) => match (op, operand(a)?) {
            (UnaryOp::Neg, a) if ty.is_float() => float_word(ty, -ty.float_value(a)),
            (UnaryOp::Abs, a) if ty.is_float() => float_word(ty, ty.float_value(a).abs()),
            (UnaryOp::Neg, a) => ty.wrap((a as i64).wrapping_neg()) as u64,
            (UnaryOp::Abs, a) => ty.wrap((a as i64).wrapping_abs()) as u64,
        },
        ExprKind::Binary(op, _, a, b) if ty.is_float() => {
            // Rounding twice is harmless here: a double has more than twice the digits of a float.
            let (a, b) = (ty.float_value(operand(a)?), ty.float_value(operand(b)?));
            let value = match op {
                BinaryOp::Add => a + b,
                BinaryOp::Sub => a - b,
                BinaryOp::Mul => a * b,
                BinaryOp::Div => a / b,
                BinaryOp::Min if a < b => a,
                BinaryOp::Max if a > b => a,
                _ => b,
            };
            float_word(ty, value)
        }
        ExprKind::Binary(op, _, a, b) => integer(*op, ty, operand(a)? as i64, operand(b)? as i64)? as u64,
        ExprKind::Compare(comparison, a, b) => {
            u64::from(compare(*comparison, a.ty, operand(a)?, operand(b)?))
        }
        ExprKind::Select(cond, a, b) => {
            let chosen = if operand(cond)? != 0 { a } else { b };
            operand(chosen)?
        }
        ExprKind::Convert(a) => convert(a.ty, ty, operand(a)?),
        _ => return None,
    })
}

fn convert(from: Type, to: Type, word: u64) -> u64 {
    let whole = match from {
        Type::F32 | Type::F64 if to.is_float() => return float_word(to, from.float_value(word)),
        Type::F32 | Type::F64 => from.float_value(word) as i128,
        Type::U64 => i128::from(word),
        _ => i128::from(word as i64),
    };
    match to {
        Type::F32 => u64::from((whole as f32).to_bits()),
        Type::F64 => (whole as f64).to_bits(),
        _ => to.wrap(whole as i64) as u64,
    }
}

pub fn constant(expr: &Expr) -> Option<u64> {
    if let ExprKind::Constant(word) = expr.kind { Some(word) } else { None }
}

/// Folds the top operation when its operands are constants.
pub fn fold(expr: Expr) -> Expr {
    match operate(&expr, &mut constant) {
        Some(word) => Expr { ty: expr.ty, kind: ExprKind::Constant(word) },
        None => expr,
    }
}
