//! The sketch of the original, as a compiler makes it that keeps the loops in order and vectorizes only the innermost.

use std::collections::BTreeMap;

use nestwise_ir::{
    Access, Affine, Array, BinaryOp, Cond, Counter, Expr, ExprKind, Loop, MathFunction, Nest, Node, Sharing,
    Statement,
};
use nestwise_transforms::symbols::{level, replace_counters};
use nestwise_transforms::{
    Home, Movement, Threads, VectorUnit, carried_scalars, elements_apart, linear, movement, outline,
    outline_with_short_loops,
};
use serde::{Deserialize, Serialize};

use super::Sketch;
use super::body::{Body, Code, bit};
use super::chains::recurrences;
use super::loops::{Domain, Level, Role};

/// Of `memset` and `memcpy`, into which compilers turn fills and copies.
const LIBRARY_VECTOR_BYTES: u32 = 32;
/// Narrower vectors have no masked stores.
const MASKED_VECTOR_BYTES: u32 = 32;
const MOST_UNROLLED: i64 = 16;
const REGISTERS: u32 = 16;

/// What the flags have the host compiler do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostCompiler {
    pub vector_bytes: u32,
    /// Otherwise it vectorizes only loops whose constant length needs no remainder, and unrolls none.
    pub vectorizes: bool,
}

#[derive(Clone, PartialEq)]
struct Around {
    numbers: Vec<usize>,
    counters: Vec<Counter>,
    domain: Cond,
    /// Of the innermost loop.
    constant_trips: Option<i64>,
}

struct Walk {
    loop_count: usize,
    /// Each statement in the counters of its levels.
    found: Vec<(Statement, Around)>,
    /// Loops whose statements all stand under conditions. The host runs their other iterations too.
    sifting: Vec<Around>,
}

impl Default for HostCompiler {
    fn default() -> HostCompiler {
        HostCompiler { vector_bytes: 32, vectorizes: true }
    }
}

impl Sketch {
    /// `is_threaded` says that there is a team for the loops that the source shares out.
    pub fn of_original(nest: &Nest, host: HostCompiler, is_threaded: bool) -> Sketch {
        let nest = if host.vectorizes { outline(nest) } else { outline_with_short_loops(nest) };
        let mut walk = Walk { loop_count: 1, found: Vec::new(), sifting: Vec::new() };
        let outside =
            Around { numbers: Vec::new(), counters: Vec::new(), domain: Cond::TRUE, constant_trips: None };
        walk.nodes(&nest.body, &outside);

        let mut homes: BTreeMap<Array, Home> = BTreeMap::new();
        for (statement, around) in walk.found.iter().filter(|found| found.0.target.subscripts.is_empty()) {
            let home = homes.entry(statement.target.array).or_insert(Home::Register { depth: 0 });
            if let Home::Register { depth } = home {
                *depth = around.counters.len().max(*depth);
            }
        }
        let body = |together: &[(Statement, Around)], first: &Around| {
            let domain = Domain::new(&first.counters, &first.domain);
            let sharing = |depth: usize| nest.counters[first.counters[depth]].sharing;
            let shared =
                (0..first.counters.len()).find(|&depth| is_threaded && sharing(depth) != Sharing::Alone);
            let level = |(depth, &number): (usize, &usize)| Level {
                threads: if shared == Some(depth) { Threads::Parallel } else { Threads::One },
                ..Level::plain(number, Role::Points(depth), domain.is_ragged(depth))
            };
            let mut code = Code {
                nest: &nest,
                statements: together.iter().map(|found| &found.0).collect(),
                levels: first.numbers.iter().enumerate().map(level).collect(),
                homes: &homes,
                unit: VectorUnit {
                    bytes: host.vector_bytes,
                    registers: REGISTERS,
                    has_mask_registers: false,
                    rearranges: false,
                },
                fuses: true,
                is_host: true,
                folds: false,
                prefetches: false,
            };
            vectorize(&mut code, host, first.constant_trips);
            Body {
                has_barrier: shared.is_some_and(|depth| sharing(depth) == Sharing::Awaited),
                ..Body::new(domain, code)
            }
        };
        let with_statements =
            walk.found.chunk_by(|a, b| a.1 == b.1).map(|together| body(together, &together[0].1));
        Sketch {
            bodies: with_statements.chain(walk.sifting.iter().map(|around| body(&[], around))).collect(),
            loop_count: walk.loop_count,
            param_count: nest.params.len(),
            array_count: nest.arrays.len(),
            ..Sketch::default()
        }
    }
}

