//! How often each register of the loop IR is set and read.

use cranelift_entity::SecondaryMap;

use crate::lir::{Function, Instr, Op, Reg};

pub struct Usage {
    pub sets: SecondaryMap<Reg, u32>,
    pub reads: SecondaryMap<Reg, u32>,
}

impl Usage {
    pub fn of(block: &[Instr]) -> Usage {
        let mut usage = Usage { sets: SecondaryMap::new(), reads: SecondaryMap::new() };
        Instr::visit_all(block, &mut |instr| {
            instr.sets().into_iter().for_each(|reg| usage.sets[reg] += 1);
            instr.reads().into_iter().for_each(|reg| usage.reads[reg] += 1);
        });
        usage
    }

    /// Removes the values that nothing reads, and counts what is left.
    pub fn without_dead_code(function: &mut Function) -> Usage {
        let mut usage = Usage::of(&function.body);
        usage.sweep(&mut function.body);
        usage
    }

    fn sweep(&mut self, block: &mut Vec<Instr>) {
        block.reverse();
        block.retain_mut(|instr| {
            match instr {
                Instr::Set(reg, op) if self.reads[*reg] == 0 && !matches!(op, Op::Call(..)) => {
                    self.sets[*reg] -= 1;
                    op.operands().into_iter().for_each(|operand| self.reads[operand] -= 1);
                    return false;
                }
                Instr::If { then, otherwise, .. } => {
                    [otherwise, then].into_iter().for_each(|arm| self.sweep(arm))
                }
                Instr::Loop { body, .. } => self.sweep(body),
                _ => {}
            }
            true
        });
        block.reverse();
    }
}
