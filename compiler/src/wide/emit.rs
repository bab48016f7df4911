//! Encodes allocated machine IR.
//!
//! The frame is aligned to 64 bytes and needs no frame pointer. From the stack pointer up it holds the loop
//! IR's stack area, the spill slots, and the stack pointer from before the alignment.

use cranelift_entity::SecondaryMap;
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Mnemonic, OpKind, Register};

use super::allocate::Assignment;
use super::condition::Condition;
use super::forms::{self, Signature};
use super::mir::{Base, CALLEE_SAVED, Class, Inst, Kind, Memory, Operand, Program, Var, members};
use crate::machine_code::{MachineCode, Unwind};

type Outcome = Result<(), Box<dyn std::error::Error>>;

const PAGE_BYTES: usize = 4096;
const LOOP_ALIGNMENT: usize = 32;

/// Appends the function to the code, whose bytes start with the pool.
pub fn emit(
    program: &Program,
    assignment: &Assignment,
    align_loops: bool,
    code: &mut MachineCode,
) -> Outcome {
    let bytes = &mut code.bytes;
    let (slots, frame_bytes) = lay_out_frame(program);
    let used = assignment.iter().filter(|(var, _)| !var.is_register()).filter_map(|(_, register)| *register);
    let saved = used.fold(0, |set, register| set | 1 << register) & CALLEE_SAVED;
    let mut emitter = Emitter {
        program,
        assignment,
        slots,
        frame_bytes,
        saved: members(saved).map(|number| Register::RAX + number as u32).collect(),
        encoder: Encoder::new(64),
        position: bytes.len(),
        labels: vec![None; program.labels],
        forward_jumps: Vec::new(),
        unwinding: &mut code.unwinding,
    };
    emitter.encoder.set_buffer(std::mem::take(bytes));
    for inst in &program.insts {
        if align_loops && matches!(inst.kind, Kind::InnerLoop(_)) {
            emitter.align()?;
        }
        emitter.inst(inst)?;
    }
    *bytes = emitter.encoder.take_buffer();
    for (end, label) in emitter.forward_jumps {
        let distance = emitter.labels[label].ok_or("a label is missing")? - end;
        bytes[end - 4..end].copy_from_slice(&(distance as u32).to_le_bytes());
    }
    Ok(())
}

/// The slot of each origin, and where they end. Small ones come first, to be reached by short offsets.
fn lay_out_frame(program: &Program) -> (SecondaryMap<Var, i32>, u32) {
    let spilled = program.vars.iter().filter(|&(var, info)| program.is_spilled(var) && info.pooled.is_none());
    let mut origins: Vec<(u8, Var)> = spilled.map(|(_, info)| (info.bytes, info.origin)).collect();
    origins.sort_unstable();
    origins.dedup();
    let (mut slots, mut end) = (SecondaryMap::new(), program.stack_bytes);
    for (bytes, origin) in origins {
        let start = end.next_multiple_of(bytes.into());
        slots[origin] = start as i32;
        end = start + u32::from(bytes);
    }
    (slots, end.next_multiple_of(8))
}

/// Between a register and memory.
pub fn move_mnemonic(class: Class, bytes: u8) -> Mnemonic {
    match (class, bytes) {
        (Class::General, _) => Mnemonic::Mov,
        (Class::Mask, _) => Mnemonic::Kmovw,
        (Class::Vector, 4) => Mnemonic::Vmovss,
        (Class::Vector, 8) => Mnemonic::Vmovsd,
        (Class::Vector, _) => Mnemonic::Vmovups,
    }
}

struct Emitter<'a> {
    program: &'a Program,
    assignment: &'a Assignment,
    slots: SecondaryMap<Var, i32>,
    frame_bytes: u32,
    saved: Vec<Register>,
    encoder: Encoder,
    position: usize,
    labels: Vec<Option<usize>>,
    /// Where each ends, and its label.
    forward_jumps: Vec<(usize, usize)>,
    unwinding: &'a mut Vec<(usize, Unwind)>,
}

