//! Where each variable is live, what spilling it would cost, and whose register it would like to share.
//!
//! Instruction `n` reads at position `2n` and writes at `2n + 1`.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::flow::Liveness;
use crate::wide::mir::{Kind, Program, Role, State, Var};

/// From `start` up to `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

#[derive(Clone, Default)]
pub struct Interval {
    /// In order, with holes between them.
    pub spans: SmallVec<[Span; 2]>,
    /// The loads and stores that spilling adds, weighted by their frequency.
    pub cost: f32,
    /// Sharing a register with one of these saves a move of that frequency. The most frequent comes first.
    pub partners: SmallVec<[(Var, f32); 2]>,
}

pub struct Intervals {
    pub of: SecondaryMap<Var, Interval>,
}

impl Intervals {
    pub fn of(program: &Program) -> Intervals {
        let liveness = Liveness::of(program);
        let mut intervals = Intervals { of: SecondaryMap::new() };
        intervals.of.resize(program.vars.len());
        // Going backwards, the end of the span that each live variable is in.
        let mut live_until = SecondaryMap::<Var, Option<u32>>::with_capacity(program.vars.len());
        for (number, block) in liveness.blocks.iter().enumerate().rev() {
            let boundary = 2 * block.insts.end as u32;
            for var in liveness.changes_after(number) {
                match live_until[var].take() {
                    Some(end) => intervals.of[var].spans.push(Span { start: boundary, end }),
                    None => live_until[var] = Some(boundary),
                }
            }
            for index in block.insts.clone().rev() {
                let (inst, start) = (&program.insts[index], 2 * index as u32 + 1);
                inst.visit(|var, role| {
                    let spans = &mut intervals.of[var].spans;
                    let repeated = spans.last().is_some_and(|span| span.start == start);
                    if role.writes() && !repeated && !program.is_spilled(var) {
                        let end = *live_until[var].get_or_insert(start + 1);
                        if role == Role::Write {
                            spans.push(Span { start, end });
                            live_until[var] = None;
                        }
                    }
                });
                inst.visit(|var, role| {
                    intervals.of[var].cost += inst.frequency * if role == Role::Update { 2.0 } else { 1.0 };
                    if role.reads() && !program.is_spilled(var) {
                        live_until[var].get_or_insert(start);
                    }
                });
                if let Some((to, from)) = inst.moved() {
                    intervals.pair(program, to, from, inst.frequency);
                } else if let (Kind::Fma(_), Some(d)) =
                    (inst.kind, inst.operands.first().and_then(|d| d.var()))
                {
                    // The result replaces one operand, at best the sum.
                    for (source, share) in inst.operands[1..].iter().zip([0.25, 0.25, 0.5]) {
                        source
                            .var()
                            .into_iter()
                            .for_each(|var| intervals.pair(program, d, var, inst.frequency * share));
                    }
                }
            }
        }
        for (var, interval) in intervals.of.iter_mut() {
            interval.spans.reverse();
            interval.partners.sort_by(|a, b| b.1.total_cmp(&a.1));
            if var.is_register() || program.vars[var].state == State::NeedsRegister {
                interval.cost = f32::INFINITY;
            }
        }
        intervals
    }

    fn pair(&mut self, program: &Program, a: Var, b: Var, frequency: f32) {
        if a != b && !program.is_spilled(a) && !program.is_spilled(b) {
            self.of[a].partners.push((b, frequency));
            self.of[b].partners.push((a, frequency));
        }
    }

    /// The variables that are live anywhere.
    pub fn vars(&self) -> impl Iterator<Item = Var> {
        self.of.iter().filter(|(_, interval)| !interval.spans.is_empty()).map(|(var, _)| var)
    }
}

impl Interval {
    pub fn overlaps(&self, other: &Interval) -> bool {
        let (few, many) = if self.spans.len() <= other.spans.len() { (self, other) } else { (other, self) };
        few.spans.iter().any(|span| {
            let first_relevant = many.spans.partition_point(|earlier| earlier.end <= span.start);
            many.spans.get(first_relevant).is_some_and(|found| found.start < span.end)
        })
    }

    /// Whether it is live both before and after the instruction with this index.
    pub fn outlives(&self, index: usize) -> bool {
        let reads_at = 2 * index as u32;
        self.spans.iter().any(|span| span.start <= reads_at && reads_at + 1 < span.end)
    }

    /// What each position of a register is worth to this variable.
    pub fn density(&self) -> f32 {
        self.cost / self.spans.iter().map(|span| span.end - span.start).sum::<u32>() as f32
    }
}
