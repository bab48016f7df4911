//! How long an iteration waits for earlier ones, found by running a few with only their latencies.

use std::collections::BTreeMap;

use nestwise_ir::{Access, BinaryOp, Expr, ExprKind, MathFunction};
use nestwise_transforms::symbols::later;

use super::body::Code;

/// A value that goes through memory, as only the host compiler's do.
const FORWARDING_CYCLES: f64 = 3.0;

/// For each statement, the cycles by which it ends later in each iteration of the innermost loop.
pub fn recurrences(code: &Code) -> Vec<f64> {
    let Some(inner) = code.levels.len().checked_sub(1) else { return vec![0.0; code.statements.len()] };
    let mut ready: BTreeMap<Access, f64> = BTreeMap::new();
    let mut run = |iteration: i64| -> Vec<f64> {
        let ends = code.statements.iter().map(|statement| {
            let loaded = |access: &Access| match code.is_written(access.array) {
                true => ready.get(&later(access, inner, iteration)).copied().unwrap_or(0.0),
                false => 0.0,
            };
            let end = end_of(&statement.value, &loaded);
            let is_stored = code.is_host && !code.is_register(&statement.target);
            let forwarding = if is_stored { FORWARDING_CYCLES } else { 0.0 };
            ready.insert(later(&statement.target, inner, iteration), end + forwarding);
            end
        });
        ends.collect()
    };
    let [_, early, _, late] = [0, 1, 2, 3].map(&mut run);
    early.iter().zip(late).map(|(early, late)| (late - early) / 2.0).collect()
}

fn end_of(expr: &Expr, loaded: &dyn Fn(&Access) -> f64) -> f64 {
    let cycles = match &expr.kind {
        ExprKind::Load(access) => return loaded(access),
        _ if let Some(usual) = expr.mended_value() => return end_of(usual, loaded),
        ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, ..) | ExprKind::Call(MathFunction::Sqrt, ..) => 15.0,
        ExprKind::Call(function, ..) if !function.runs_in_vectors(false) => 40.0,
        ExprKind::Binary(..) | ExprKind::Call(..) | ExprKind::Convert(_) if expr.ty.is_float() => 4.0,
        ExprKind::Binary(BinaryOp::Mul, ..) => 3.0,
        _ => 1.0,
    };
    cycles + expr.operands().into_iter().map(|operand| end_of(operand, loaded)).fold(0.0, f64::max)
}
