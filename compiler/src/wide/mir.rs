//! The machine IR: a list of x86 instructions on variables, which allocation puts in registers or memory.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use iced_x86::Mnemonic;
use smallvec::SmallVec;

use super::condition::Condition;

pub struct Program {
    /// AVX-512, with its 32 vector registers and its masks.
    pub evex: bool,
    pub vars: PrimaryMap<Var, VarInfo>,
    pub insts: Vec<Inst>,
    pub labels: usize,
    pub stack_bytes: u32,
}

/// The first [`REGISTERS`] stand for the processor's own registers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(u32);
entity_impl!(Var, "v");

/// Numbered across the classes: 16 general registers, 32 vector registers, 8 masks.
pub const REGISTERS: usize = 56;
pub const RAX: Var = Var(0);
pub const RCX: Var = Var(1);
pub const RDX: Var = Var(2);
pub const ARGUMENTS: [Var; 5] = [Var(7), Var(6), RDX, RCX, Var(8)];
pub const FLOAT_ARGUMENTS: [Var; 3] = [Var(16), Var(17), Var(18)];
pub const CALLEE_SAVED: RegisterSet = 1 << 3 | 1 << 5 | 0xf << 12;

pub type RegisterSet = u64;

pub fn members(mut set: RegisterSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(lowest)
    })
}

pub fn set_of(registers: &[Var]) -> RegisterSet {
    registers.iter().fold(0, |set, register| set | 1 << register.index())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    General,
    Vector,
    Mask,
}

impl Class {
    pub const ALL: [Class; 3] = [Class::General, Class::Vector, Class::Mask];

    pub fn numbers(self) -> Range<usize> {
        [0..16, 16..48, 48..REGISTERS][self as usize].clone()
    }

