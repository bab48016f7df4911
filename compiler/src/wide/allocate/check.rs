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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wide::Allocator;
    use crate::wide::allocate::allocate;
    use crate::wide::condition::Condition;
    use crate::wide::mir::{Class, Kind, Operand, Role};
    use iced_x86::Mnemonic;

    /// Twenty variables, each changed in a loop and read after it.
    fn allocated() -> (Program, Assignment) {
        let mut program = Program::new(false, 0);
        let vars = [(); 20].map(|()| program.new_var(Class::General, 8));
        let each = |mnemonic, role| {
            let operands = move |var| [Operand::Var { var, bytes: 8, role }, Operand::Immediate(1)];
            vars.map(|var| Inst::new(Kind::Plain(mnemonic), &operands(var), 1.0))
        };
        let bare = |kind| Inst::new(kind, &[], 1.0);
        program.labels = 1;
        program.insts.extend(each(Mnemonic::Mov, Role::Write).into_iter().chain([bare(Kind::InnerLoop(0))]));
        program.insts.extend(each(Mnemonic::Add, Role::Update));
        program.insts.push(bare(Kind::Jump(Some(Condition::Less), 0)));
        program.insts.extend(each(Mnemonic::Cmp, Role::Read).into_iter().chain([bare(Kind::Return)]));
        let assignment = allocate(&mut program, Allocator::LinearScan).unwrap();
        assert_eq!(check(&program, &assignment), Ok(()));
        (program, assignment)
    }

    #[test]
    fn refuses_two_live_values_in_one_register() {
        let (program, mut assignment) = allocated();
        let updated = program.insts.iter().filter(|inst| inst.kind == Kind::Plain(Mnemonic::Add));
        let vars: Vec<Var> = updated
            .filter_map(|inst| inst.operands[0].var())
            .filter(|&var| assignment[var].is_some())
            .collect();
        assignment[vars[0]] = assignment[vars[1]];
        assert!(check(&program, &assignment).is_err());
    }

    #[test]
    fn refuses_a_stale_copy() {
        let (mut program, mut assignment) = allocated();
        let is_copy_out = |inst: &Inst| {
            inst.moved().is_some_and(|(to, _)| program.vars[to].origin == to && !program.is_spilled(to))
        };
        let (outer, _) = program.insts.iter().rfind(|inst| is_copy_out(inst)).unwrap().moved().unwrap();
        // The outer variable now keeps its value from before the loop, in memory.
        program.vars[outer].state = crate::wide::mir::State::Spilled;
        assignment[outer] = None;
        assert_eq!(check(&program, &assignment), Ok(()));
        program.insts.retain(|inst| inst.moved().is_none_or(|(to, _)| to != outer));
        assert!(check(&program, &assignment).is_err());
    }
}
