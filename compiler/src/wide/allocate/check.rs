//! Checks an allocation, knowing nothing of liveness, splitting or either allocator.
//!
//! It runs the program on symbols: a register or stack slot holds the current value of at most one of the
//! variables that instruction selection made, its *origin*. Writing a variable makes every other place
//! that held it stale, a move between two parts of one origin only carries the symbol, and where paths
//! meet a place keeps what it holds on all of them. Every read must find its origin in its place.

use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;

use super::Assignment;
use super::flow::blocks;
use crate::wide::mir::{Inst, Program, REGISTERS, Var};

#[derive(Clone, PartialEq)]
struct Contents {
    registers: [Option<Var>; REGISTERS],
    /// The origins whose place in memory is up to date.
    in_memory: FixedBitSet,
}

pub fn check(program: &Program, assignment: &Assignment) -> Result<(), String> {
    let blocks = blocks(program);
    let mut in_memory = FixedBitSet::with_capacity(program.vars.len());
    in_memory
        .extend(program.vars.values().filter(|info| info.pooled.is_some()).map(|info| info.origin.index()));
    let mut at_start = vec![None; blocks.len()];
    at_start[0] = Some(Contents { registers: [None; REGISTERS], in_memory });
    let mut to_visit = std::collections::BTreeSet::from([0]);
    // Contents only ever shrink, so a read that fails on the way also fails at the fixed point.
    while let Some(number) = to_visit.pop_first() {
        let Some(mut contents) = at_start[number].clone() else { continue };
        for index in blocks[number].insts.clone() {
            let inst = &program.insts[index];
            contents
                .step(program, assignment, inst)
                .map_err(|problem| format!("{problem} at {index}: {inst:?}"))?;
        }
        for &next in &blocks[number].successors {
            let met = at_start[next].as_ref().map_or_else(|| contents.clone(), |known| contents.meet(known));
            if at_start[next].as_ref() != Some(&met) {
                at_start[next] = Some(met);
                to_visit.insert(next);
            }
        }
    }
    Ok(())
}

impl Contents {
    fn step(&mut self, program: &Program, assignment: &Assignment, inst: &Inst) -> Result<(), String> {
        let mut mentions = Vec::new();
        inst.visit(|var, role| mentions.push((var, role)));
        for &(var, role) in &mentions {
            let info = program.vars[var];
            let holds = match assignment[var] {
                None if program.is_spilled(var) => self.in_memory[info.origin.index()],
                Some(register) if info.class.allocatable(program.evex) & 1 << register != 0 => {
                    self.registers[usize::from(register)] == Some(info.origin)
                }
                _ => return Err(format!("{var} has no place of its class")),
            };
            if role.reads() && !holds {
                return Err(format!("the place of {var} does not hold its value"));
            }
        }
        let carries =
            inst.moved().is_some_and(|(to, from)| program.vars[to].origin == program.vars[from].origin);
        for (var, _) in mentions.into_iter().filter(|(_, role)| role.writes()) {
            let origin = program.vars[var].origin;
            if !carries {
                self.registers.iter_mut().for_each(|held| _ = held.take_if(|held| *held == origin));
                self.in_memory.remove(origin.index());
            }
            match assignment[var] {
                Some(register) => self.registers[usize::from(register)] = Some(origin),
                None => self.in_memory.insert(origin.index()),
            }
        }
        Ok(())
    }

    fn meet(&self, other: &Contents) -> Contents {
        let registers =
            std::array::from_fn(|n| self.registers[n].filter(|&held| other.registers[n] == Some(held)));
        Contents { registers, in_memory: &self.in_memory & &other.in_memory }
    }
}
