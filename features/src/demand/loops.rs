//! How often the loops around a body go round.

use cranelift_entity::EntityRef;
use nestwise_ir::{Affine, Atom, Cond, Counter};
use nestwise_transforms::{Threads, linear};
use smallvec::{SmallVec, smallvec};

use super::Workload;

/// Where in a loop's range its body is sampled: the two Gauss points, exact for cubic work.
const SAMPLES: [f64; 2] = [0.2113, 0.7887];
/// Rough sizes below this are taken as they are.
const EXACT_BELOW: f64 = 16.0;

pub type PerLoop<T> = SmallVec<[T; 12]>;

/// The iterations of a statement, in the loops of the source.
#[derive(Clone, PartialEq)]
pub struct Domain(Vec<Range>);

#[derive(Clone, PartialEq)]
struct Range {
    counter: Counter,
    firsts: Vec<Affine>,
    lasts: Vec<Affine>,
    /// It is read from an array, or too intricate to follow.
    is_indirect: bool,
}

/// One of the loops that run a body.
#[derive(Clone)]
pub struct Level {
    pub number: usize,
    pub role: Role,
    /// Iterations in a steady group, and in one of its vectors.
    pub width: f64,
    pub lanes: f64,
    /// What is left after the steady groups runs in vectors under a mask, and not one by one.
    pub masks: bool,
    /// It first runs on halves of lanes, of which a vector has so many.
    pub halves: Option<f64>,
    /// Its iterations in a round, where they run one after the other.
    pub unrolled: f64,
    /// Its bounds follow other loops.
    pub is_ragged: bool,
    /// The other loops of the domain that it is skewed by, with their factors.
    pub skews: Vec<(usize, f64)>,
    pub threads: Threads,
    pub asks_for_records: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It runs the loop of the domain with this index.
    Points(usize),
    /// It cuts the loop at this depth into tiles.
    Tiles {
        of: usize,
        size: f64,
    },
    Once,
}

/// One run of a loop, on average.
#[derive(Clone, Copy)]
pub struct Rounds {
    pub trips: f64,
    /// How many values its point loop takes meanwhile.
    pub covers: f64,
    pub groups: f64,
    /// Of an instruction that depends on the loop, and how many of those are under a mask.
    pub copies: f64,
    pub masked: f64,
    /// Of those copies, the ones that a vector loop runs as scalars.
    pub scalars: f64,
}

impl Domain {
    pub fn new(counters: &[Counter], domain: &Cond) -> Domain {
        let constraints = linear::conjuncts(domain).0;
        let range = |(at, &counter): (usize, &Counter)| {
            let is_own = |bound: &&Affine| {
                linear::is_linear_in(bound, counter)
                    && !counters[at + 1..].iter().any(|&inner| bound.mentions(inner))
            };
            let ends = |sign: i64| -> Vec<Affine> {
                let facing = constraints.iter().filter(|bound| bound.coefficient(counter) * sign > 0);
                facing.filter(is_own).map(|bound| linear::bound(bound, counter)).collect()
            };
            let (firsts, lasts) = (ends(1), ends(-1));
            let is_indirect =
                [&firsts, &lasts].iter().any(|ends| ends.is_empty() || ends.iter().any(Affine::is_indirect));
            Range { counter, firsts, lasts, is_indirect }
        };
        Domain(counters.iter().enumerate().map(range).collect())
    }

    pub fn is_indirect(&self) -> bool {
        self.0.iter().any(|range| range.is_indirect)
    }

    /// Whether the loop with this index follows another, or another follows it.
    pub fn is_ragged(&self, at: usize) -> bool {
        let follows = |outer: &Range| self.0[at].follows(outer.counter);
        self.0[at].is_indirect || self.steers(at) || self.0[..at].iter().any(follows)
    }

    fn steers(&self, at: usize) -> bool {
        self.0[at + 1..].iter().any(|inner| inner.follows(self.0[at].counter))
    }

    /// Of each loop. Their product is the number of points.
    fn mean_trips(&self, workload: &Workload) -> PerLoop<f64> {
        let mut totals: PerLoop<f64> = smallvec![0.0; self.0.len()];
        self.sample(workload, &mut PerLoop::new(), 1.0, &mut totals);
        let outer = |at: usize| at.checked_sub(1).map_or(1.0, |outer| totals[outer].max(1.0));
        (0..totals.len()).map(|at| (totals[at] / outer(at)).max(1.0)).collect()
    }

    fn sample(&self, workload: &Workload, values: &mut PerLoop<i64>, runs: f64, totals: &mut [f64]) {
        let at = values.len();
        let Some(range) = self.0.get(at) else { return };
        let leaf = |atom: &Atom| match atom {
            Atom::Counter(counter) => {
                self.0.iter().zip(&*values).find(|it| it.0.counter == *counter).map(|it| *it.1)
            }
            other => parameter(workload.frame, other),
        };
        let first = range.firsts.iter().filter_map(|end| end.evaluate(&leaf)).max();
        let last = range.lasts.iter().filter_map(|end| end.evaluate(&leaf)).min();
        let (first, trips) = match first.zip(last).filter(|_| !range.is_indirect) {
            Some((first, last)) => (first, (last as f64 - first as f64 + 1.0).max(0.0)),
            None => (0, workload.data.row_length),
        };
        totals[at] += runs * trips;
        let shares = if self.steers(at) { &SAMPLES[..] } else { &[0.5] };
        for share in shares {
            values.push(first.saturating_add((trips * share) as i64));
            self.sample(workload, values, runs * trips / shares.len() as f64, totals);
            values.pop();
        }
    }
}

