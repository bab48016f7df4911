//! Reading features off a nest.

use std::collections::{BTreeMap, BTreeSet};

use nestwise_ir::{
    Access, Affine, Atom, BinaryOp, Counter, Expr, ExprKind, Loop, MathFunction, Nest, Node, Statement,
};
use nestwise_transforms::{Traits, outline};

use crate::{Feature, Features};

/// A loop with a constant number of iterations up to this is unrolled rather than restructured.
const SHORT_LOOP: i64 = 8;

pub(crate) struct Placed<'a> {
    pub statement: &'a Statement,
    pub around: Vec<&'a Loop>,
}

impl Features {
    /// All features but the sizes, which [`Features::with_sizes`] adds.
    pub fn of(nest: &Nest, traits: &Traits) -> Features {
        let nest = &outline(nest);
        let all = statements(nest);
        let depth = nest.depth();
        let hot: Vec<&Placed> = all.iter().filter(|placed| placed.around.len() == depth).collect();
        let references = array_references(all.iter());
        let hot_references = array_references(hot.iter().copied());
        let (expressions, hot_expressions) = (expressions(all.iter()), expressions(hot.iter().copied()));
        let count = |test: fn(&Expr) -> bool| expressions.iter().filter(|expr| test(expr)).count();
        let subscripts = || references.iter().flat_map(|access| &access.subscripts);
        let loops = || all.iter().flat_map(|placed| &placed.around);
        let counters: BTreeSet<Counter> = loops().map(|inner| inner.counter).collect();
        let rank = hot_references.iter().map(|access| access.subscripts.len()).max().unwrap_or(0);
        let elements = || hot_references.iter().map(|access| nest.arrays[access.array].element);

        let mut conditional = all.iter().any(|placed| placed.statement.when.is_some());
        nest.visit(&mut |node, _| conditional |= matches!(node, Node::If { .. }));
        conditional |= count(|expr| matches!(expr.kind, ExprKind::Select(..))) > 0;

        use Feature::*;
        let counts = [
            (References, references.len()),
            (Arrays, references.iter().map(|access| access.array).collect::<BTreeSet<_>>().len()),
            (Depth, depth),
            (InnerLoopSize, largest_inner_body(&hot)),
            (Operations, count(|expr| matches!(expr.kind, ExprKind::Unary(..) | ExprKind::Binary(..)))),
            (Calls, count(|expr| matches!(expr.kind, ExprKind::Call(..)))),
            (Statements, all.len()),
            (SumLoops, traits.sum_loops as usize),
            (ParallelLoops, traits.parallel_loops as usize),
            (StridedAccesses, traits.strided_accesses as usize),
            (Parts, traits.parts as usize),
            (Rank, rank),
            (ReuseDepth, hot.iter().map(|placed| reuse_depth(placed)).max().unwrap_or(0)),
            (ElementBytes, elements().map(|ty| ty.bytes() as usize).min().unwrap_or(8)),
            (FloatMode, expressions.iter().map(|expr| float_mode(expr)).max().unwrap_or(0)),
        ];
        let flags = [
            (LinearAccess, subscripts().all(Affine::is_linear)),
            (Reuse, traits.reuse),
            (UniformDependences, traits.uniform_dependences),
            (Perfect, hot.len() == all.len() && counters.len() == depth),
            (UnitSteps, counters.iter().all(|&counter| nest.counters[counter].source_step == 1)),
            (AbnormalExit, nest.abnormal_exit),
            (Conditional, conditional),
            (OperandReuse, traits.operand_reuse),
            (TimeLoop, traits.time_loop),
            (Pivots, traits.pivots),
            (Splittable, traits.splittable),
            (LaneVectorizes, traits.lane_vectorizes),
            (OuterParallel, traits.outer_parallel),
            (Triangular, traits.triangular),
            (ReorderableSum, traits.reorderable_sum),
            (Stencil, hot_references.iter().any(|a| hot_references.iter().any(|b| are_neighbours(a, b)))),
            (InPlace, hot.iter().any(|placed| reads_own_neighbour(placed.statement))),
            (ScalarSum, traits.sum_loops > 0 && hot.iter().any(|placed| updates_scalar(placed.statement))),
            (Indirect, subscripts().chain(loops().map(|inner| &inner.last)).any(Affine::is_indirect)),
            (Divides, hot_expressions.iter().any(|expr| is_long_latency(expr))),
            (ShortLoop, hot.iter().flat_map(|placed| &placed.around).any(|inner| is_short(inner))),
            (Floating, hot_expressions.iter().any(|expr| expr.ty.is_float())),
        ];
        let values = counts.into_iter().chain(flags.map(|(feature, flag)| (feature, usize::from(flag))));
        values.fold(Features::default(), |features, (feature, value)| features.with(feature, value as u64))
    }
}

