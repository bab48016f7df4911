//! A rough count of the cycles that the hottest statements take, to notice a recipe that is slow on a nest.
//!
//! It sees lanes, strides, chains of latency, threads and loops of a small fixed size. It knows no other sizes
//! and no caches, so it cannot tell a good tiling from none, and ranks nothing: that is the knowledge base's work.

use std::collections::BTreeSet;

use nestwise_ir::{Access, BinaryOp, ExprKind, MathFunction};

use nestwise_transforms::symbols::level;
use nestwise_transforms::{FEW_TRIPS, Grouping, Home, Marks, Movement, Placed, Plan, Threads, moves};

const LANES: f64 = 8.0;
const OPERATION: f64 = 0.5;
const DIVISION: f64 = 2.0;
const CONSTANT_DIVISION: f64 = 4.0;
const CALL: f64 = 20.0;
/// For a load, and for a store.
const ACCESS: [f64; 2] = [0.5, 1.0];
const STRIDED_LANE: [f64; 2] = [2.0, 3.0];
const NEW_CACHE_LINE: f64 = 3.0;
/// For an element of scratch memory that is as large as the whole nest, and so in no cache.
const FRESH_MEMORY: f64 = 8.0;
const LOOP_START: f64 = 12.0;
/// The prefetcher has to find each new row.
const STREAM_START: f64 = 24.0;
const SUM_LATENCY: f64 = 4.0;
const RECURRENCE_LATENCY: f64 = 10.0;
/// To combine the lanes of a sum.
const FOLD: f64 = 24.0;
/// A load cannot take its value from such a store, and waits for the cache.
const MASKED_STORE_LATENCY: f64 = 30.0;
const GAIN_OF_THREADS: f64 = 1.8;
/// To count the tasks of a threaded loop, and find that one will do.
const LAUNCH: f64 = 60.0;
/// Statement instances that are sure to run as one task.
const ONE_TASK: f64 = 1000.0;

/// For one instance of one of the hottest statements.
#[derive(Clone, Copy)]
pub struct Cycles {
    serial: f64,
    threaded: f64,
    /// On one thread, if the vector loops ran one iteration at a time.
    scalar: f64,
}

impl Cycles {
    pub fn with(self, threads: bool) -> f64 {
        if threads { self.threaded } else { self.serial }
    }

    pub fn wastes_lanes(self) -> bool {
        self.serial > self.scalar
    }

    pub fn wastes_threads(self) -> bool {
        self.threaded > self.serial
    }
}

pub fn cycles(plan: &Plan) -> Cycles {
    let is_hot = |&at: &usize| plan.statements[at].is_deepest && !plan.statements[at].loops.is_empty();
    let hot: Vec<usize> = (0..plan.statements.len()).filter(is_hot).collect();
    let innermost = |at: usize| plan.statements[at].path.split_last().map(|(_, loops)| loops);
    // Beside a long loop, what a short one wastes does not count.
    let mut in_lanes =
        hot.iter().filter(|&&at| plan.statements[at].loops.iter().any(|marks| marks.is_vector()));
    let all_short =
        in_lanes.all(|&at| short_lanes(&plan.statements[at].placed, &plan.statements[at].loops).is_some());
    let launches =
        hot.iter().map(|&at| instances_per_launch(&plan.statements[at].placed, &plan.statements[at].loops));
    let most_launched = launches.flatten().reduce(f64::max).filter(|&most| most <= ONE_TASK);
    let mut total = Cycles { serial: 0.0, threaded: 0.0, scalar: 0.0 };
    for members in hot.chunk_by(|&a, &b| innermost(a) == innermost(b)) {
        let loops = &plan.statements[members[0]].loops;
        let scalar = |&marks: &Marks| {
            if marks.is_vector() { Marks { grouping: Grouping::Single, ..marks } } else { marks }
        };
        total.scalar += body(plan, members, &loops.iter().map(scalar).collect::<Vec<_>>()) / hot.len() as f64;
        let each = body(plan, members, loops);
        let each = if all_short { with_short_lanes(plan, members, each) } else { each } / hot.len() as f64;
        let is_threaded = loops[..(loops.len() - 1).max(1)].iter().any(|marks| marks.threads != Threads::One);
        total.serial += each;
        total.threaded += if is_threaded { each / GAIN_OF_THREADS } else { each };
    }
    Cycles { threaded: most_launched.map_or(total.threaded, |few| total.serial + LAUNCH / few), ..total }
}

