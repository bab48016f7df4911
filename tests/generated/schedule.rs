//! A check of the legality checker that uses no isl and no dependence analysis.
//!
//! It enumerates a plan's statement instances and runs them on real memory, taking every liberty that the
//! marks allow: lockstep groups start anywhere and have any width, and a vector reads all its lanes before it
//! writes one. The trace of accesses must then show
//! - the original's stores to each element, in the same order: so every instance ran once, and every read came
//!   between the same two writes. Of a privatized variable some are left; a split reduction has them in any order;
//! - no conflict between iterations that threads may run at once;
//! - no store outside a buffer.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, HashMap};
use std::ops::{Range, RangeInclusive};

use anyhow::{Result, ensure};
use nestwise_ir::{Affine, Counter, Event, Interpreter, Nest, Place, Type, memory};
use nestwise_transforms::symbols::{level, offset};
use nestwise_transforms::{Grouping, Home, Item, Marks, Placed, Plan, StepKind, Threads, linear};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The values of the loops around one instance, and its offsets in their lockstep groups.
type Point = Vec<(Counter, i64)>;

enum Piece {
    /// With, for each statement inside, the constraints on this loop and the outer ones.
    Loop(Marks, Vec<Vec<Affine>>, Vec<Piece>),
    Statement {
        placed: Placed,
        reduces: bool,
    },
}

struct Machine<'a> {
    plan: &'a Plan,
    interpreter: Interpreter<'a>,
    rng: ChaCha8Rng,
    /// What split reductions store to, and whether threads split them.
    sums: HashMap<Place, bool>,
}

/// `false` if the plan has bounds in memory, which cannot be enumerated blindly; it has then done nothing.
///
/// # Safety
/// The original must be able to run on `frame`, and the plan's guard must pass.
pub unsafe fn run(nest: &Nest, plan: &Plan, frame: &[u64]) -> Result<bool> {
    let statements = plan.body.iter().flat_map(Item::statements);
    if statements.flat_map(|placed| &placed.constraints).any(Affine::is_indirect) {
        return Ok(false);
    }
    // SAFETY: the caller's promise.
    let original = unsafe { rehearse(nest, frame) };
    // SAFETY: a legal plan touches only what the original does. Any other crashes this stage, as it should.
    let mut interpreter = unsafe { Interpreter::new(&plan.nest, frame) };
    interpreter.trace = Some(Vec::new().into());
    let mut machine = Machine {
        plan,
        interpreter,
        rng: ChaCha8Rng::seed_from_u64(original.len() as u64),
        sums: HashMap::new(),
    };
    machine.run(&pieces(plan, &plan.body, 0), &[Point::new()], None)?;
    let trace = machine.interpreter.trace.take().unwrap().into_inner();
    // `store` keeps a scalar in the element that it ends in, which adds stores.
    if plan.recipe().steps().iter().all(|step| step.kind() != StepKind::Store) {
        let (expected, found) = (histories(&original), histories(&trace));
        let is_sum = |at: u64| {
            machine.sums.keys().any(|place| matches!(place, Place::Memory(_, address) if *address == at))
        };
        let agrees = |at: &u64| {
            let [all, made] = [&expected, &found].map(|stores| stores.get(at).map_or(&[][..], Vec::as_slice));
            let mut rest = all.iter();
            made.iter().all(|value| rest.any(|other| other == value))
                || (made.len() <= all.len() && is_sum(*at))
        };
        let differs = found.keys().find(|at| !agrees(at));
        if let Some(at) = differs {
            let [expected, found] = [&expected, &found].map(|all| all.get(at).map_or(0, Vec::len));
            anyhow::bail!("other stores: an element gets {found} where the original makes {expected}");
        }
    }
    Ok(true)
}

/// The original's accesses. Memory is left as it was.
///
/// # Safety
/// The original must be able to run on `frame`.
unsafe fn rehearse(nest: &Nest, frame: &[u64]) -> Vec<Event> {
    // SAFETY: the caller's promise.
    let mut interpreter = unsafe { Interpreter::new(nest, frame) };
    interpreter.trace = Some(Vec::new().into());
    interpreter.run(&nest.body);
    let trace = interpreter.trace.take().unwrap().into_inner();
    for event in trace.iter().rev() {
        if let (Place::Memory(ty, address), Some(_)) = (&event.place, event.stored) {
            // SAFETY: the nest has just stored there.
            unsafe { memory::store(*ty, *address, event.before) };
        }
    }
    trace
}

