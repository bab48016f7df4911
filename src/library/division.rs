//! Keeps integer division from trapping.
//!
//! A divisor of 0 or -1 is replaced by 1, and for -1 the quotient is negated, which wraps. Before each
//! statement that divides, a new one notes in an extra scalar whether a divisor that it evaluates is 0.

use nestwise_ir::{
    Access, Array, ArrayInfo, BinaryOp, Comparison, Expr, ExprKind, Nest, Node, Statement, Storage, Type,
};

use super::Error;

/// A divisor is copied a few times, so divisions within divisors grow exponentially.
const MOST_NESTED_DIVISORS: usize = 3;

/// If the nest divides, the result has one more array, last in the frame: an `int` that starts as 0
/// and is not 0 after a division by zero.
pub fn made_safe(nest: &Nest) -> Result<Nest, Error> {
    let mut safe = nest.clone();
    if rewrite_block(&mut safe.body, nest.arrays.next_key())? {
        let (name, storage) = ("division by zero".into(), Storage::Strided(Vec::new()));
        safe.arrays.push(ArrayInfo { name, element: Type::I32, storage, live_out: true, record: None });
    }
    Ok(safe)
}

fn rewrite_block(nodes: &mut Vec<Node>, flag: Array) -> Result<bool, Error> {
    let mut divides = false;
    for mut node in std::mem::take(nodes) {
        match &mut node {
            Node::Loop(inner) => divides |= rewrite_block(&mut inner.body, flag)?,
            Node::If { then, otherwise, .. } => {
                divides |= rewrite_block(then, flag)? | rewrite_block(otherwise, flag)?
            }
            Node::Assume(_) => {}
            Node::Statement(statement) => {
                if let Some(mut note) = note_of(statement, flag)? {
                    note.visit_mut(&mut neutralize);
                    statement.visit_mut(&mut neutralize);
                    nodes.push(Node::Statement(note));
                    divides = true;
                }
            }
        }
        nodes.push(node);
    }
    Ok(divides)
}

fn note_of(statement: &Statement, flag: Array) -> Result<Option<Statement>, Error> {
    let Statement { when, value, line, .. } = statement;
    if when.iter().chain([value]).any(|expr| divisor_nesting(expr) > MOST_NESTED_DIVISORS) {
        let reason = format!("integer divisors nest more than {MOST_NESTED_DIVISORS} deep; use a temporary");
        return Err(Error::Unsupported { line: *line, reason });
    }
    let faults = match when {
        Some(when) => faults_of_choice(when, faults(value), None),
        None => faults(value),
    };
    Ok(faults.map(|faults| {
        let value = either(Expr::load(Type::I32, Access::scalar(flag)), faults);
        Statement { when: None, target: Access::scalar(flag), value, line: *line }
    }))
}

/// The divisor of an integer division that could trap.
fn risky_divisor(expr: &Expr) -> Option<&Expr> {
    let ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, _, divisor) = &expr.kind else { return None };
    let is_harmless = matches!(divisor.kind, ExprKind::Constant(bits) if bits != 0 && bits != u64::MAX);
    (!expr.ty.is_float() && !is_harmless).then_some(divisor)
}

fn divisor_nesting(expr: &Expr) -> usize {
    let is_divisor =
        |operand: &Expr| risky_divisor(expr).is_some_and(|divisor| std::ptr::eq(divisor, operand));
    let depths = expr
        .operands()
        .into_iter()
        .map(|operand| divisor_nesting(operand) + usize::from(is_divisor(operand)));
    depths.max().unwrap_or(0)
}

/// Not 0 when evaluating `expr` divides by zero. `None` if it never can.
fn faults(expr: &Expr) -> Option<Expr> {
    if let ExprKind::Select(cond, then, otherwise) = &expr.kind {
        return faults_of_choice(cond, faults(then), faults(otherwise));
    }
    let own = risky_divisor(expr).map(|divisor| equals(divisor, 0));
    expr.operands().into_iter().filter_map(faults).chain(own).reduce(either)
}

fn faults_of_choice(cond: &Expr, then: Option<Expr>, otherwise: Option<Expr>) -> Option<Expr> {
    let or_none = |faults: Option<Expr>| faults.unwrap_or(Expr::integer(Type::I32, 0));
    let can_fault = then.is_some() || otherwise.is_some();
    let chosen = can_fault.then(|| Expr::select(cond.clone(), or_none(then), or_none(otherwise)));
    faults(cond).into_iter().chain(chosen).reduce(either)
}

fn neutralize(expr: &mut Expr) {
    let Some(divisor) = risky_divisor(expr).cloned() else { return };
    let ty = expr.ty;
    let mut traps = equals(&divisor, 0);
    if !ty.is_unsigned() {
        traps = either(traps, equals(&divisor, -1));
    }
    *expr.operands_mut()[1] = Expr::select(traps, Expr::integer(ty, 1), divisor.clone());
    if !ty.is_unsigned() && matches!(expr.kind, ExprKind::Binary(BinaryOp::Div, ..)) {
        let sign = Expr::select(equals(&divisor, -1), Expr::integer(ty, -1), Expr::integer(ty, 1));
        *expr = Expr::binary(BinaryOp::Mul, Default::default(), expr.clone(), sign);
    }
}

fn equals(expr: &Expr, value: i64) -> Expr {
    Expr::compare(Comparison::Eq, expr.clone(), Expr::integer(expr.ty, value))
}

fn either(a: Expr, b: Expr) -> Expr {
    Expr::binary(BinaryOp::Or, Default::default(), a, b)
}