impl Range {
    fn follows(&self, outer: Counter) -> bool {
        !self.is_indirect && self.firsts.iter().chain(&self.lasts).any(|end| end.mentions(outer))
    }
}

pub fn parameter(frame: &[u64], atom: &Atom) -> Option<i64> {
    let Atom::Param(param) = atom else { return None };
    frame.get(param.index()).map(|&word| word as i64)
}

impl Level {
    pub fn plain(number: usize, role: Role, is_ragged: bool) -> Level {
        let threads = Threads::One;
        Level {
            asks_for_records: false,
            number,
            role,
            width: 1.0,
            lanes: 1.0,
            masks: false,
            halves: None,
            unrolled: 1.0,
            is_ragged,
            skews: Vec::new(),
            threads,
        }
    }

    fn tiles(&self, depth: usize) -> bool {
        matches!(self.role, Role::Tiles { of, .. } if of == depth)
    }

    pub fn is_vector(&self) -> bool {
        self.lanes > 1.0
    }

    /// The groups, the copies and the copies after the steady groups, of a run of this length.
    fn split(&self, trips: f64, is_exact: bool) -> [f64; 3] {
        if let Some(halves) = self.halves.filter(|&halves| trips >= halves) {
            let rest = if is_exact { trips % halves } else { (halves - 1.0) / 2.0 };
            let (narrow, [groups, copies, tails]) = ((trips - rest) / halves, self.split(rest, true));
            return [narrow + groups, narrow + copies, tails];
        }
        let steady = match is_exact || trips < self.width {
            true => (trips / self.width + 1e-9).floor(),
            false => (trips - (self.width - 1.0) / 2.0) / self.width,
        };
        let rest = (trips - steady * self.width).max(0.0);
        let tails = match (self.masks, is_exact) {
            (false, _) => rest,
            (true, true) => (rest / self.lanes - 1e-9).ceil(),
            (true, false) => ((rest + (self.lanes - 1.0) / 2.0) / self.lanes).max(1.0 - steady),
        };
        [steady + tails, steady * self.width / self.lanes + tails, tails]
    }
}

pub fn rounds(levels: &[Level], domain: &Domain, workload: &Workload) -> PerLoop<Rounds> {
    let source_trips = domain.mean_trips(workload);
    let whole = |level: &Level| if let Role::Points(at) = level.role { source_trips[at] } else { 1.0 };
    // What each point loop has left to run, and its innermost tile: the size, and the length that is cut up.
    let mut left: PerLoop<(f64, Option<(f64, f64)>)> =
        levels.iter().map(|level| (whole(level), None)).collect();
    let of_level = |(depth, level): (usize, &Level)| {
        // A skewed loop also runs through the ranges of those that it is skewed by, where they are inside it.
        let point_loop =
            |source: usize| (depth + 1..levels.len()).find(|&at| levels[at].role == Role::Points(source));
        let mut inside =
            level.skews.iter().filter_map(|&(source, factor)| Some((point_loop(source)?, factor)));
        let slant: f64 = inside.clone().map(|(at, factor)| factor * (left[at].0 - 1.0).max(0.0)).sum();
        if let Role::Tiles { of, size } = level.role {
            let covers = left[of].0;
            let trips = ((covers + slant) / size).ceil();
            left[of] = (covers / trips, (slant == 0.0).then_some((size, covers)));
            return Rounds { trips, covers, groups: trips, copies: trips, masked: 0.0, scalars: 0.0 };
        }
        if let Some((at, _)) =
            inside.next_back().filter(|_| slant > 0.0 && !levels.iter().any(|outer| outer.tiles(depth)))
        {
            left[at] = (left[at].0 * left[depth].0 / (left[depth].0 + slant), None);
            left[depth].0 += slant;
        }
        let (trips, tile) = left[depth];
        let is_exact = |trips: f64| !level.is_ragged && (!workload.is_rough || trips < EXACT_BELOW);
        let [groups, copies, tails] = match tile.filter(|(size, length)| length > size) {
            None => level.split(trips, is_exact(trips)),
            Some((size, length)) => {
                let tiles = (length / size).ceil();
                let (full, last) =
                    (level.split(size, true), level.split(length - (tiles - 1.0) * size, is_exact(length)));
                std::array::from_fn(|at| ((tiles - 1.0) * full[at] + last[at]) / tiles)
            }
        };
        let (masked, scalars) = if level.masks { (tails, 0.0) } else { (0.0, tails) };
        Rounds { trips, covers: trips, groups, copies, masked, scalars }
    };
    levels.iter().enumerate().map(of_level).collect()
}

/// How many values the counter at `depth` takes in one iteration of the outer `scope` loops.
pub fn extent(levels: &[Level], rounds: &[Rounds], depth: usize, scope: usize) -> f64 {
    if depth < scope {
        return levels[depth].width.min(rounds[depth].trips).max(1.0);
    }
    rounds[(scope..depth).find(|&at| levels[at].tiles(depth)).unwrap_or(depth)].covers.max(1.0)
}
