//! What moves between the caches.
//!
//! If all that one iteration of a loop touches fits in a cache, a run of that loop fetches each of its lines once.
//! So a body's traffic is that of its outermost such loop. A nest that fits as a whole finds its data there.

use nestwise_transforms::RECORD_BYTES_AHEAD;

use super::body::RecordWalk;
use super::count::{Run, product};
use super::loops::{PerLoop, extent};
use super::references::{Footprint, LINE_BYTES};
use super::{Counts, Sketch, Term, Workload};

/// The bytes that a loop can count on, the terms for a line and for a run of lines that does not fit, and whether
/// each core has its own.
const CACHES: [(f64, Term, Option<Term>, bool); 3] = [
    (28e3, Term::SecondLevelLines, Some(Term::NearRows), true),
    (480e3, Term::ThirdLevelLines, Some(Term::FarRows), true),
    (12e6, Term::MemoryLines, None, false),
];

/// The pages that each level of translation holds, and the term for one more. A run is taken to have a page of its own.
const TRANSLATIONS: [(f64, Term); 2] = [(64.0, Term::PageSwitches), (1500.0, Term::PageWalks)];
/// The prefetcher follows so many.
const STREAMS: f64 = 16.0;
/// Of the data of a nest in a program that is not known.
const EVICTED_BETWEEN_ENTRIES: f64 = 0.4;
/// A shorter row waits no longer for each of its lines.
const LINES_TO_CATCH_ON: f64 = 16.0;

/// Of a body, in one iteration of its outer loops.
#[derive(Clone, Copy, Default)]
struct Touched {
    all: Footprint,
    written_lines: f64,
    prefetched_lines: f64,
}

/// Of all the bodies in one iteration of a loop, in lines.
#[derive(Clone, Copy, Default)]
struct Shared {
    /// Each array counted once, and once for each body.
    distinct: f64,
    summed: f64,
}

/// `runs` and `counts` have an entry for each body.
pub fn count(sketch: &Sketch, runs: &[Run], workload: &Workload, counts: &mut [Counts]) {
    let mut by_array = vec![0.0; sketch.loop_count * sketch.array_count];
    let mut shared = vec![Shared::default(); sketch.loop_count];
    let touched: Vec<PerLoop<Touched>> =
        runs.iter().map(|run| touched(run, workload, &mut by_array, &mut shared)).collect();
    for (shared, arrays) in shared.iter_mut().zip(by_array.chunks(sketch.array_count.max(1))) {
        shared.distinct = arrays.iter().sum();
    }
    for ((run, touched), counts) in runs.iter().zip(touched).zip(counts) {
        count_misses(run, &touched, &shared, counts);
        count_translations(run, &touched, counts);
        count_rows_from_memory(run, &touched, workload, counts);
        count_records(run, &touched, counts);
        let excess = (run.body.streams / STREAMS - 1.0).clamp(0.0, 2.0);
        counts[Term::CrowdedStreams as usize] += excess * counts[Term::SecondLevelLines as usize];
        if let Some(fill) = run.body.fill {
            let lines = run.starts(fill.scope) * touched[fill.scope].all.lines;
            counts[Term::Packing as usize] += lines;
            counts[Term::Transposing as usize] += lines * fill.transposed.unwrap_or(0.0);
        }
        if let Some(depth) = run.threaded.filter(|_| run.workers > 1.0) {
            let in_own_cache = touched[depth].written_lines.min(CACHES[1].0 / LINE_BYTES);
            counts[Term::MovedLines as usize] += run.starts(depth) * in_own_cache;
        }
    }
}

/// For each number of outer loops.
fn touched(run: &Run, workload: &Workload, by_array: &mut [f64], shared: &mut [Shared]) -> PerLoop<Touched> {
    let (levels, array_count) = (&run.body.levels, by_array.len() / shared.len());
    let extents_in = |scope: usize| -> PerLoop<f64> {
        (0..levels.len()).map(|depth| extent(levels, &run.rounds, depth, scope)).collect()
    };
    let whole = extents_in(0);
    let in_scope = |scope: usize| {
        let (extents, number, mut touched) = (extents_in(scope), run.loop_number(scope), Touched::default());
        for of_array in run.body.references.chunk_by(|a, b| a.array == b.array) {
            let mut lines = 0.0;
            for reference in of_array {
                let most = reference.buffer.as_ref().map_or(0.0, |extents| product(extents, workload));
                let footprint = reference.footprint(&extents, &whole, most, workload.frame);
                lines += footprint.lines;
                touched.all.runs += footprint.runs;
                touched.written_lines += if reference.is_written { footprint.lines } else { 0.0 };
                touched.prefetched_lines += if reference.is_prefetched { footprint.lines } else { 0.0 };
            }
            let greatest = &mut by_array[number * array_count + of_array[0].array];
            *greatest = greatest.max(lines);
            touched.all.lines += lines;
        }
        shared[number].summed += touched.all.lines;
        touched
    };
    (0..=levels.len()).map(in_scope).collect()
}