impl Walk {
    fn nodes(&mut self, nodes: &[Node], around: &Around) {
        let narrowed = |cond: Cond| Around {
            domain: Cond::all([around.domain.clone(), linear::linearize(&cond)]),
            ..around.clone()
        };
        for node in nodes {
            match node {
                Node::Loop(inner) => {
                    let range = [
                        Cond::at_most(inner.first.clone(), inner.counter),
                        Cond::at_most(inner.counter, inner.last.clone()),
                    ];
                    let mut inside = narrowed(Cond::all(range));
                    inside.numbers.push(self.loop_count);
                    inside.counters.push(inner.counter);
                    inside.constant_trips = (inner.last.clone() - inner.first.clone() + 1).as_constant();
                    self.loop_count += 1;
                    self.nodes(&inner.body, &inside);
                    self.sifting.extend(is_sifting(inner).then_some(inside));
                }
                Node::If { cond, then, otherwise } => {
                    self.nodes(then, &narrowed(cond.clone()));
                    self.nodes(otherwise, &narrowed(!cond.clone()));
                }
                Node::Statement(statement) => {
                    let depth_of = |counter| around.counters.iter().position(|&own| own == counter);
                    let mut statement = statement.clone();
                    statement.map_affine(&mut |value| {
                        replace_counters(value, &|counter| {
                            depth_of(counter).map(|depth| Affine::from(level(depth)))
                        })
                    });
                    self.found.push((statement, around.clone()));
                }
                Node::Assume(_) => {}
            }
        }
    }
}

fn is_sifting(inner: &Loop) -> bool {
    inner.body.iter().all(|node| match node {
        Node::If { otherwise, .. } => otherwise.is_empty(),
        other => matches!(other, Node::Assume(_)),
    })
}

fn vectorize(code: &mut Code, host: HostCompiler, constant_trips: Option<i64>) {
    let Some(inner) = code.levels.len().checked_sub(1).filter(|_| !code.statements.is_empty()) else {
        return;
    };
    let is_library_call = code.statements.iter().all(|statement| is_fill_or_copy(code, statement, inner));
    if is_library_call {
        code.unit.bytes = LIBRARY_VECTOR_BYTES.max(host.vector_bytes);
    }
    let widest = (code.unit.bytes / lane_bytes(code)).max(1);
    let lanes = constant_trips.map_or(widest, |trips| widest.min(1 << trips.max(1).ilog2().min(8)));
    let is_tried = host.vectorizes || constant_trips.is_some_and(|trips| trips % i64::from(lanes) == 0);
    if (is_library_call || is_tried) && vectorizes(code, inner) {
        code.folds = recurrences(code).iter().any(|cycles| *cycles > 0.0);
        (code.levels[inner].lanes, code.levels[inner].width) = (lanes.into(), lanes.into());
    } else if let Some((trips, outer)) = constant_trips.zip(inner.checked_sub(1))
        && host.vectorizes
        && trips <= MOST_UNROLLED
        && code.statements.iter().all(|statement| has_vector_form(code, statement, outer))
    {
        code.levels[inner].width = trips.max(1) as f64;
        (code.levels[outer].lanes, code.levels[outer].width) = (widest.into(), widest.into());
    }
}

fn vectorizes(code: &Code, inner: usize) -> bool {
    let mut recurring = code.statements.iter().zip(recurrences(code)).filter(|(_, cycles)| *cycles > 0.0);
    recurring.all(|(statement, _)| is_reorderable_sum(code, statement, inner))
        && code.statements.iter().all(|statement| has_vector_form(code, statement, inner))
        && carried_scalars(&code.statements).is_empty()
        && (code.levels[inner].is_ragged
            || !code.statements.iter().any(|statement| reads_own_row(code, statement, inner)))
}