pub(crate) fn statements(nest: &Nest) -> Vec<Placed<'_>> {
    let mut all = Vec::new();
    nest.visit(&mut |node, around| {
        if let Node::Statement(statement) = node {
            all.push(Placed { statement, around: around.to_vec() });
        }
    });
    all
}

/// The counters on which the element depends.
pub(crate) fn counters_of(access: &Access) -> BTreeSet<Counter> {
    let mut counters = BTreeSet::new();
    for subscript in &access.subscripts {
        subscript.visit(&mut |atom| {
            if let Atom::Counter(counter) = atom {
                counters.insert(*counter);
            }
        });
    }
    counters
}

fn array_references<'a>(placed: impl Iterator<Item = &'a Placed<'a>>) -> Vec<&'a Access> {
    let accesses = placed.flat_map(|placed| placed.statement.accesses());
    accesses.filter(|access| !access.subscripts.is_empty()).collect()
}

fn expressions<'a>(placed: impl Iterator<Item = &'a Placed<'a>>) -> Vec<&'a Expr> {
    let mut all = Vec::new();
    placed.for_each(|placed| placed.statement.visit(&mut |expr| all.push(expr)));
    all
}

/// In operands and operations.
fn largest_inner_body(hot: &[&Placed]) -> usize {
    let mut sizes = BTreeMap::new();
    for placed in hot {
        let size = sizes.entry(placed.around.last().map(|inner| inner.counter)).or_insert(0);
        placed.statement.visit(&mut |_| *size += 1);
    }
    sizes.into_values().max().unwrap_or(0)
}

/// How many more long loops there are than dimensions of data: 0 for a nest bound by memory.
fn reuse_depth(placed: &Placed) -> usize {
    let long: BTreeSet<Counter> =
        placed.around.iter().filter(|inner| !is_short(inner)).map(|inner| inner.counter).collect();
    let dimensions =
        |access: &Access| counters_of(access).intersection(&long).count().min(access.subscripts.len());
    let most = placed.statement.accesses().into_iter().map(dimensions).max();
    most.filter(|&most| most > 0).map_or(0, |most| long.len() - most)
}

fn is_short(inner: &Loop) -> bool {
    inner.first.terms() == inner.last.terms()
        && inner.last.offset().saturating_sub(inner.first.offset()) < SHORT_LOOP
}

/// Different elements of one array, a constant distance apart.
fn are_neighbours(a: &Access, b: &Access) -> bool {
    a.array == b.array
        && a != b
        && a.subscripts.iter().zip(&b.subscripts).all(|(a, b)| a.terms() == b.terms())
}

fn reads_own_neighbour(statement: &Statement) -> bool {
    statement.loads().iter().any(|load| are_neighbours(load, &statement.target))
}

fn updates_scalar(statement: &Statement) -> bool {
    statement.target.subscripts.is_empty() && statement.loads().contains(&&statement.target)
}

fn is_long_latency(expr: &Expr) -> bool {
    matches!(
        expr.kind,
        ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, ..) | ExprKind::Call(MathFunction::Sqrt, ..)
    )
}

fn float_mode(expr: &Expr) -> usize {
    match &expr.kind {
        ExprKind::Binary(_, permissions, ..) if expr.ty.is_float() && permissions.reassociate => 2,
        ExprKind::Binary(_, permissions, ..) if expr.ty.is_float() => usize::from(permissions.contract),
        _ => 0,
    }
}