/// The values stored at each address, in order. Floats are compared as the final results are.
fn histories(trace: &[Event]) -> BTreeMap<u64, Vec<u64>> {
    let mut histories: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
    for event in trace {
        if let (Place::Memory(ty, address), Some(value)) = (&event.place, event.stored) {
            let is_nan = match ty {
                Type::F32 => f32::from_bits(value as u32).is_nan(),
                _ => *ty == Type::F64 && f64::from_bits(value).is_nan(),
            };
            histories.entry(*address).or_default().push(if is_nan { u64::MAX } else { value });
        }
    }
    histories
}

fn pieces(plan: &Plan, items: &[Item], depth: usize) -> Vec<Piece> {
    let piece = |item: &Item| match item {
        Item::Loop(marks, body) => {
            let outer = |placed: &Placed| {
                linear::project(&placed.constraints, &|counter| counter > level(depth)).constraints
            };
            Piece::Loop(
                *marks,
                item.statements().into_iter().map(outer).collect(),
                pieces(plan, body, depth + 1),
            )
        }
        Item::Statement(placed, reduction) => {
            let mut placed = placed.clone();
            placed.statement.map_accesses(&mut |access| {
                if let Some(Home::Register { depth }) = plan.homes.get(&access.array) {
                    access.subscripts = (0..*depth).map(|outer| level(outer).into()).collect();
                }
            });
            Piece::Statement { placed, reduces: reduction.is_some() }
        }
    };
    items.iter().map(piece).collect()
}

/// The points of each jammed copy in order, each with all its lanes.
fn in_copies(points: &[Point], lane: Option<usize>) -> Vec<Vec<&Point>> {
    let mut copies: BTreeMap<Vec<i64>, Vec<&Point>> = BTreeMap::new();
    for point in points {
        let levels = point.iter().step_by(2).filter(|entry| Some(entry.0) != lane.map(level));
        copies.entry(levels.map(|entry| entry.1).collect()).or_default().push(point);
    }
    copies.into_values().collect()
}