/// Whether it keeps reading one element of the row that it writes, which fails the compiler's test for overlap.
fn reads_own_row(code: &Code, statement: &Statement, inner: usize) -> bool {
    let (target, is_moving) = (&statement.target, |access| code.loops_moving(access) & bit(inner) != 0);
    let row = target.subscripts.len().saturating_sub(1);
    let is_in_row =
        |load: &Access| load.array == target.array && load.subscripts[..row] == target.subscripts[..row];
    let mut loads = code.statements.iter().flat_map(|reader| reader.loads());
    is_moving(target) && loads.any(|load| is_in_row(load) && !is_moving(load))
}

/// Integers are computed as narrow as they are stored, where only their low bits matter.
fn lane_bytes(code: &Code) -> u32 {
    let mut bytes = 1;
    for statement in &code.statements {
        statement.visit(&mut |expr| {
            bytes = bytes.max(match &expr.kind {
                _ if expr.ty.is_float() => expr.ty.bytes(),
                ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, ..) => 4,
                ExprKind::Load(sum) if *sum == statement.target && code.is_register(sum) => {
                    expr.ty.bytes().min(4)
                }
                ExprKind::Binary(BinaryOp::Mul | BinaryOp::Shr | BinaryOp::Min | BinaryOp::Max, ..) => 2,
                ExprKind::Compare(..) | ExprKind::Unary(..) => 2,
                _ => 1,
            })
        });
        let in_memory = statement.accesses().into_iter().filter(|access| !code.is_register(access));
        bytes = in_memory.map(|access| code.nest.arrays[access.array].element.bytes()).fold(bytes, u32::max);
    }
    bytes
}

fn is_fill_or_copy(code: &Code, statement: &Statement, inner: usize) -> bool {
    let is_row = |access| movement(code.nest, access, inner) == Movement::Unit;
    let is_plain = match &statement.value.kind {
        ExprKind::Load(source) => is_row(source),
        other => *other == ExprKind::Constant(0),
    };
    is_plain && statement.when.is_none() && is_row(&statement.target)
}

fn is_reorderable_sum(code: &Code, statement: &Statement, inner: usize) -> bool {
    let mut allowed = !statement.value.ty.is_float();
    statement.visit(&mut |expr| match expr.kind {
        ExprKind::Binary(_, permissions, ..) | ExprKind::Call(_, permissions, _) => {
            allowed |= permissions.reassociate
        }
        _ => {}
    });
    allowed && code.loops_moving(&statement.target) & bit(inner) == 0
}

fn has_vector_form(code: &Code, statement: &Statement, inner: usize) -> bool {
    let mut has_form = statement.when.is_none()
        || code.unit.bytes >= MASKED_VECTOR_BYTES
        || code.shared_condition().is_some();
    has_form &= !keeps_best(code, statement, inner);
    statement.visit(&mut |expr: &Expr| match &expr.kind {
        _ if expr.mended_value().is_some() => has_form = false,
        ExprKind::Convert(from) if from.ty.is_float() != expr.ty.is_float() => {
            has_form &= if from.ty.is_float() { expr.ty } else { from.ty }.bytes() < 8;
        }
        ExprKind::Call(MathFunction::Sqrt, allowed, _) => has_form &= allowed.ignore_errno,
        ExprKind::Call(function, allowed, _) => {
            has_form &= allowed.approximate && function.runs_in_vectors(true)
        }
        ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, _, divisor) if !expr.ty.is_float() => {
            has_form &= matches!(divisor.kind, ExprKind::Constant(_));
        }
        _ => {}
    });
    let is_near = |access| {
        movement(code.nest, access, inner) != Movement::Strided
            || elements_apart(code.nest, access, level(inner)).is_some()
    };
    let is_straight =
        |access: &&Access| access.subscripts.iter().all(|index| linear::is_linear_in(index, level(inner)));
    has_form && is_near(&statement.target) && statement.accesses().iter().all(is_straight)
}

/// Whether a test on its own target decides if it runs, as in a search or an argmax.
fn keeps_best(code: &Code, statement: &Statement, inner: usize) -> bool {
    let earlier = code.statements.iter().take_while(|other| !std::ptr::eq(**other, statement));
    let is_tested = earlier.copied().any(|other| other.loads().contains(&&statement.target));
    statement.when.is_some()
        && code.loops_moving(&statement.target) & bit(inner) == 0
        && (statement.search_test().is_some() || is_tested && !statement.value.is_sum())
}