/// At most, if a loop is threaded. It is infinite unless constants bound that loop and those inside.
fn instances_per_launch(placed: &Placed, loops: &[Marks]) -> Option<f64> {
    let threaded = loops.iter().position(|marks| marks.threads != Threads::One)?;
    let trips = |depth| placed.most_trips(depth).map_or(f64::INFINITY, |trips| trips.max(1) as f64);
    Some((threaded..loops.len()).map(trips).product())
}

/// The depth and the iterations of the vector loop, if it has a small fixed size.
fn short_lanes(placed: &Placed, loops: &[Marks]) -> Option<(usize, f64)> {
    let lane = loops.iter().position(|marks| marks.is_vector())?;
    let trips = placed.most_trips(lane).filter(|trips| (1..=FEW_TRIPS).contains(trips))?;
    Some((lane, trips as f64))
}

/// For one iteration of the statements of an innermost loop.
fn body(plan: &Plan, members: &[usize], loops: &[Marks]) -> f64 {
    let first = &plan.statements[members[0]];
    let (inner, lanes) =
        (loops.len() - 1, if loops.iter().any(|marks| marks.is_vector()) { LANES } else { 1.0 });
    let (mut accesses, mut busy) = (Vec::new(), 0.0);
    for statement in members.iter().map(|&at| &plan.statements[at].placed.statement) {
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
        accesses.iter().map(|&(access, written)| access_cycles(plan, loops, access, written)).sum::<f64>();

    let side_by_side: f64 = loops[..inner].iter().map(|&marks| group(marks)).product();
    let tiles = (0..inner).filter(|&depth| loops[depth].is_tile() && first.dims[depth] == first.dims[inner]);
    if let Some(tile) = tiles.min_by_key(|&depth| loops[depth].width()) {
        let restarts = if cuts_streams(plan, loops, tile, &accesses) { STREAM_START } else { 0.0 };
        busy += (LOOP_START / side_by_side + restarts) / loops[tile].width() as f64;
    }
    let chains = side_by_side * if loops[inner].is_vector() { group(loops[inner]) } else { 1.0 };
    busy.max(latency(plan, members) / chains)
}

/// A vector loop of a small fixed size pays for the lanes that it leaves empty, and spreads what it does once over
/// few iterations.
fn with_short_lanes(plan: &Plan, members: &[usize], busy: f64) -> f64 {
    let (placed, loops) = (&plan.statements[members[0]].placed, &plan.statements[members[0]].loops);
    let Some((lane, trips)) = short_lanes(placed, loops) else { return busy };
    let rereads = |outer: usize| plan.carries(members, outer) && moves(&placed.statement.target, outer);
    let once = match loops[lane].grouping {
        Grouping::Vector { reduces: true, .. } => FOLD,
        _ if trips % LANES > 0.0 && lane.checked_sub(1).is_some_and(rereads) => MASKED_STORE_LATENCY,
        _ => 0.0,
    };
    (busy * trips.max(LANES) + once) / trips
}

/// Whether a tile only cuts short the rows of an array that it writes once, and would have streamed through.
fn cuts_streams(plan: &Plan, loops: &[Marks], tile: usize, accesses: &[(&Access, bool)]) -> bool {
    let points: Vec<usize> = (tile..loops.len()).filter(|&depth| !loops[depth].is_tile()).collect();
    let mut in_place = accesses.iter().filter(|(access, _)| !plan.homes.contains_key(&access.array));
    let is_swept = |&(access, written): &(&Access, bool)| {
        let moving =
            access.subscripts.iter().filter(|index| points.iter().any(|&at| index.mentions(level(at))));
        written && moving.count() == points.len()
    };
    points.len() > 1
        && in_place.clone().any(is_swept)
        && in_place.all(|(access, _)| plan.movement(access, loops.len() - 1) != Movement::Strided)
}

/// How many iterations of a loop run together.
fn group(marks: Marks) -> f64 {
    match marks.grouping {
        Grouping::Jam(copies) => copies as f64,
        Grouping::Vector { vectors, .. } => LANES * vectors as f64,
        _ => 1.0,
    }
}

fn access_cycles(plan: &Plan, loops: &[Marks], access: &Access, written: bool) -> f64 {
    let (inner, lane) = (loops.len() - 1, loops.iter().position(|marks| marks.is_vector()));
    let sharing: f64 =
        (0..loops.len()).filter(|&depth| !moves(access, depth)).map(|depth| group(loops[depth])).product();
    let (plain, strided) = (ACCESS[usize::from(written)], STRIDED_LANE[usize::from(written)]);
    match plan.homes.get(&access.array) {
        Some(Home::Register { .. }) => 0.0,
        _ if !moves(access, inner) => 0.0,
        Some(Home::Buffer { extents, .. })
            if extents.iter().filter(|extent| extent.as_constant().is_none()).count() > 1
                && (0..loops.len()).all(|depth| loops[depth].is_tile() || moves(access, depth)) =>
        {
            FRESH_MEMORY
        }
        Some(Home::Buffer { .. }) => {
            plain / sharing / if lane.is_some_and(|lane| moves(access, lane)) { LANES } else { 1.0 }
        }
        None => {
            let along = |depth: usize| plan.movement(access, depth);
            let apart = lane.and_then(|lane| plan.shuffled(access, lane));
            let touching = match lane.map(along) {
                Some(Movement::Unit) => plain / LANES,
                _ if let Some(apart) = apart.filter(|&apart| !written || is_filled(plan, access, apart)) => {
                    plain * (apart + 1) as f64 / LANES
                }
                Some(Movement::Strided) => strided,
                _ => plain,
            };
            let outer_subscripts = access.subscripts.split_last().map_or(&[][..], |(_, outer)| outer);
            let crosses_rows = plan.shuffled(access, inner).is_none()
                && outer_subscripts.iter().any(|index| index.mentions(level(inner)));
            let run: f64 = (0..inner)
                .filter(|&depth| along(depth) == Movement::Unit)
                .map(|depth| group(loops[depth]))
                .product();
            (touching + if crosses_rows { NEW_CACHE_LINE / run } else { 0.0 }) / sharing
        }
    }
}

/// Whether enough other stores go to the same array or record to fill the gaps between the lanes.
fn is_filled(plan: &Plan, target: &Access, apart: usize) -> bool {
    let record = |access: &Access| plan.nest.arrays[access.array].record.map(|record| record.id);
    let is_beside = |other: &&Access| {
        other.array == target.array || record(other).is_some() && record(other) == record(target)
    };
    let targets: BTreeSet<&Access> =
        plan.statements.iter().map(|other| &other.placed.statement.target).filter(is_beside).collect();
    targets.len() >= apart
}

/// How long an iteration of the innermost loop waits for the one before.
fn latency(plan: &Plan, members: &[usize]) -> f64 {
    let inner = plan.statements[members[0]].loops.len() - 1;
    match members.iter().any(|&at| plan.statements[at].placed.target_stays_from(inner)) {
        _ if !plan.carries(members, inner) => 0.0,
        true => SUM_LATENCY,
        false => RECURRENCE_LATENCY,
    }
}