impl Emitter<'_> {
    fn inst(&mut self, inst: &Inst) -> Outcome {
        match inst.kind {
            Kind::Plain(mnemonic) | Kind::Commutative(mnemonic) => {
                if mnemonic == Mnemonic::Call {
                    // The callee may use SSE, which is slow while the upper halves hold anything.
                    self.put(Instruction::with(Code::VEX_Vzeroupper))?;
                }
                self.encode(mnemonic, &inst.operands)?;
            }
            Kind::Move | Kind::Restore => self.transfer(inst.operands[0], inst.operands[1])?,
            Kind::Fma(forms) => self.fma(forms, &inst.operands)?,
            Kind::Label(label) | Kind::InnerLoop(label) => self.labels[label] = Some(self.position),
            Kind::Jump(condition, label) => self.jump(condition, label)?,
            Kind::Enter => self.prologue()?,
            Kind::Return => self.epilogue()?,
        }
        Ok(())
    }

    fn register_of(&self, operand: Operand) -> Option<u8> {
        self.assignment[operand.var()?]
    }

    fn transfer(&mut self, to: Operand, from: Operand) -> Outcome {
        let Operand::Var { var, bytes, .. } = to else { return Err("a move has no destination".into()) };
        let class = self.program.vars[var].class;
        match (self.register_of(to), self.register_of(from)) {
            (Some(one), Some(other)) if one == other => Ok(()),
            (Some(_), Some(_)) if class == Class::Vector => self.encode(Mnemonic::Vmovaps, &[to, from]),
            _ => self.encode(move_mnemonic(class, bytes), &[to, from]),
        }
    }

    fn fma(&mut self, [form_132, form_213, form_231]: [Mnemonic; 3], operands: &[Operand]) -> Outcome {
        let &[d, mut a, mut b, c] = operands else { return Err("a multiply-add has four operands".into()) };
        let target = self.register_of(d);
        if self.register_of(a).is_none() || self.register_of(b) == target {
            (a, b) = (b, a);
        }
        if self.register_of(c) == target {
            let (a, b) = if self.register_of(a).is_none() { (b, a) } else { (a, b) };
            return self.encode(form_231, &[d, a, b]);
        }
        self.transfer(d, a)?;
        match self.register_of(b) {
            Some(_) => self.encode(form_213, &[d, b, c]),
            None => self.encode(form_132, &[d, c, b]),
        }
    }

    fn jump(&mut self, condition: Option<Condition>, label: usize) -> Outcome {
        let target = self.labels[label];
        let short = target.is_some_and(|target| self.position + 2 - target <= 128);
        let code =
            condition.map_or([Code::Jmp_rel32_64, Code::Jmp_rel8_64], Condition::jumps)[usize::from(short)];
        self.put(Instruction::with_branch(code, target.unwrap_or(self.position) as u64)?)?;
        self.forward_jumps.extend(target.is_none().then_some((self.position, label)));
        Ok(())
    }

    fn align(&mut self) -> Result<(), IcedError> {
        const NOPS: [&[u8]; 8] = [
            &[0x90],
            &[0x66, 0x90],
            &[0x0f, 0x1f, 0],
            &[0x0f, 0x1f, 0x40, 0],
            &[0x0f, 0x1f, 0x44, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
            &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
            &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        ];
        while let gap @ 1.. = self.position.next_multiple_of(LOOP_ALIGNMENT) - self.position {
            self.put(Instruction::with_declare_byte(NOPS[gap.min(NOPS.len()) - 1])?)?;
        }
        Ok(())
    }

    fn outer_stack_pointer(&self) -> MemoryOperand {
        MemoryOperand::with_base_displ(Register::RSP, self.frame_bytes.into())
    }

    fn prologue(&mut self) -> Result<(), IcedError> {
        self.put(Instruction::with(Code::Endbr64))?;
        for register in self.saved.clone() {
            self.put(Instruction::with1(Code::Push_r64, register)?)?;
            self.note(Unwind::Pushed(register as u8 - Register::RAX as u8));
        }
        self.put(Instruction::with2(Code::Mov_r64_rm64, Register::RAX, Register::RSP)?)?;
        self.note(Unwind::Aligning);
        self.put(Instruction::with2(Code::And_rm64_imm8, Register::RSP, -64)?)?;
        // A page at a time, touching each, so as not to step over the guard page.
        let mut left = (self.frame_bytes as usize + 8).next_multiple_of(64);
        while left > 0 {
            let step = left.min(PAGE_BYTES - 64);
            left -= step;
            self.put(Instruction::with2(Code::Sub_rm64_imm32, Register::RSP, step as i32)?)?;
            self.put(Instruction::with2(
                Code::Mov_rm64_r64,
                MemoryOperand::with_base(Register::RSP),
                Register::RAX,
            )?)?;
        }
        self.put(Instruction::with2(Code::Mov_rm64_r64, self.outer_stack_pointer(), Register::RAX)?)?;
        self.note(Unwind::Aligned { stored_at: self.frame_bytes, pushed: self.saved.len() as u8 });
        Ok(())
    }

    fn note(&mut self, change: Unwind) {
        self.unwinding.push((self.position, change));
    }

    fn epilogue(&mut self) -> Result<(), IcedError> {
        self.put(Instruction::with2(Code::Mov_r64_rm64, Register::RSP, self.outer_stack_pointer())?)?;
        self.note(Unwind::Leaving { pushed: self.saved.len() as u8 });
        for register in self.saved.clone().into_iter().rev() {
            self.put(Instruction::with1(Code::Pop_r64, register)?)?;
            self.note(Unwind::Popped);
        }
        self.put(Instruction::with(Code::VEX_Vzeroupper))?;
        self.put(Instruction::with(Code::Retnq))?;
        self.note(Unwind::Left);
        Ok(())
    }

    fn encode(&mut self, mnemonic: Mnemonic, operands: &[Operand]) -> Outcome {
        let program = self.program;
        let is_high = |var| self.number(var) >= 16;
        let signature = Signature::of(program, operands, |var| program.is_spilled(var), is_high);
        let form = forms::find(mnemonic, &signature, program.evex)
            .ok_or_else(|| format!("no {mnemonic:?} takes {signature:?}"))?;
        let mut instruction = Instruction::new();
        instruction.set_code(form.code);
        for (position, &operand) in (0..).zip(operands) {
            let kind = match operand {
                Operand::Var { var, .. } if program.is_spilled(var) => {
                    self.address(&mut instruction, self.home(var))
                }
                Operand::Var { var, bytes, .. } => {
                    instruction.try_set_op_register(position, self.register(var, bytes))?;
                    OpKind::Register
                }
                Operand::Memory(memory) => self.address(&mut instruction, memory),
                Operand::Immediate(value) => {
                    instruction.try_set_op_kind(position, form.immediate)?;
                    instruction.try_set_immediate_i64(position, value)?;
                    continue;
                }
                Operand::Mask { var, zeroing, .. } => {
                    instruction.set_op_mask(self.register(var, 2));
                    instruction.set_zeroing_masking(zeroing);
                    continue;
                }
            };
            instruction.try_set_op_kind(position, kind)?;
        }
        Ok(self.put(instruction)?)
    }

    fn home(&self, var: Var) -> Memory {
        let info = self.program.vars[var];
        match info.pooled {
            Some(offset) => Memory::at(Base::Pool, offset as i32, info.bytes),
            None => Memory::at(Base::Stack, self.slots[info.origin], info.bytes),
        }
    }

    fn address(&self, instruction: &mut Instruction, memory: Memory) -> OpKind {
        instruction.set_memory_base(match memory.base {
            Base::Var(var) => self.register(var, 8),
            Base::Stack => Register::RSP,
            Base::Pool => Register::RIP,
        });
        if let Some((index, scale)) = memory.index {
            instruction.set_memory_index(self.register(index, self.program.vars[index].bytes));
            instruction.set_memory_index_scale(scale.into());
        }
        instruction.set_memory_displacement64(i64::from(memory.offset) as u64);
        instruction.set_memory_displ_size(if memory.base == Base::Pool {
            8
        } else {
            (memory.offset != 0).into()
        });
        instruction.set_is_broadcast(memory.broadcast);
        OpKind::Memory
    }

    /// Within its class.
    fn number(&self, var: Var) -> u32 {
        let register = self.assignment[var].expect("what is not spilled has a register");
        (usize::from(register) - self.program.vars[var].class.numbers().start) as u32
    }

    fn register(&self, var: Var, bytes: u8) -> Register {
        let number = self.number(var);
        let first = match (self.program.vars[var].class, bytes) {
            // The list of byte registers has AH to BH after the first four.
            (Class::General, 1) if number >= 4 => Register::AH,
            (Class::General, 1) => Register::AL,
            (Class::General, 2) => Register::AX,
            (Class::General, 4) => Register::EAX,
            (Class::General, _) => Register::RAX,
            (Class::Vector, 64) => Register::ZMM0,
            (Class::Vector, 32) => Register::YMM0,
            (Class::Vector, _) => Register::XMM0,
            (Class::Mask, _) => Register::K0,
        };
        first + number
    }

    fn put(&mut self, instruction: Instruction) -> Result<(), IcedError> {
        self.position += self.encoder.encode(&instruction, self.position as u64)?;
        Ok(())
    }
}
