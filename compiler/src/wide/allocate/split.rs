//! Splits variables, so that one part of the code does not pay for the registers that another needs.

use cranelift_entity::SecondaryMap;

use super::flow::Liveness;
use super::intervals::Intervals;
use crate::wide::mir::{Inst, Kind, Program, State, Var};

#[derive(Clone, Copy)]
struct Shared {
    outer: Var,
    inner: Var,
    enters: bool,
    leaves: bool,
    changed: bool,
}

/// Gives each its own copies of the variables that it shares with the code around it.
pub fn around_inner_loops(program: &mut Program) {
    let liveness = Liveness::of(program);
    let block_at = |index: usize| liveness.blocks.partition_point(|block| block.insts.start < index);
    let mut rest = std::mem::take(&mut program.insts).into_iter().enumerate();
    let mut positions = SecondaryMap::<Var, Option<usize>>::new();
    while let Some((top, head)) = rest.next() {
        let Kind::InnerLoop(label) = head.kind else {
            program.insts.push(head);
            continue;
        };
        let mut body: Vec<Inst> = Vec::new();
        while !body.last().is_some_and(|inst| matches!(inst.kind, Kind::Jump(_, target) if target == label)) {
            body.push(rest.next().expect("a loop ends in a jump to its top").1);
        }
        let (first, after) = (block_at(top), block_at(top + body.len() + 1));
        let mut shared: Vec<Shared> = Vec::new();
        for operand in body.iter_mut().flat_map(|inst| &mut inst.operands) {
            operand.visit_mut(|var, role| {
                let outer = *var;
                let enters = liveness.is_live_in(first, outer) || program.is_spilled(outer);
                let leaves = liveness.is_live_in(after, outer);
                if (enters || leaves) && !outer.is_register() {
                    let position = *positions[outer].get_or_insert_with(|| {
                        let inner = program.split_from(outer, State::WantsRegister);
                        shared.push(Shared { outer, inner, enters, leaves, changed: false });
                        shared.len() - 1
                    });
                    shared[position].changed |= role.writes();
                    *var = shared[position].inner;
                }
            });
        }
        let frequency = head.frequency;
        for copy in shared.iter().filter(|copy| copy.enters) {
            program.insts.push(program.transfer(Kind::Move, copy.inner, copy.outer, frequency));
        }
        program.insts.push(head);
        program.insts.append(&mut body);
        // Copying even unchanged values back frees the outer variable's register during the loop.
        for copy in shared.iter().filter(|copy| copy.leaves) {
            let kind = if copy.changed { Kind::Move } else { Kind::Restore };
            program.insts.push(program.transfer(kind, copy.outer, copy.inner, frequency));
        }
        shared.iter().for_each(|copy| positions[copy.outer] = None);
    }
}

/// Parks in memory all that is live across such a call, which could otherwise have no register anywhere.
pub fn around_rare_calls(program: &mut Program) {
    let is_rare_call = |inst: &Inst| inst.also_writes != 0 && inst.frequency == 0.0;
    if !program.insts.iter().any(is_rare_call) {
        return;
    }
    let intervals = Intervals::of(program);
    for (index, inst) in std::mem::take(&mut program.insts).into_iter().enumerate() {
        let mut parked: Vec<(Var, Var)> = Vec::new();
        if is_rare_call(&inst) {
            let live =
                intervals.vars().filter(|&var| !var.is_register() && intervals.of[var].outlives(index));
            parked.extend(live.map(|var| (var, program.split_from(var, State::Spilled))));
        }
        for &(var, place) in parked.iter().filter(|(var, _)| program.vars[*var].pooled.is_none()) {
            program.insts.push(program.transfer(Kind::Move, place, var, 0.0));
        }
        program.insts.push(inst);
        for (var, place) in parked {
            program.insts.push(program.transfer(Kind::Restore, var, place, 0.0));
        }
    }
}