fn count_misses(run: &Run, touched: &[Touched], shared: &[Shared], counts: &mut Counts) {
    let depth = run.body.levels.len();
    for (capacity, line_term, run_term, is_per_core) in CACHES {
        let fit = |scope: usize| {
            let is_divided = is_per_core && run.threaded.is_some_and(|threaded| scope <= threaded);
            let capacity = if is_divided { capacity * run.workers } else { capacity };
            let fullness = shared[run.loop_number(scope)].distinct * LINE_BYTES / capacity;
            if scope == depth { 1.0 } else { staying(fullness) }
        };
        let mut fitting = fit(0);
        for (outer, touched) in touched[..depth].iter().enumerate() {
            let gained = (fit(outer + 1) - fitting).max(0.0);
            fitting += gained;
            let Shared { distinct, summed } = shared[run.loop_number(outer + 1)];
            let fetches = gained * run.starts(outer) * distinct / summed.max(f64::MIN_POSITIVE);
            counts[line_term as usize] += fetches * touched.all.lines;
            if let Some(term) = run_term {
                counts[term as usize] += fetches * touched.all.runs;
            }
            if line_term == Term::ThirdLevelLines {
                counts[Term::WrittenLines as usize] += fetches * touched.written_lines;
            }
        }
    }
}

/// The wait at the start of each, until the processor's prefetcher has caught on.
fn count_rows_from_memory(run: &Run, touched: &[Touched], workload: &Workload, counts: &mut Counts) {
    let lines = counts[Term::MemoryLines as usize];
    let evicted = if workload.is_rough { EVICTED_BETWEEN_ENTRIES * touched[0].all.lines } else { 0.0 };
    let cold = lines * runs_per_line(touched);
    let interleaved = lines.max(evicted) * interleaved_per_line(run, touched);
    let prefetched = touched[0].prefetched_lines / touched[0].all.lines.max(f64::MIN_POSITIVE);
    counts[Term::PrefetchedRows as usize] += prefetched * (cold + interleaved);
    counts[Term::ColdRows as usize] += (1.0 - prefetched) * cold;
    counts[Term::InterleavedRows as usize] += (1.0 - prefetched) * interleaved;
}

/// Nothing hides the wait for long records that were not asked for, which the first of a run never are.
fn count_records(run: &Run, touched: &[Touched], counts: &mut Counts) {
    let Some(RecordWalk { depth, asks_ahead, has_long_records }) = run.body.record_walk else { return };
    let mut late_share = 1.0;
    if asks_ahead {
        let round = touched[depth + 1].all;
        counts[Term::Prefetches as usize] += run.starts(depth + 1) * round.lines;
        let lines_ahead = (round.lines / round.runs.max(1.0)).max(RECORD_BYTES_AHEAD as f64 / LINE_BYTES);
        late_share = (lines_ahead * runs_per_line(&touched[..=depth + 1])).min(1.0);
    }
    if has_long_records {
        counts[Term::LateRecords as usize] += late_share * counts[Term::MemoryLines as usize];
    }
}

/// Rows that follow each other in memory are one run only if they are taken one at a time.
fn interleaved_per_line(run: &Run, touched: &[Touched]) -> f64 {
    let ([.., row, _], [.., around, _]) = (touched, &run.body.levels[..]) else { return 0.0 };
    let rows = if around.width > 1.0 { around.width } else { 0.0 };
    (rows / row.all.lines.max(1.0)).min(1.0 / LINES_TO_CATCH_ON)
}

/// In the outermost loop whose runs the prefetcher can follow side by side. It starts afresh on each.
fn runs_per_line(touched: &[Touched]) -> f64 {
    let followed =
        touched.iter().rev().take_while(|scope| scope.all.runs <= 2.0 * STREAMS).last().or(touched.last());
    followed.map_or(0.0, |scope| (scope.all.runs / scope.all.lines.max(1.0)).min(1.0))
}

fn count_translations(run: &Run, touched: &[Touched], counts: &mut Counts) {
    for (capacity, term) in TRANSLATIONS {
        let mut fitting = 0.0;
        for (scope, inside) in touched.iter().enumerate() {
            let gained = (staying(inside.all.runs / capacity) - fitting).max(0.0);
            fitting += gained;
            if let Some(outer) = scope.checked_sub(1) {
                counts[term as usize] += gained * run.starts(outer) * touched[outer].all.runs;
            }
        }
    }
}

/// The share of the data that stays in a cache, which it fills so many times.
fn staying(fullness: f64) -> f64 {
    1.0 / (1.0 + fullness.powi(3))
}
