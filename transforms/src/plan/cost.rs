//! A rough count of the cycles that the hottest statements take, to notice a recipe that misfires on a nest.
//!
//! It sees lanes, strides, chains of latency and threads. It knows neither sizes nor caches, so it cannot tell
//! a good tiling from none, and ranks nothing: that is the knowledge base's work.

use nestwise_ir::{Access, BinaryOp, ExprKind, MathFunction};

use super::{Draft, Home};
use crate::legality::reaches;
use crate::roles::{Movement, movement, moves};
use crate::tree::{Grouping, Marks, Position, Threads};

const LANES: f64 = 8.0;
const OPERATION: f64 = 0.5;
const DIVISION: f64 = 2.0;
const CONSTANT_DIVISION: f64 = 4.0;
const CALL: f64 = 20.0;
/// For a load, and for a store.
const ACCESS: [f64; 2] = [0.5, 1.0];
const STRIDED_LANE: [f64; 2] = [2.0, 3.0];
const NEW_CACHE_LINE: f64 = 3.0;
const LOOP_START: f64 = 12.0;
const SUM_LATENCY: f64 = 4.0;
const RECURRENCE_LATENCY: f64 = 10.0;
const GAIN_OF_THREADS: f64 = 1.8;

/// For one instance of one of the hottest statements.
#[derive(Clone, Copy)]
pub struct Cycles {
    serial: f64,
    threaded: f64,
}

impl Cycles {
    pub fn with(self, threads: bool) -> f64 {
        if threads { self.threaded } else { self.serial }
    }
}

pub fn cycles(draft: &Draft) -> Cycles {
    let is_hot = |at: &usize| {
        let position = &draft.positions[*at];
        !position.loops.is_empty()
            && draft.model.actions[position.leaf.action].freedom() == draft.model.deepest()
    };
    let hot: Vec<usize> = (0..draft.positions.len()).filter(is_hot).collect();
    let innermost = |at: usize| draft.positions[at].path.split_last().map(|(_, loops)| loops);
    let mut total = Cycles { serial: 0.0, threaded: 0.0 };
    for members in hot.chunk_by(|&a, &b| innermost(a) == innermost(b)) {
        let (each, loops) = (body(draft, members) / hot.len() as f64, &draft.positions[members[0]].loops);
        let is_threaded = loops[..(loops.len() - 1).max(1)].iter().any(|marks| marks.threads != Threads::One);
        total.serial += each;
        total.threaded += if is_threaded { each / GAIN_OF_THREADS } else { each };
    }
    total
}

/// For one iteration of the statements of an innermost loop.
fn body(draft: &Draft, members: &[usize]) -> f64 {
    let Position { loops, leaf, .. } = &draft.positions[members[0]];
    let (inner, lanes) =
        (loops.len() - 1, if loops.iter().any(|marks| marks.is_vector()) { LANES } else { 1.0 });
    let (mut accesses, mut busy) = (Vec::new(), 0.0);
    for statement in members.iter().map(|&at| &draft.placed[at].statement) {
        accesses.extend(statement.accesses().into_iter().enumerate().map(|(at, access)| (access, at == 0)));
        statement.visit(&mut |expr| {
            busy += match &expr.kind {
                ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, _, divisor)
                    if matches!(divisor.kind, ExprKind::Constant(_)) =>
                {
                    CONSTANT_DIVISION / lanes
                }
                ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, ..)
                | ExprKind::Call(MathFunction::Sqrt, ..) => DIVISION,
                ExprKind::Call(MathFunction::Fmin | MathFunction::Fmax, ..) => OPERATION / lanes,
                ExprKind::Call(function, allowed, _) if function.runs_in_vectors(allowed.approximate) => {
                    CALL / lanes
                }
                ExprKind::Call(..) => CALL,
                ExprKind::Binary(..) | ExprKind::Compare(..) | ExprKind::Select(..) => OPERATION / lanes,
                _ => 0.0,
            }
        });
    }
    accesses.sort();
    accesses.dedup();
    busy +=
        accesses.iter().map(|&(access, written)| access_cycles(draft, loops, access, written)).sum::<f64>();

    let side_by_side: f64 = loops[..inner].iter().map(|&marks| group(marks)).product();
    let tiles = (0..inner).filter(|&depth| loops[depth].is_tile() && leaf.dims[depth] == leaf.dims[inner]);
    busy += tiles
        .map(|depth| loops[depth].width())
        .min()
        .map_or(0.0, |size| LOOP_START / size as f64 / side_by_side);
    let chains = side_by_side * if loops[inner].is_vector() { group(loops[inner]) } else { 1.0 };
    busy.max(latency(draft, members) / chains)
}

/// How many iterations of a loop run together.
fn group(marks: Marks) -> f64 {
    match marks.grouping {
        Grouping::Jam(copies) => copies as f64,
        Grouping::Vector { vectors, .. } => LANES * vectors as f64,
        _ => 1.0,
    }
}

fn access_cycles(draft: &Draft, loops: &[Marks], access: &Access, written: bool) -> f64 {
    let (inner, lane) = (loops.len() - 1, loops.iter().position(|marks| marks.is_vector()));
    let sharing: f64 =
        (0..loops.len()).filter(|&depth| !moves(access, depth)).map(|depth| group(loops[depth])).product();
    let (plain, strided) = (ACCESS[usize::from(written)], STRIDED_LANE[usize::from(written)]);
    match draft.homes.get(&access.array) {
        Some(Home::Register { .. }) => 0.0,
        _ if !moves(access, inner) => 0.0,
        Some(Home::Buffer { .. }) => {
            plain / sharing / if lane.is_some_and(|lane| moves(access, lane)) { LANES } else { 1.0 }
        }
        None => {
            let along = |depth: usize| movement(draft.model, access, depth);
            let touching = match lane.map(along) {
                Some(Movement::Unit) => plain / LANES,
                Some(Movement::Strided) => strided,
                _ => plain,
            };
            let outer_subscripts = access.subscripts.split_last().map_or(&[][..], |(_, outer)| outer);
            let crosses_rows =
                outer_subscripts.iter().any(|index| index.mentions(crate::symbols::level(inner)));
            let run: f64 = (0..inner)
                .filter(|&depth| along(depth) == Movement::Unit)
                .map(|depth| group(loops[depth]))
                .product();
            (touching + if crosses_rows { NEW_CACHE_LINE / run } else { 0.0 }) / sharing
        }
    }
}

/// How long an iteration of the innermost loop waits for the one before.
fn latency(draft: &Draft, members: &[usize]) -> f64 {
    let inner = draft.positions[members[0]].loops.len() - 1;
    let find = |action| {
        members.iter().map(|&at| &draft.positions[at]).find(|position| position.leaf.action == action)
    };
    let carried = draft.model.dependences.iter().filter(|flow| flow.is_flow()).any(|flow| {
        find(flow.source.action).zip(find(flow.target.action)).is_some_and(|(from, to)| {
            let distance = flow.distance(&from.leaf.dims[inner], &to.leaf.dims[inner]);
            flow.source.action >= flow.target.action
                && reaches(flow, from, to, inner)
                && flow.allows([&(distance - 1)])
        })
    });
    match members.iter().any(|&at| draft.placed[at].target_stays_from(inner)) {
        _ if !carried => 0.0,
        true => SUM_LATENCY,
        false => RECURRENCE_LATENCY,
    }
}
