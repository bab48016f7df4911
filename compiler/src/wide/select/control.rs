//! Branches, loops and calls.

use iced_x86::Mnemonic;
use nestwise_ir::{BinaryOp, Comparison, MathFunction};

use super::{Selector, immediate};
use crate::host::Hook;
use crate::lir::{Instr, Reg};
use crate::machine_code::Symbol;
use crate::wide::mir::{
    ARGUMENTS, Base, CALLEE_SAVED, Class, FLOAT_ARGUMENTS, Inst, Kind, Memory, Operand, RAX, Var, set_of,
};

/// Guesses at trip counts. That of an innermost loop is high so that it wins every contest for a register.
const OUTER_TRIPS: f32 = 6.0;
const INNER_TRIPS: f32 = 64.0;

impl<'a> Selector<'a> {
    pub(super) fn block(&mut self, block: &'a [Instr]) {
        for instr in block {
            match instr {
                Instr::Set(reg, op) => self.define(*reg, op),
                Instr::Store { element, address, value, mask } => {
                    self.store(*element, *address, *value, *mask)
                }
                Instr::Prefetch(address, cache) => self.prefetch(*address, *cache),
                Instr::If { cond, then, otherwise } => self.branch(*cond, then, otherwise),
                Instr::Loop { counter, last, step, body } => self.repeat(*counter, *last, *step, body),
                Instr::Hook { hook, arguments, result } => self.hook(*hook, arguments, *result),
                Instr::Return(value) => {
                    self.compute(Mnemonic::Mov, RAX, &[immediate(*value)]);
                    self.push(Kind::Return, &[]).also_reads = set_of(&[RAX]);
                }
            }
        }
        self.end_straight_line();
    }

    fn end_straight_line(&mut self) {
        self.emit_postponed(|_| true);
        self.postponed.clear();
        self.last_piece = None;
    }

    fn branch(&mut self, cond: Reg, then: &'a [Instr], otherwise: &'a [Instr]) {
        self.postponed.retain(|&reg| reg != cond);
        self.end_straight_line();
        let (after_then, end) = (self.label(), self.label());
        let holds = self.flags(cond);
        self.push(Kind::Jump(Some(holds.opposite()), after_then), &[]);
        let frequency = self.frequency;
        self.frequency *= 0.5;
        self.block(then);
        if !otherwise.is_empty() {
            self.push(Kind::Jump(None, end), &[]);
        }
        self.push(Kind::Label(after_then), &[]);
        if !otherwise.is_empty() {
            self.block(otherwise);
            self.push(Kind::Label(end), &[]);
        }
        self.frequency = frequency;
    }

    /// The test comes once before the loop, and then at its bottom.
    fn repeat(&mut self, counter: Reg, last: Reg, step: i64, body: &'a [Instr]) {
        self.end_straight_line();
        let (top, end) = (self.label(), self.label());
        let enters = self.compare_flags(Comparison::Le, counter, last);
        self.push(Kind::Jump(Some(enters.opposite()), end), &[]);
        let innermost = !Instr::has_loop(body);
        self.push(if innermost { Kind::InnerLoop(top) } else { Kind::Label(top) }, &[]);
        let frequency = self.frequency;
        self.frequency *= if innermost { INNER_TRIPS } else { OUTER_TRIPS };
        self.block(body);
        if step != 0 {
            let var = self.var(counter);
            self.with_constant(BinaryOp::Add, var, var, step);
        }
        let goes_on = self.compare_flags(Comparison::Le, counter, last);
        self.push(Kind::Jump(Some(goes_on), top), &[]);
        self.frequency = frequency;
        self.push(Kind::Label(end), &[]);
    }

    pub(super) fn label(&mut self) -> usize {
        self.program.labels += 1;
        self.program.labels - 1
    }

    fn hook(&mut self, hook: Hook, arguments: &[Reg], result: Option<Reg>) {
        self.end_straight_line();
        let mut values = vec![self.arguments[0]];
        values.extend(arguments.iter().map(|&reg| self.var(reg)));
        self.call(Memory::at(Base::Var(ARGUMENTS[0]), hook.table_offset(), 8), &values, &ARGUMENTS);
        if let Some(result) = result {
            let d = self.destination(result);
            self.copy(d, RAX);
        }
    }

    /// A call with no result only reports an error in `errno`, so it is taken to be rare.
    pub(super) fn call_math(&mut self, function: MathFunction, d: Option<Var>, arguments: &[Reg]) {
        let values: Vec<Var> = arguments.iter().map(|&reg| self.var(reg)).collect();
        let entry = self.pool.address(Symbol::Math(function, self.ty(arguments[0])));
        let call = self.call(Memory::at(Base::Pool, entry, 8), &values, &FLOAT_ARGUMENTS);
        match d {
            Some(d) => self.copy(d, FLOAT_ARGUMENTS[0]),
            None => call.frequency = 0.0,
        }
    }

    fn call(&mut self, target: Memory, values: &[Var], registers: &[Var]) -> &mut Inst {
        registers.iter().zip(values).for_each(|(&register, &value)| self.copy(register, value));
        let all = Class::ALL.iter().fold(0, |all, class| all | class.allocatable(self.evex));
        let call = self.emit(Mnemonic::Call, &[Operand::Memory(target)]);
        call.also_reads = set_of(&registers[..values.len()]);
        call.also_writes = all & !CALLEE_SAVED;
        call
    }
}