    /// All but the stack pointer, and `k0`, which cannot mask.
    pub fn allocatable(self, evex: bool) -> RegisterSet {
        match (self, evex) {
            (Class::General, _) => 0xffef,
            (Class::Vector, false) => 0xffff << 16,
            (Class::Vector, true) => 0xffff_ffff << 16,
            (Class::Mask, false) => 0,
            (Class::Mask, true) => 0xfe << 48,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct VarInfo {
    pub class: Class,
    pub bytes: u8,
    /// The variable that allocation split this one from, or itself. They share their place in memory.
    pub origin: Var,
    /// The offset of its value in the pool, if it is a constant. It then needs no stack slot and no store.
    pub pooled: Option<u32>,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    WantsRegister,
    /// Carries a spilled variable into or out of one instruction.
    NeedsRegister,
    Spilled,
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub kind: Kind,
    pub operands: SmallVec<[Operand; 4]>,
    /// Registers that no operand names.
    pub also_reads: RegisterSet,
    pub also_writes: RegisterSet,
    /// An estimate of how often it runs.
    pub frequency: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Plain(Mnemonic),
    /// Its second and third operands may be exchanged.
    Commutative(Mnemonic),
    /// `d = a * b + c`. Which of the forms 132, 213 and 231 serves depends on the registers.
    Fma([Mnemonic; 3]),
    Move,
    /// A move that gives a variable its own unchanged value back, so one in memory needs nothing.
    Restore,
    Label(usize),
    /// The label at the top of an innermost loop. Only the jump at its bottom leads here.
    InnerLoop(usize),
    Jump(Option<Condition>, usize),
    Enter,
    Return,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// The low `bytes` of the variable. A spilled one stands here only if memory may.
    Var {
        var: Var,
        bytes: u8,
        role: Role,
    },
    Memory(Memory),
    Immediate(i64),
    /// The write mask, after all other operands.
    Mask {
        var: Var,
        role: Role,
        zeroing: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    Write,
    Update,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    pub base: Base,
    pub index: Option<(Var, u8)>,
    pub offset: i32,
    /// 0 for `lea`.
    pub bytes: u8,
    pub broadcast: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Var(Var),
    Stack,
    Pool,
}

impl Memory {
    pub fn at(base: Base, offset: i32, bytes: u8) -> Memory {
        Memory { base, index: None, offset, bytes, broadcast: false }
    }
}

impl Role {
    pub fn reads(self) -> bool {
        self != Role::Write
    }

    pub fn writes(self) -> bool {
        self != Role::Read
    }
}

impl Program {
    pub fn new(evex: bool, stack_bytes: u32) -> Program {
        let mut program =
            Program { evex, vars: PrimaryMap::new(), insts: Vec::new(), labels: 0, stack_bytes };
        for class in Class::ALL {
            class.numbers().for_each(|_| _ = program.new_var(class, 8));
        }
        program
    }

    pub fn new_var(&mut self, class: Class, bytes: u8) -> Var {
        let origin = self.vars.next_key();
        self.vars.push(VarInfo { class, bytes, origin, pooled: None, state: State::WantsRegister })
    }

    pub fn split_from(&mut self, var: Var, state: State) -> Var {
        self.vars.push(VarInfo { state, ..self.vars[var] })
    }

    pub fn is_spilled(&self, var: Var) -> bool {
        self.vars[var].state == State::Spilled
    }

    /// A `Move` or a `Restore`.
    pub fn transfer(&self, kind: Kind, to: Var, from: Var, frequency: f32) -> Inst {
        let bytes = self.vars[if to.is_register() { from } else { to }].bytes;
        let operands =
            [(to, Role::Write), (from, Role::Read)].map(|(var, role)| Operand::Var { var, bytes, role });
        Inst::new(kind, &operands, frequency)
    }

    /// Whether a move has nothing to do, whatever registers are chosen.
    pub fn is_idle(&self, inst: &Inst) -> bool {
        inst.moved().is_some_and(|(to, from)| {
            let same_home = self.is_spilled(from) && self.vars[to].origin == self.vars[from].origin;
            self.is_spilled(to) && (inst.kind == Kind::Restore || same_home)
        })
    }
}

impl Var {
    pub fn is_register(self) -> bool {
        self.index() < REGISTERS
    }
}

impl Operand {
    pub fn var(self) -> Option<Var> {
        match self {
            Operand::Var { var, .. } => Some(var),
            _ => None,
        }
    }

    pub fn visit_mut(&mut self, mut visitor: impl FnMut(&mut Var, Role)) {
        match self {
            Operand::Var { var, role, .. } | Operand::Mask { var, role, .. } => visitor(var, *role),
            Operand::Memory(Memory { base, index, .. }) => {
                if let Base::Var(var) = base {
                    visitor(var, Role::Read);
                }
                if let Some((var, _)) = index {
                    visitor(var, Role::Read);
                }
            }
            Operand::Immediate(_) => {}
        }
    }
}

impl Inst {
    pub fn new(kind: Kind, operands: &[Operand], frequency: f32) -> Inst {
        Inst { kind, operands: SmallVec::from_slice(operands), also_reads: 0, also_writes: 0, frequency }
    }

    /// Visits every mention of a variable.
    pub fn visit(&self, mut visitor: impl FnMut(Var, Role)) {
        for mut operand in self.operands.iter().copied() {
            operand.visit_mut(|var, role| visitor(*var, role));
        }
        members(self.also_reads).for_each(|register| visitor(Var::new(register), Role::Read));
        members(self.also_writes).for_each(|register| visitor(Var::new(register), Role::Write));
    }

    pub fn rename(&mut self, mut rename: impl FnMut(Var) -> Var) {
        self.operands.iter_mut().for_each(|operand| operand.visit_mut(|var, _| *var = rename(*var)));
    }

    /// The destination and source of a move.
    pub fn moved(&self) -> Option<(Var, Var)> {
        match self.kind {
            Kind::Move | Kind::Restore => self.operands[0].var().zip(self.operands[1].var()),
            _ => None,
        }
    }
}
