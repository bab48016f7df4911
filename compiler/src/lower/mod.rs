//! Lowers a checked plan to the vector loop IR.
//!
//! Loops are generated top down from the statements' constraints. What the loops so far establish is kept
//! as *facts*; a constraint that the facts imply disappears, and any other becomes a branch or a mask at its
//! statement. So the result is right however the loops are cut, and cutting them well is only about speed:
//! an innermost or vector loop gets a *steady* version for the range in which nothing is left to test.
//!
//! In a lockstep loop the counter is the first of a group, and an iteration is that plus an offset.

mod affine;
mod align;
mod apart;
mod approximate;
mod bounds;
mod builder;
mod choice;
mod conditional;
mod convert;
mod divide;
mod expr;
mod idle;
mod lanes;
mod loops;
mod memory;
mod narrow;
mod prefetch;
mod promote;
mod reduce;
mod search;
mod select;
mod statement;
mod steady;
mod threads;

use std::collections::{BTreeMap, BTreeSet};

use nestwise_ir::{Access, Affine, Expr, Type};
use nestwise_transforms::{Plan, Refusal};

use crate::Target;
use crate::host::Hook;
use crate::lir::{Argument, Function, Instr, Kernel, Op, Reg, Shape};
use builder::Builder;

/// Of the code generator. Outcomes of another version are only hints.
pub const CODE_VERSION: u32 = 1;

/// Registers in one kernel. Beyond this, compiling costs more than a nest is likely to repay.
const MOST_REGISTERS: usize = 30_000;

const WORD: Shape = Shape::Scalar(Type::I64);

#[tracing::instrument(skip_all)]
pub fn lower(plan: &Plan, target: Target) -> Result<Kernel, Refusal> {
    let mut tasks = Vec::new();
    let mut entry = Lowering::new(plan, target, &mut tasks);
    entry.frame = entry.b.pure(WORD, Op::Argument(Argument::Env));
    let bytes = entry.scratch_bytes();
    let run = |entry: &mut Lowering| {
        entry.body(&plan.body, &Place { facts: plan.context.clone(), ..Place::default() })
    };
    if entry.b.as_constant(bytes) == Some(0) {
        run(&mut entry);
    } else {
        if let Some(is_too_much) = entry.has_too_much_scratch() {
            entry.when(is_too_much, |entry| entry.b.emit(Instr::Return(0)));
        }
        entry.scratch = entry.b.hook(Hook::Allocate, &[bytes]);
        let failed = entry.b.compare_to(nestwise_ir::Comparison::Eq, entry.scratch, 0);
        entry.when(failed, |entry| entry.b.emit(Instr::Return(0)));
        run(&mut entry);
        entry.b.hook(Hook::Release, &[entry.scratch]);
    }
    let entry = entry.finish()?;
    let kernel = Kernel { isa: target.isa, functions: [entry].into_iter().chain(tasks).collect() };
    if cfg!(debug_assertions) {
        kernel.verify().map_err(|error| Refusal::Internal(error.to_string()))?;
    }
    Ok(kernel)
}

/// The state of lowering one function.
struct Lowering<'a> {
    plan: &'a Plan,
    target: Target,
    tasks: &'a mut Vec<Function>,
    b: Builder,
    frame: Reg,
    scratch: Reg,
    worker: Reg,
    /// By depth.
    counters: Vec<Reg>,
    /// Inside a loop over the lanes of a vector, its counter.
    lane: Option<Reg>,
    /// Elements that live in registers for now. A temporary that is simply assigned has the value itself.
    held: BTreeMap<Access, Reg>,
    deferred: Vec<promote::Deferred>,
    partials: BTreeMap<Access, reduce::Partial>,
    /// Each value is a quiet NaN where its truth value fails.
    silenced: BTreeSet<(Reg, Reg)>,
    /// The operands of the tests of the choices that are being computed.
    compared: Vec<(Expr, Reg)>,
    refusal: Option<Refusal>,
}

/// What is known inside the loops generated so far.
#[derive(Clone, Default)]
struct Place {
    depth: usize,
    /// They hold for every iteration of the groups that is within its loop's range.
    facts: Vec<Affine>,
    /// The depth of each lockstep loop that runs as scalar copies, and how many.
    jams: Vec<(usize, i64)>,
    lanes: Option<Lanes>,
    share: threads::Share,
}

#[derive(Clone, Copy)]
struct Lanes {
    depth: usize,
    count: u32,
    vectors: i64,
    /// The lanes within the loop's range, if that may not be all. The first always is.
    live: Option<Reg>,
    /// Then also how many iterations the range has after the first lane's.
    room: Option<Reg>,
}

impl<'a> Lowering<'a> {
    fn new(plan: &'a Plan, target: Target, tasks: &'a mut Vec<Function>) -> Lowering<'a> {
        let mut b = Builder::new(target.vector_unit());
        let zero = b.word(0);
        let (counters, held, deferred, partials) = Default::default();
        Lowering {
            plan,
            target,
            tasks,
            b,
            frame: zero,
            scratch: zero,
            worker: zero,
            counters,
            lane: None,
            held,
            deferred,
            partials,
            silenced: BTreeSet::new(),
            compared: Vec::new(),
            refusal: None,
        }
    }

    fn finish(self) -> Result<Function, Refusal> {
        self.refusal.map_or_else(|| Ok(self.b.finish()), Err)
    }

    /// Whether to stop generating, because the result will be thrown away.
    fn has_failed(&mut self) -> bool {
        if self.b.register_count() + self.tasks.iter().map(|task| task.regs.len()).sum::<usize>()
            > MOST_REGISTERS
        {
            self.refusal.get_or_insert(Refusal::Limit("the code would be too large".into()));
        }
        self.refusal.is_some()
    }

    fn when(&mut self, cond: Reg, then: impl FnOnce(&mut Self)) {
        self.either(cond, false, then, |_| {});
    }

    /// Nothing is hoisted out of a `cold` second branch.
    fn either(
        &mut self,
        cond: Reg,
        cold: bool,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        match self.b.as_constant(cond) {
            Some(0) => return otherwise(self),
            Some(_) => return then(self),
            None => {}
        }
        self.b.open_branch(false);
        then(self);
        let then = self.b.close();
        self.b.open_branch(cold);
        otherwise(self);
        let otherwise = self.b.close();
        self.b.emit(Instr::If { cond, then, otherwise });
    }

    /// Runs a variable up to `last`. With a step of 0 the body moves it.
    fn repeat(
        &mut self,
        counter: Reg,
        last: Reg,
        step: i64,
        written: &[nestwise_ir::Array],
        body: impl FnOnce(&mut Self),
    ) {
        self.b.open_loop(written.to_vec());
        if step == 0 {
            body(self);
        } else {
            self.with_fixed(counter, body);
        }
        let body = self.b.close();
        self.b.emit(Instr::Loop { counter, last, step, body });
    }

    /// Lets a variable that `body` does not set count as a value of the current scope.
    fn with_fixed(&mut self, variable: Reg, body: impl FnOnce(&mut Self)) {
        self.b.fix(variable);
        body(self);
        self.b.unfix(variable);
    }
}
