//! Loads and stores spilled variables around the instructions that cannot take them from memory.

use smallvec::SmallVec;

use crate::wide::forms::{self, Signature};
use crate::wide::mir::{Inst, Kind, Operand, Program, State, Var};

pub fn rewrite(program: &mut Program) {
    let insts = std::mem::take(&mut program.insts);
    program.insts.reserve(insts.len() + insts.len() / 4);
    for mut inst in insts {
        let mut spilled = SmallVec::<[Var; 4]>::new();
        inst.visit(|var, _| spilled.extend(program.is_spilled(var).then_some(var)));
        if spilled.is_empty() {
            program.insts.push(inst);
            continue;
        }
        if program.is_idle(&inst) {
            continue;
        }
        if matches!(inst.kind, Kind::Commutative(_))
            && inst.operands[2].var().is_some_and(|second| !program.is_spilled(second))
        {
            inst.operands.swap(1, 2);
        }
        let stays =
            spilled.iter().rev().copied().find(|&var| may_stay_in_memory(program, &inst, var, &spilled));
        spilled.retain(|var| Some(*var) != stays);
        spilled.sort();
        spilled.dedup();
        let mut stores = Vec::new();
        for var in spilled {
            let (mut read, mut written) = (false, false);
            inst.visit(|mentioned, role| {
                read |= mentioned == var && role.reads();
                written |= mentioned == var && role.writes();
            });
            let carrier = program.split_from(var, State::NeedsRegister);
            inst.rename(|mentioned| if mentioned == var { carrier } else { mentioned });
            if read {
                program.insts.push(program.transfer(Kind::Move, carrier, var, inst.frequency));
            }
            stores.extend(written.then(|| program.transfer(Kind::Move, var, carrier, inst.frequency)));
        }
        program.insts.push(inst);
        program.insts.append(&mut stores);
    }
}

/// Whether the instruction has a form that takes `var` from memory, given registers for all the others.
fn may_stay_in_memory(program: &Program, inst: &Inst, var: Var, spilled: &[Var]) -> bool {
    let Some(position) = inst.operands.iter().position(|operand| operand.var() == Some(var)) else {
        return false;
    };
    let Operand::Var { bytes, role, .. } = inst.operands[position] else { return false };
    if spilled.iter().filter(|&&other| other == var).count() > 1
        || inst.operands.iter().any(|operand| matches!(operand, Operand::Memory(_)))
        || role.writes() && bytes != program.vars[var].bytes
    {
        return false;
    }
    match inst.kind {
        Kind::Plain(mnemonic) | Kind::Commutative(mnemonic) => {
            let signature = Signature::of(program, &inst.operands, |other| other == var, |_| program.evex);
            forms::find(mnemonic, &signature, program.evex).is_some()
        }
        Kind::Fma(_) => position > 0,
        _ => true,
    }
}
