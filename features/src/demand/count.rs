//! From a sketch and sizes to the counts of terms.

use nestwise_ir::Affine;
use nestwise_transforms::{Block, TASK_GRAIN, TILE_SIZED_BYTES, TOUCHED_PER_SCRATCH, Threads};

use super::body::{Body, bit};
use super::instructions::Instructions;
use super::loops::{Level, PerLoop, Role, Rounds, extent, parameter, rounds};
use super::{Counts, Sketch, Term, Workload, traffic};

/// What each further thread adds to the speed of the first.
const THREAD_EFFICIENCY: f64 = 0.85;
/// The processor overlaps so many cycles of one chain with the next.
const OVERLAPPED_CYCLES: f64 = 40.0;
/// A load cannot take its value from a masked store, and waits this many times as long.
const MASKED_RELOAD: f64 = 4.0;
/// Of the work in whole groups.
const MOST_EDGES: f64 = 4.0;
const PAGE_BYTES: f64 = 4096.0;

/// A body at given sizes.
pub struct Run<'a> {
    pub body: &'a Body,
    pub rounds: PerLoop<Rounds>,
    /// The depth of its threaded loop, and how many threads that keeps busy.
    pub threaded: Option<usize>,
    pub workers: f64,
}

impl Sketch {
    /// One for each body, and one for the entry itself. `None` if the scratch memory is past its bound.
    pub fn count(&self, workload: &Workload) -> Option<Vec<Counts>> {
        // The parameters that a guard's scans define come after these, where a frame has addresses.
        let workload = &Workload { frame: workload.frame.get(..self.param_count)?, ..*workload };
        let bytes = |blocks: &[Block]| -> f64 {
            blocks
                .iter()
                .map(|block| f64::from(block.element_bytes) * product(&block.extents, workload))
                .sum()
        };
        let scratch = bytes(&self.scratch);
        let bound = |touched| (bytes(touched) / TOUCHED_PER_SCRATCH as f64).max(TILE_SIZED_BYTES as f64);
        if self.touched.as_deref().is_some_and(|touched| scratch > bound(touched)) {
            return None;
        }
        let mut entry = [0.0; Term::COUNT];
        entry[Term::Scratch as usize] = scratch / PAGE_BYTES;
        for (term, extents) in &self.preparations {
            let needs_sort = *term == Term::OrderedRows && workload.data.has_scattered_rows;
            entry[if needs_sort { Term::InspectedRows } else { *term } as usize] +=
                product(extents, workload);
        }

        let mut runs: Vec<Run> = self.bodies.iter().map(|body| Run::new(body, workload)).collect();
        self.share_threads(&mut runs, workload, &mut entry);
        let mut counts: Vec<Counts> = runs.iter().map(Run::instructions).collect();
        traffic::count(self, &runs, workload, &mut counts);
        runs.iter().zip(&mut counts).for_each(|(run, counts)| run.discount(counts, workload));
        counts.push(entry);
        Some(counts)
    }

    /// The largest body of a threaded loop decides its tasks.
    fn share_threads(&self, runs: &mut [Run], workload: &Workload, entry: &mut Counts) {
        let mut largest: Vec<Option<(f64, usize)>> = vec![None; self.loop_count];
        for (at, run) in runs.iter().enumerate() {
            let Some(depth) = run.threaded else { continue };
            let (work, slot) = (run.task_work(depth), &mut largest[run.loop_number(depth + 1)]);
            if slot.is_none_or(|(most, _)| work > most) {
                *slot = Some((work, at));
            }
        }
        for (number, leader) in largest.into_iter().enumerate() {
            let Some((_, at)) = leader else { continue };
            let workers = runs[at].launch(workload, entry);
            let is_inside =
                |run: &&mut Run| run.threaded.is_some_and(|depth| run.loop_number(depth + 1) == number);
            runs.iter_mut().filter(is_inside).for_each(|run| run.workers = workers);
        }
    }
}

/// An extent that depends on data counts as one row.
pub fn product(extents: &[Affine], workload: &Workload) -> f64 {
    let value = |extent: &Affine| extent.evaluate(&|atom| parameter(workload.frame, atom));
    extents
        .iter()
        .map(|extent| value(extent).map_or(workload.data.row_length, |count| count.max(1) as f64))
        .product()
}

