//! The sizes below which a plan loses to the original, for a caller that cannot time them.

use nestwise_ir::{Affine, Cond};

use nestwise_transforms::symbols::level;
use nestwise_transforms::{FEW_TRIPS, Grouping, Placed, Plan, Scheduled, linear};

/// Times that a plain copy must be read.
const LEAST_REUSE: i64 = 3;

/// Of the parameters. Elsewhere the plan is right, but likely slower than the original.
pub fn suitable_sizes(plan: &Plan) -> Cond {
    let hot: Vec<&Scheduled> = plan.statements.iter().filter(|statement| statement.is_deepest).collect();
    // The statement that reads a panel speaks for the rest of its loop.
    let bodies = hot.chunk_by(|a, b| a.has_its_loops_around(b));
    Cond::any(bodies.map(|body| Cond::all(body.iter().map(|statement| is_long_enough(statement)))))
}

/// Whether its sums are worth adding up their lanes, and its panels worth their copy.
fn is_long_enough(Scheduled { placed, loops, plain_panels, .. }: &Scheduled) -> Cond {
    let sum = loops.iter().position(|marks| matches!(marks.grouping, Grouping::Vector { reduces: true, .. }));
    let is_reused =
        |loops: &Vec<usize>| Cond::any(loops.iter().map(|&depth| has_trips(placed, depth, LEAST_REUSE)));
    Cond::all(plain_panels.iter().map(is_reused).chain(sum.map(|depth| has_trips(placed, depth, FEW_TRIPS))))
}

/// By those bounds of the loop that only parameters set.
fn has_trips(placed: &Placed, depth: usize, least: i64) -> Cond {
    let lower = placed.constraints.iter().filter(|low| low.coefficient(level(depth)) == 1);
    let spans = lower.flat_map(|low| placed.constraints.iter().map(|high| low.clone() + high.clone()));
    let is_size = |span: &Affine| {
        linear::counters_in([span]).is_empty() && !span.is_indirect() && span.as_constant().is_none()
    };
    Cond::all(spans.filter(is_size).map(|span| Cond::at_most(least - 1, span)))
}
