//! `errno` ends as the last failing call left it, so calls that may leave different values keep their order.

use nestwise_ir::{ExprKind, MathFunction, Statement};

use crate::dependences::{Dependence, End, orderings};
use crate::model::Model;
use crate::{linear, symbols};

pub fn dependences(model: &Model) -> Vec<Dependence> {
    let calls = model.actions.iter().map(|action| failing_calls(&action.statement));
    let callers: Vec<_> = calls.enumerate().filter(|(_, calls)| !calls.is_empty()).collect();
    let domain = |action: usize| {
        linear::conjuncts(&model.actions[action].domain).0.into_iter().filter(|bound| bound.is_linear())
    };
    let mut found = Vec::new();
    for (earlier, first) in &callers {
        for (later, second) in &callers {
            if !may_differ(&[&first[..], second].concat()) {
                continue;
            }
            // The lanes of one call take their turns in order, but before any lane of the next call.
            let end = |action| End { action, writes: first.len() > 1, accumulates: false };
            let primed =
                |bound| symbols::replace_counters(&bound, &|counter| Some(symbols::primed(counter).into()));
            let both: Vec<_> = domain(*earlier).chain(domain(*later).map(primed)).collect();
            for order in orderings(model, *earlier, *later) {
                let constraints = [&both[..], &order].concat();
                if linear::feasible(&constraints) {
                    found.push(Dependence::new(end(*earlier), end(*later), None, constraints));
                }
            }
        }
    }
    found
}

/// Whether a call that is not repeated could leave another's value behind.
pub fn depends_on_order(model: &Model) -> bool {
    let calls: Vec<_> = model.actions.iter().flat_map(|action| failing_calls(&action.statement)).collect();
    calls.len() > 1 && may_differ(&calls)
}

fn may_differ(calls: &[[bool; 2]]) -> bool {
    (0..2).all(|error| calls.iter().any(|errors| errors[error]))
}

/// The errors of each call that has any.
fn failing_calls(statement: &Statement) -> Vec<[bool; 2]> {
    let mut calls = Vec::new();
    statement.visit(&mut |expr| {
        if let ExprKind::Call(function, permissions, arguments) = &expr.kind {
            let [domain, range] = function.errors();
            let is_defined = *function == MathFunction::Pow
                && (arguments[0].as_float().is_some_and(|base| base >= 0.0)
                    || arguments[1].as_float().is_some_and(|exponent| exponent.fract() == 0.0));
            let errors = [domain && !is_defined, range];
            calls.extend((!permissions.ignore_errno && errors.contains(&true)).then_some(errors));
        }
    });
    calls
}