impl<'a> Run<'a> {
    fn new(body: &'a Body, workload: &Workload) -> Run<'a> {
        let threaded = body.levels.iter().position(|level| level.threads != Threads::One);
        Run { body, rounds: rounds(&body.levels, &body.domain, workload), threaded, workers: 1.0 }
    }

    /// Of the innermost of the outer `scope` loops.
    pub fn loop_number(&self, scope: usize) -> usize {
        scope.checked_sub(1).map_or(0, |depth| self.body.levels[depth].number)
    }

    /// How often the loop at this depth starts.
    pub fn starts(&self, depth: usize) -> f64 {
        self.rounds[..depth].iter().map(|rounds| rounds.groups).product()
    }

    /// Those that do not just go on from the tile before.
    fn fresh_starts(&self, depth: usize) -> f64 {
        let is_own_tile =
            |&outer: &usize| matches!(self.body.levels[outer].role, Role::Tiles { of, .. } if of == depth);
        self.starts(depth.checked_sub(1).filter(is_own_tile).unwrap_or(depth))
    }

    fn task_work(&self, depth: usize) -> f64 {
        self.body.task_weight * self.rounds[depth..].iter().map(|rounds| rounds.trips).product::<f64>()
    }

    /// Counts what its threaded loop costs, and gives the number of threads that it keeps busy.
    fn launch(&self, workload: &Workload, entry: &mut Counts) -> f64 {
        let Some(depth) = self.threaded else { return 1.0 };
        let (levels, launches) = (&self.body.levels, self.starts(depth));
        entry[Term::TaskLoops as usize] += launches;
        if self.body.is_host {
            entry[Term::Launches as usize] +=
                if self.body.has_barrier && workload.threads > 1 { launches } else { 0.0 };
            let parts = self.rounds[depth].groups.max(1.0);
            return parts / (parts / workload.threads as f64).ceil();
        }
        let threads = (self.task_work(depth) / TASK_GRAIN as f64).floor().min(workload.threads as f64);
        if threads < 2.0 {
            return 1.0;
        }
        let (rows, columns) = (
            self.rounds[depth].groups.max(1.0),
            self.rounds.get(depth + 1).map_or(1.0, |inner| inner.groups.max(1.0)),
        );
        let is_paired = levels.get(depth + 1).is_some_and(|inner| inner.threads == Threads::Parallel);
        let workers = if levels[depth].threads == Threads::Pipeline {
            let threads = threads.min(rows).min(columns);
            entry[Term::Waits as usize] += launches * rows * columns / threads;
            rows * columns / ((rows / threads).ceil() * columns + threads - 1.0)
        } else {
            let parts = if is_paired { rows * columns } else { rows };
            parts / (parts / threads).ceil()
        };
        entry[Term::Launches as usize] += if rows > 1.0 || is_paired { launches } else { 0.0 };
        workers.max(1.0)
    }

    fn instructions(&self) -> Counts {
        let (levels, mut counts) = (&self.body.levels, [0.0; Term::COUNT]);
        let lane = levels.iter().position(|level| level.is_vector());
        let masked_share = lane.map_or(0.0, |lane| self.rounds[lane].masked / self.rounds[lane].copies);
        let is_masked = |loops| lane.is_some_and(|lane| loops & bit(lane) != 0);
        for &Instructions { term, loops, depth, count } in &self.body.instructions {
            let times = |(at, rounds): (usize, &Rounds)| match term {
                _ if loops & bit(at) == 0 => rounds.groups,
                _ if Some(at) != lane => rounds.copies,
                Term::Calls | Term::IndirectAccesses => rounds.trips / levels[at].lanes,
                Term::LaneLoads
                | Term::LaneStores
                | Term::RecordLoads
                | Term::RecordStores
                | Term::Gathers
                | Term::Divisions => rounds.copies - rounds.scalars * (1.0 - 1.0 / levels[at].lanes),
                Term::VectorWidth | Term::UnalignedLoads | Term::UnalignedStores | Term::Shuffles => {
                    rounds.copies - rounds.scalars
                }
                _ => rounds.copies,
            };
            let total = count * self.rounds[..depth].iter().enumerate().map(times).product::<f64>();
            counts[term as usize] += match term {
                Term::Chains => (total - OVERLAPPED_CYCLES * self.fresh_starts(depth - 1)).max(0.0),
                Term::Folds => total * (self.rounds[depth].copies - self.rounds[depth].scalars).min(1.0),
                Term::MaskedUpdates if is_masked(loops) => total * masked_share.powi(2),
                Term::MaskedUpdates => 0.0,
                Term::Reloads if masked_share > 0.0 => MASKED_RELOAD * total,
                _ => total,
            };
            match term {
                _ if !is_masked(loops) => {}
                Term::Loads | Term::Stores => counts[Term::MaskedAccesses as usize] += masked_share * total,
                Term::Shuffles => counts[Term::LaneLoads as usize] += masked_share * total,
                _ => {}
            }
        }
        if self.body.fill.is_none() {
            self.count_loops(&mut counts);
        }
        counts
    }

    fn count_loops(&self, counts: &mut Counts) {
        let levels = &self.body.levels;
        for (depth, level) in levels.iter().enumerate().filter(|(_, level)| level.role != Role::Once) {
            let is_in_vector = levels[..depth].iter().any(Level::is_vector);
            if is_in_vector && level.unrolled > 1.0 && level.unrolled == self.rounds[depth].trips {
                continue;
            }
            let start = match level.width > 1.0 {
                _ if self.body.is_host => Term::HostLoopStarts,
                true => Term::GroupedLoopStarts,
                false => Term::LoopStarts,
            };
            counts[start as usize] += self.starts(depth);
            counts[Term::Iterations as usize] += self.starts(depth + 1) / level.unrolled;
        }
        if !self.body.is_host {
            let instructions =
                [Term::Operations, Term::Loads, Term::Stores].map(|term| counts[term as usize]);
            let instructions: f64 = instructions.iter().sum();
            let is_skewed = levels.iter().any(|level| !level.skews.is_empty());
            let edges = if is_skewed { Term::SkewedEdges } else { Term::Edges };
            counts[edges as usize] += instructions * self.edge_share();
            counts[Term::SkewedBodies as usize] += if is_skewed { instructions } else { 0.0 };
            counts[Term::UnevenBodies as usize] += instructions * self.uneven_share();
        }
    }

    /// The tiles on a diagonal hold other statements too, and so have no steady version.
    fn uneven_share(&self) -> f64 {
        let levels = &self.body.levels;
        let share = |(depth, level): (usize, &Level)| match level.role {
            Role::Tiles { of, size } if levels[of].is_ragged => size / self.rounds[depth].covers,
            _ if level.is_ragged => level.width / extent(levels, &self.rounds, depth, 0),
            _ => 0.0,
        };
        if self.body.has_company { levels.iter().enumerate().map(share).sum::<f64>().min(2.0) } else { 0.0 }
    }

    /// The groups of a ragged loop cross the ends of the loops that follow it, and there test each iteration.
    fn edge_share(&self) -> f64 {
        let levels = &self.body.levels;
        let ragged = || {
            levels
                .iter()
                .enumerate()
                .filter(|(_, level)| level.is_ragged && matches!(level.role, Role::Points(_)))
        };
        let share = |(depth, level): (usize, &Level)| {
            let followers = ragged().filter(|(other, _)| *other != depth);
            let shortest = followers
                .map(|(other, _)| extent(levels, &self.rounds, other, 0))
                .fold(f64::INFINITY, f64::min);
            2.0 * (level.width - 1.0) / shortest
        };
        ragged().map(share).sum::<f64>().min(MOST_EDGES)
    }

    /// For what other threads do, and what a condition skips.
    fn discount(&self, counts: &mut Counts, workload: &Workload) {
        let share = if self.body.skipped_from.is_some() { workload.data.density } else { 1.0 };
        let speed = 1.0 + THREAD_EFFICIENCY * (self.workers - 1.0);
        for &term in Term::ALL {
            // Cores share the way to memory.
            counts[term as usize] *= share / if term == Term::MemoryLines { speed.sqrt() } else { speed };
        }
    }
}