impl Machine<'_> {
    /// Runs the pieces for all the points in lockstep, and gives the stretch of the trace that each iteration
    /// of the last loop among them made. `lane` is the depth of the vector loop around.
    fn run(
        &mut self,
        pieces: &[Piece],
        points: &[Point],
        lane: Option<usize>,
    ) -> Result<Vec<(i64, Range<usize>)>> {
        let mut stretches = Vec::new();
        let mut rest = pieces;
        while let Some(piece) = rest.first() {
            let mut taken = 1;
            match piece {
                Piece::Statement { placed, .. } if placed.selection > 0 => {
                    taken = placed.selection;
                    let start = self.traced();
                    for point in in_copies(points, lane).into_iter().flatten() {
                        for member in &rest[..taken] {
                            let Piece::Statement { placed, .. } = member else { continue };
                            self.statement(placed, std::slice::from_ref(point), None)?;
                        }
                    }
                    self.note_sums(start, placed, false);
                }
                Piece::Statement { placed, reduces } => {
                    let start = self.traced();
                    self.statement(placed, points, lane.filter(|_| !reduces))?;
                    self.note_sums(start, placed, *reduces);
                }
                Piece::Loop(marks, bounds, body) => {
                    stretches = self.iterate(*marks, bounds, body, points, lane)?
                }
            }
            rest = &rest[taken..];
        }
        Ok(stretches)
    }

    /// Notes what a reduction stored since `start`, and whether tasks split it.
    fn note_sums(&mut self, start: usize, placed: &Placed, by_lanes: bool) {
        let trace = self.interpreter.trace.as_ref().unwrap().borrow();
        let by_tasks = placed.among_tasks.is_some();
        for event in trace[start..].iter().filter(|event| event.stored.is_some() && (by_lanes || by_tasks)) {
            *self.sums.entry(event.place.clone()).or_default() |= by_tasks;
        }
    }

    fn iterate(
        &mut self,
        marks: Marks,
        bounds: &[Vec<Affine>],
        body: &[Piece],
        points: &[Point],
        lane: Option<usize>,
    ) -> Result<Vec<(i64, Range<usize>)>> {
        let depth = points[0].len() / 2;
        let (mut first, mut last) = (i64::MAX, i64::MIN);
        for (point, constraints) in points.iter().flat_map(|point| bounds.iter().map(move |own| (point, own)))
        {
            let range = self.range(constraints, point)?;
            if !range.is_empty() {
                (first, last) = (first.min(*range.start()), last.max(*range.end()));
            }
        }
        let (mut stretches, mut tasks) = (Vec::new(), Vec::new());
        while first <= last {
            let width = match marks.grouping {
                Grouping::Jam(_) | Grouping::Vector { .. } if self.rng.random_bool(0.7) => marks.width(),
                Grouping::Jam(_) | Grouping::Vector { .. } => self.rng.random_range(1..=marks.width()),
                _ => 1,
            };
            let group = (0..width.min(last - first + 1))
                .map(|apart| [(level(depth), first + apart), (offset(depth), apart)]);
            let group: Vec<Point> = points
                .iter()
                .flat_map(|point| group.clone().map(move |own| [point, &own[..]].concat()))
                .collect();
            let start = self.traced();
            let inner = self.run(body, &group, if marks.is_vector() { Some(depth) } else { lane })?;
            stretches.push((first, start..self.traced()));
            match marks.threads {
                Threads::One => {}
                Threads::Parallel => tasks.push((-first, start..self.traced())),
                Threads::Pipeline => tasks.extend(inner),
            }
            first += width;
        }
        self.check_for_races(&tasks)?;
        Ok(stretches)
    }

    /// The values of the next loop that the constraints allow. Those that are not linear in it are left out.
    fn range(&mut self, constraints: &[Affine], point: &Point) -> Result<RangeInclusive<i64>> {
        let counter = level(point.len() / 2);
        self.interpreter.counters = [point, &[(counter, 0)][..]].concat();
        let (mut first, mut last) = (i64::MIN, i64::MAX);
        for constraint in constraints.iter().filter(|constraint| linear::is_linear_in(constraint, counter)) {
            let rest = self.interpreter.index(constraint);
            match constraint.coefficient(counter) {
                0 if rest < 0 => (first, last) = (first.max(1), last.min(0)),
                0 => {}
                factor @ 1.. => first = first.max(-rest.div_euclid(factor)),
                factor => last = last.min(rest.div_euclid(-factor)),
            }
        }
        ensure!(last.saturating_sub(first) < 1 << 20, "a loop has no bound");
        Ok(first..=last)
    }

    fn statement(&mut self, placed: &Placed, points: &[Point], lane: Option<usize>) -> Result<()> {
        for lanes in in_copies(points, lane) {
            let mut pending = Vec::new();
            for point in lanes {
                let interpreter = &mut self.interpreter;
                interpreter.counters.clone_from(point);
                if placed.constraints.iter().all(|constraint| interpreter.index(constraint) >= 0)
                    && interpreter.holds(&placed.rest)
                {
                    self.check_buffer_bounds(placed)?;
                    pending.extend(self.interpreter.evaluate(&placed.statement));
                }
            }
            pending.into_iter().for_each(|store| self.interpreter.commit(store));
        }
        Ok(())
    }

    fn check_buffer_bounds(&self, placed: &Placed) -> Result<()> {
        let target = &placed.statement.target;
        if let (Some(Home::Buffer { extents, .. }), None) =
            (self.plan.homes.get(&target.array), &placed.statement.when)
        {
            for (subscript, extent) in target.subscripts.iter().zip(extents) {
                let (at, length) = (self.interpreter.index(subscript), self.interpreter.index(extent));
                ensure!((0..length).contains(&at), "outside a buffer: {target} is at {at} of {length}");
            }
        }
        Ok(())
    }

    fn traced(&self) -> usize {
        self.interpreter.trace.as_ref().unwrap().borrow().len()
    }

    /// Each task has a column, and is only known to follow the earlier tasks whose column is not greater.
    fn check_for_races(&self, tasks: &[(i64, Range<usize>)]) -> Result<()> {
        let trace = self.interpreter.trace.as_ref().unwrap().borrow();
        // The greatest column among the earlier tasks that read an element, and that wrote it.
        let mut latest: HashMap<&Place, [i64; 2]> = HashMap::new();
        for (column, stretch) in tasks {
            for event in
                trace[stretch.clone()].iter().filter(|event| self.sums.get(&event.place) != Some(&true))
            {
                if let Place::Local(array, _) = event.place
                    && let Some(Home::Buffer { per_worker: true, .. }) = self.plan.homes.get(&array)
                {
                    continue;
                }
                let [read, written] = latest.entry(&event.place).or_insert([i64::MIN; 2]);
                let races = *written > *column || (event.stored.is_some() && *read > *column);
                ensure!(!races, "a race: threads meet at {:?}", event.place);
                let own = if event.stored.is_some() { written } else { read };
                *own = (*own).max(*column);
            }
        }
        Ok(())
    }
}
