//! Questions about expressions of the IR, and the plainest forms of choices among them.

use nestwise_ir::{self as ir, BinaryOp, Comparison, Cond, ExprKind};

use super::entry::test;
use super::integers::plain;
use super::value::{Number, Value};

pub fn truth_value(expr: ir::Expr) -> Value {
    Value::Number(Number { expr, index: None })
}

/// The condition that a truth value tests, if it does not depend on data.
pub fn as_cond(truth: &ir::Expr) -> Option<Cond> {
    match &truth.kind {
        ExprKind::Test(cond) => Some(cond.clone()),
        ExprKind::Constant(0) if truth.ty == ir::Type::I32 => Some(Cond::FALSE),
        ExprKind::Constant(1) if truth.ty == ir::Type::I32 => Some(Cond::TRUE),
        _ => None,
    }
}

pub fn negated(truth: ir::Expr) -> ir::Expr {
    if let Some(cond) = as_cond(&truth) {
        return test(!cond);
    }
    match &truth.kind {
        ExprKind::Compare(comparison, a, b)
            if !a.ty.is_float() || matches!(comparison, Comparison::Eq | Comparison::Ne) =>
        {
            ir::Expr::compare(comparison.opposite(), ir::Expr::clone(a), ir::Expr::clone(b))
        }
        _ => ir::Expr::compare(Comparison::Eq, truth, ir::Expr::integer(ir::Type::I32, 0)),
    }
}

/// `truth ? then : otherwise` as a minimum or maximum, if it is exactly one.
pub fn extremum(truth: &ir::Expr, then: &ir::Expr, otherwise: &ir::Expr) -> Option<ir::Expr> {
    let ExprKind::Compare(comparison, a, b) = &truth.kind else { return None };
    let less = match comparison {
        Comparison::Lt => true,
        Comparison::Gt => false,
        Comparison::Le | Comparison::Ge if !a.ty.is_float() => *comparison == Comparison::Le,
        _ => return None,
    };
    let op = match (&**a, &**b) {
        compared if compared == (then, otherwise) => {
            if less {
                BinaryOp::Min
            } else {
                BinaryOp::Max
            }
        }
        compared if compared == (otherwise, then) => {
            if less {
                BinaryOp::Max
            } else {
                BinaryOp::Min
            }
        }
        _ => return None,
    };
    Some(plain(op, then.clone(), otherwise.clone()))
}

pub fn selected(truth: ir::Expr, then: ir::Expr, otherwise: ir::Expr) -> ir::Expr {
    if let (Some(cond), Some(a), Some(b)) = (as_cond(&truth), as_cond(&then), as_cond(&otherwise)) {
        return test(match (a.as_constant(), b.as_constant()) {
            (_, Some(false)) => Cond::all([cond, a]),
            (Some(true), _) => Cond::any([cond, b]),
            _ => Cond::any([Cond::all([cond.clone(), a]), Cond::all([!cond, b])]),
        });
    }
    extremum(&truth, &then, &otherwise).unwrap_or_else(|| ir::Expr::select(truth, then, otherwise))
}

pub fn operations(expr: &ir::Expr) -> usize {
    let mut count = 0;
    expr.visit(&mut |_| count += 1);
    count
}

pub fn reads_memory(expr: &ir::Expr) -> bool {
    let mut found = false;
    expr.visit(&mut |expr| found |= matches!(expr.kind, ir::ExprKind::Load(_) | ir::ExprKind::Call(..)));
    found
}

/// A product that crosses a call is in another expression than the sum it meets, so it may not fuse with it.
pub fn unfused(mut number: Number) -> Number {
    unfuse(&mut number.expr);
    number
}

pub fn unfuse(mut top: &mut ir::Expr) {
    while let ir::ExprKind::Unary(ir::UnaryOp::Neg, _) = top.kind {
        top = top.operands_mut().remove(0);
    }
    if let ir::ExprKind::Binary(BinaryOp::Mul, permissions, ..) = &mut top.kind {
        permissions.contract = false;
    }
}
