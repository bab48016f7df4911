//! Turns a threaded loop into a task, of which the host's threads run many.

use nestwise_ir::{Access, BinaryOp, Comparison, Type};
use nestwise_transforms::symbols::level;
use nestwise_transforms::{Combiner, Item, LINE_BYTES, Marks, TASK_GRAIN, Threads, linear};

use super::bounds::{has_loop, is_deeper, statements};
use super::loops::Range;
use super::{Lowering, Place, WORD};
use crate::host::Hook;
use crate::lir::{Address, Argument, Instr, Op, Reg, Shape};

/// Many small tasks even out triangular loops and noisy cores.
const TASKS_PER_WORKER: i64 = 32;
const SUM_TASKS: i64 = 64;
const UNKNOWN_TRIPS: i64 = 16;
/// A wavefront runs this many rows at a time, each with a cache line for its progress.
const ROWS: i64 = 1024;

/// How a loop relates to the threads.
#[derive(Clone, Copy, Default)]
pub enum Share {
    #[default]
    Serial,
    /// Inside a task, with nothing more to share out.
    Task,
    /// The threaded loop of a task, and what its only inner loop is to do.
    Outer(Inner),
    Inner(Inner),
}

#[derive(Clone, Copy)]
pub enum Inner {
    /// Take one of so many slices of the range.
    Slice { index: Reg, count: Reg },
    /// Stay behind the previous row, whose progress is a line before this address.
    Follow(Reg),
}

impl Share {
    pub fn is_serial(self) -> bool {
        matches!(self, Share::Serial)
    }

    pub fn waits(self) -> bool {
        matches!(self, Share::Outer(Inner::Follow(_)) | Share::Inner(Inner::Follow(_)))
    }

    pub fn inside(self) -> Share {
        match self {
            Share::Outer(inner) => Share::Inner(inner),
            Share::Inner(_) => Share::Task,
            unchanged => unchanged,
        }
    }
}

