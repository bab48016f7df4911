//! Which nests gain too little for their compile time and code size. This is judged before any analysis.

use nestwise_ir::{Atom, Counter, ExprKind, Loop, Nest, Node, Statement};

use crate::Baseline;

/// With fewer statement instances than this, the guard and the call cost about what can be gained.
pub const LEAST_WORK: u32 = 8192;

/// Host compilers unroll loops up to this length, and vectorize around them.
const WIDEST_WINDOW: i64 = 5;

pub fn rules_out(nest: &Nest, baseline: Baseline) -> Option<String> {
    if has_fixed_size(nest) && nest.work(&[]) < f64::from(LEAST_WORK) {
        return Some(format!("it runs about {:.0} statements, too few to repay a guard", nest.work(&[])));
    }
    let (mut statements, mut conditional) = (Vec::new(), false);
    nest.visit(&mut |node, around| match node {
        Node::Statement(statement) if !around.is_empty() => statements.push(statement),
        Node::If { .. } => conditional |= !around.is_empty(),
        _ => {}
    });
    let why = if statements.iter().all(|statement| is_fill(statement)) {
        "it only fills memory"
    } else if baseline.is_vectorized && is_narrow_sweep(nest) {
        "it sweeps over bytes or shorts, of which the host compiler puts more in a vector"
    } else if nest.depth() > 1 || conditional {
        return None;
    } else if statements.iter().all(|statement| is_fill(statement) || is_copy(statement)) {
        "it only copies memory"
    } else if baseline.is_vectorized && !statements.iter().any(|statement| is_conditional(statement)) {
        "it is one plain loop, which the host compiler handles as well under these flags"
    } else {
        return None;
    };
    Some(why.into())
}

/// Whether each statement moves along rows of narrow integers, in loops with no reuse but that of a window.
fn is_narrow_sweep(nest: &Nest) -> bool {
    let mut sweeps = nest.arrays.values().any(|info| info.rank() > 0);
    nest.visit(&mut |node, around| {
        let Node::Statement(statement) = node else { return sweeps &= !matches!(node, Node::If { .. }) };
        let is_window = |inner: &Loop| {
            (inner.last.clone() - inner.first.clone()).as_constant().is_some_and(|span| span < WIDEST_WINDOW)
        };
        let long: Vec<Counter> =
            around.iter().filter(|inner| !is_window(inner)).map(|inner| inner.counter).collect();
        let Some(&along) = long.last() else { return };
        for (at, access) in statement.accesses().into_iter().enumerate() {
            let Some((last, rows)) = access.subscripts.split_last() else { continue };
            let is_row =
                last.is_linear() && last.mentions(along) && !rows.iter().any(|row| row.mentions(along));
            let is_reread =
                at == 0 && statement.loads().iter().any(|load| load.array == access.array && *load != access);
            let moves = |counter: &Counter| access.subscripts.iter().any(|index| index.mentions(*counter));
            sweeps &= nest.arrays[access.array].element.bytes() < 4
                && is_row
                && !is_reread
                && long.iter().all(moves);
        }
        statement.visit(&mut |expr| sweeps &= !expr.ty.is_float());
    });
    sweeps
}

/// No bound depends on a parameter or on memory.
pub fn has_fixed_size(nest: &Nest) -> bool {
    let mut fixed = true;
    nest.visit(&mut |node, _| {
        if let Node::Loop(inner) = node {
            let bounds = [&inner.first, &inner.last];
            fixed &= !bounds.iter().any(|b| b.is_indirect() || b.any(|atom| matches!(atom, Atom::Param(_))));
        }
    });
    fixed
}

fn is_fill(statement: &Statement) -> bool {
    let mut plain = statement.when.is_none();
    statement.visit(&mut |expr| {
        plain &= matches!(
            expr.kind,
            ExprKind::Constant(_) | ExprKind::Param(_) | ExprKind::Index(_) | ExprKind::Convert(_)
        );
    });
    plain
}

fn is_copy(statement: &Statement) -> bool {
    statement.when.is_none() && matches!(statement.value.kind, ExprKind::Load(_))
}

fn is_conditional(statement: &Statement) -> bool {
    let mut found = statement.when.is_some();
    statement.visit(&mut |expr| found |= matches!(expr.kind, ExprKind::Select(..)));
    found
}