impl Lowering<'_> {
    pub(super) fn progress_bytes(&self) -> i64 {
        if self.target.threads && has_loop(&self.plan.body, &|marks| marks.threads == Threads::Pipeline) {
            (ROWS + 1) * LINE_BYTES
        } else {
            0
        }
    }

    pub(super) fn threaded(&mut self, marks: Marks, items: &[Item], place: &Place, range: Range) {
        let mut sums: Vec<(Access, Combiner)> = Vec::new();
        for placed in statements(items) {
            let sum = placed.among_tasks.map(|combine| (placed.statement.target.clone(), combine));
            sums.extend(sum.filter(|sum| !sums.contains(sum)));
        }
        let tasks = self.task_count(marks, items, place, range, sums.is_empty());
        if marks.threads == Threads::Pipeline {
            return self.wavefront(marks, items, place, range, tasks);
        }
        let width = self.group_width(marks, items, place);
        let (trips, chunk, one) = (self.trips(range), self.chunk(range, tasks, width), self.b.word(1));
        let holds_pair = matches!(items, [Item::Loop(inner, _)] if inner.threads == Threads::Parallel);
        let is_paired = holds_pair && !marks.is_lockstep() && sums.is_empty();
        let chunks = self.divide_up(trips, chunk);
        let slices = if is_paired { self.divide_up(tasks, chunks) } else { one };
        let count = self.b.binary(BinaryOp::Mul, chunks, slices);
        let stack = self.b.take_stack(8 * (SUM_TASKS as usize * sums.len()) as u32);
        let results = self.flatten(stack);
        let result = |base, task, sum: usize| Address {
            base,
            index: Some((task, 8)),
            offset: 8 * SUM_TASKS as i32 * sum as i32,
        };
        self.launch(count, false, [range.first, range.last, chunk, slices, results], &|task,
                                                                                       index,
                                                                                       [
            first,
            last,
            chunk,
            slices,
            results,
        ]| {
            let number = if is_paired { task.divide(index, slices) } else { index };
            let passed = task.b.binary(BinaryOp::Mul, number, slices);
            let slice = Inner::Slice { index: task.b.binary(BinaryOp::Sub, index, passed), count: slices };
            let own = task.nth_chunk(Range { first, last, ..range }, chunk, number);
            let share = if is_paired { Share::Outer(slice) } else { Share::Task };
            for (target, combine) in &sums {
                let identity = task.empty_part(target, *combine);
                task.held.insert(target.clone(), task.b.variable(identity));
            }
            task.iterations(marks, items, &Place { share, ..place.clone() }, own);
            for (at, (target, _)) in sums.iter().enumerate() {
                let (value, address) = (task.held[target], result(results, index, at));
                task.b.emit(Instr::Store { element: task.b.element(value), address, value, mask: None });
            }
        });
        for (at, (target, combine)) in sums.iter().enumerate() {
            let (zero, last) = (self.b.word(0), self.b.binary_with(BinaryOp::Sub, count, 1));
            let task = self.b.variable(zero);
            self.repeat(task, last, 1, &[target.array], |this| {
                this.combine_part(target, *combine, result(results, task, at))
            });
        }
        self.b.release_stack(stack);
    }

    /// Unless `by_workers`, the count is the same on any number of threads, and so is the grouping of sums.
    fn task_count(
        &mut self,
        marks: Marks,
        items: &[Item],
        place: &Place,
        range: Range,
        by_workers: bool,
    ) -> Reg {
        let (work, grain) = (self.work(marks, items, place, range), self.b.word(TASK_GRAIN));
        let worthwhile = self.divide(work, grain);
        let tasks = if by_workers {
            let workers = self.workers();
            let each = self.divide(worthwhile, workers);
            let each = self.b.binary_with(BinaryOp::Min, each, TASKS_PER_WORKER);
            let (is_few, even) =
                (self.b.compare_to(Comparison::Eq, each, 0), self.b.binary(BinaryOp::Mul, each, workers));
            self.b.select(is_few, worthwhile, even)
        } else {
            self.b.binary_with(BinaryOp::Min, worthwhile, SUM_TASKS)
        };
        self.b.binary_with(BinaryOp::Max, tasks, 1)
    }

    fn wavefront(&mut self, marks: Marks, items: &[Item], place: &Place, range: Range, tasks: Reg) {
        let (first, zero, one) = (self.b.variable(range.first), self.b.word(0), self.b.word(1));
        let everything: Vec<_> = self.plan.nest.arrays.keys().collect();
        self.repeat(first, range.last, ROWS, &everything, |this| {
            let last = this.b.binary_with(BinaryOp::Add, first, ROWS - 1);
            let last = this.b.binary(BinaryOp::Min, last, range.last);
            let (rows, is_small) =
                (this.trips(Range { first, last, ..range }), this.b.compare_to(Comparison::Le, tasks, 1));
            let (chunk, count) = (this.b.select(is_small, rows, one), this.b.select(is_small, one, rows));
            this.set_progress(zero, i64::MAX);
            let row = this.b.variable(one);
            this.repeat(row, count, 1, &[], |this| this.set_progress(row, i64::MIN));
            this.launch(count, true, [first, last, chunk], &|task, index, [first, last, chunk]| {
                let line = task.b.word(LINE_BYTES);
                let progress = task.sum(vec![(task.scratch, 1), (index, LINE_BYTES), (line, 1)]);
                let own = task.nth_chunk(Range { first, last, ..range }, chunk, index);
                task.iterations(
                    marks,
                    items,
                    &Place { share: Share::Outer(Inner::Follow(progress)), ..place.clone() },
                    own,
                );
                let end = task.b.word(i64::MAX);
                task.in_turn(&Share::Inner(Inner::Follow(progress)), end, |_| {});
            });
        });
    }

    fn set_progress(&mut self, row: Reg, value: i64) {
        let (base, value) = (self.sum(vec![(self.scratch, 1), (row, LINE_BYTES)]), self.b.word(value));
        self.b.emit(Instr::Store {
            element: Type::I64,
            address: Address { base, index: None, offset: 0 },
            value,
            mask: None,
        });
    }

    /// Runs one iteration, in a wavefront's inner loop only after the previous row has run it.
    pub(super) fn in_turn(&mut self, share: &Share, iteration: Reg, run: impl FnOnce(&mut Self)) {
        let Share::Inner(Inner::Follow(progress)) = *share else { return run(self) };
        let previous = self.b.binary_with(BinaryOp::Sub, progress, LINE_BYTES);
        self.b.hook(Hook::Wait, &[previous, iteration]);
        run(self);
        self.b.hook(Hook::Post, &[progress, iteration]);
    }

    /// This task's part of a loop's range, and whether that is less than all of it.
    pub(super) fn own_share<'r>(
        &mut self,
        range: Range<'r>,
        marks: Marks,
        items: &[Item],
        place: &Place,
    ) -> (Range<'r>, bool) {
        let Share::Inner(Inner::Slice { index, count }) = place.share else { return (range, false) };
        let chunk = self.chunk(range, count, self.group_width(marks, items, place));
        (self.nth_chunk(range, chunk, index), true)
    }

    fn trips(&mut self, range: Range) -> Reg {
        let span = self.b.binary(BinaryOp::Sub, range.last, range.first);
        let trips = self.b.binary_with(BinaryOp::Add, span, 1);
        self.b.binary_with(BinaryOp::Max, trips, 1)
    }

    /// Iterations for each of so many tasks. Whole groups, so that sums group alike on any number of threads.
    fn chunk(&mut self, range: Range, tasks: Reg, width: i64) -> Reg {
        let (trips, per_round) = (self.trips(range), self.b.binary_with(BinaryOp::Mul, tasks, width));
        let groups = self.divide_up(trips, per_round);
        self.b.binary_with(BinaryOp::Mul, groups, width)
    }

    fn nth_chunk<'r>(&mut self, range: Range<'r>, chunk: Reg, number: Reg) -> Range<'r> {
        let before = self.b.binary(BinaryOp::Mul, number, chunk);
        let first = self.b.binary(BinaryOp::Add, range.first, before);
        let minus_one = self.b.word(-1);
        let last = self.sum(vec![(first, 1), (chunk, 1), (minus_one, 1)]);
        Range { first, last: self.b.binary(BinaryOp::Min, last, range.last), ..range }
    }

    fn divide(&mut self, dividend: Reg, divisor: Reg) -> Reg {
        self.b.guarded(WORD, Op::Binary(BinaryOp::Div, dividend, divisor))
    }

    fn divide_up(&mut self, dividend: Reg, divisor: Reg) -> Reg {
        let minus_one = self.b.word(-1);
        let raised = self.sum(vec![(dividend, 1), (divisor, 1), (minus_one, 1)]);
        self.divide(raised, divisor)
    }

    /// About how many statement instances the loop runs, from the trip counts in the middle of each range.
    fn work(&mut self, marks: Marks, items: &[Item], place: &Place, range: Range) -> Reg {
        let all = statements(items);
        let innermost = |placed: &&&nestwise_transforms::Placed| {
            let counters = linear::counters_in(&placed.constraints);
            (
                counters.len() - linear::equalities(&placed.constraints).count().min(2 * counters.len()) / 2,
                counters.last().copied(),
            )
        };
        let Some(deepest) = all.iter().max_by_key(innermost) else { return self.b.word(0) };
        let neighbours = all.iter().filter(|other| innermost(other) == innermost(&deepest));
        let loads: usize = neighbours.map(|placed| 1 + placed.statement.loads().len()).sum();
        let (mut work, mut range) = (self.b.word(loads.div_ceil(4) as i64), Some((range.first, range.last)));
        for depth in (place.depth..).take_while(|&depth| Some(level(depth)) <= innermost(&deepest).1) {
            if depth > place.depth {
                let projected = linear::project(&deepest.constraints, &is_deeper(depth)).constraints;
                let mut end = |sign: i64, tighter: fn(_, _) -> _| {
                    let facing = projected
                        .iter()
                        .filter(|bound| bound.is_linear() && bound.coefficient(level(depth)) * sign > 0);
                    facing
                        .map(|bound| linear::bound(bound, level(depth)))
                        .reduce(tighter)
                        .map(|end| self.affine(&end))
                };
                range = end(1, nestwise_ir::Affine::greater).zip(end(-1, nestwise_ir::Affine::lesser));
            }
            let (first, last) = range.unwrap_or_else(|| (self.b.word(1), self.b.word(UNKNOWN_TRIPS)));
            let (trips, twice) =
                (self.trips(Range { first, last, facts: &[] }), self.b.binary(BinaryOp::Add, first, last));
            let trips = self.b.binary_with(BinaryOp::Min, trips, i32::MAX.into());
            work = self.b.binary(BinaryOp::Mul, work, trips);
            work = self.b.binary_with(BinaryOp::Min, work, i32::MAX.into());
            let middle = self.b.binary_with(BinaryOp::Shr, twice, 1);
            self.counters.push(middle);
        }
        self.counters.truncate(place.depth);
        if marks.is_vector() || has_loop(items, &Marks::is_vector) {
            self.b.binary_with(BinaryOp::Shr, work, 2)
        } else {
            work
        }
    }

    /// Runs `count` tasks. They get `extra`, the outer counters and the temporaries in registers.
    fn launch<const N: usize>(
        &mut self,
        count: Reg,
        in_order: bool,
        extra: [Reg; N],
        body: &dyn Fn(&mut Lowering, Reg, [Reg; N]),
    ) {
        let held: Vec<(Access, Reg)> = self.held.iter().map(|(access, &reg)| (access.clone(), reg)).collect();
        let fixed = [self.frame, self.scratch].into_iter().chain(extra).chain(self.counters.iter().copied());
        let captured: Vec<(Reg, Type)> =
            fixed.chain(held.iter().map(|entry| entry.1)).map(|reg| (reg, self.b.element(reg))).collect();
        let env = self.b.take_stack(8 * captured.len() as u32);
        let slot = |start: Address, at: usize| Address { offset: start.offset + 8 * at as i32, ..start };
        for (at, &(value, element)) in captured.iter().enumerate() {
            self.b.emit(Instr::Store { element, address: slot(env, at), value, mask: None });
        }

        let mut task = Lowering::new(self.plan, self.target, self.tasks);
        let [base, index, worker] = [Argument::Env, Argument::Index, Argument::Worker]
            .map(|argument| task.b.pure(WORD, Op::Argument(argument)));
        let receive = |(at, &(_, element)): (usize, &(Reg, Type))| {
            let address = slot(Address { base, index: None, offset: 0 }, at);
            task.b.pure(Shape::Scalar(element), Op::Load { element, address, mask: None })
        };
        let received: Vec<Reg> = captured.iter().enumerate().map(receive).collect();
        let (counters, temporaries) = received[2 + N..].split_at(self.counters.len());
        (task.frame, task.scratch, task.worker, task.counters) =
            (received[0], received[1], worker, counters.to_vec());
        task.held = held.into_iter().map(|entry| entry.0).zip(temporaries.iter().copied()).collect();
        body(&mut task, index, std::array::from_fn(|at| received[2 + at]));
        match task.finish() {
            Ok(function) => self.tasks.push(function),
            Err(refusal) => self.refusal = Some(refusal),
        }

        let (function, address) = (self.b.pure(WORD, Op::Function(self.tasks.len())), self.flatten(env));
        let in_order = self.b.word(in_order.into());
        self.b.hook(Hook::ParallelFor, &[function, address, count, in_order]);
        self.b.release_stack(env);
    }
}
