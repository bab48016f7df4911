//! Finds the encoding of a mnemonic that takes given operands, in iced-x86's own tables.

use std::sync::LazyLock;

use iced_x86::{Code, EncodingKind, Mnemonic, OpCodeOperandKind, OpKind};
use smallvec::SmallVec;

use super::mir::{Class, Operand, Program, Var};

/// What matters about an operand in choosing an encoding. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    Register(Class, u8),
    Memory {
        bytes: u8,
        broadcast: bool,
    },
    /// Memory indexed by a vector of this size.
    Gathered(u8),
    Immediate(i64),
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub patterns: SmallVec<[Pattern; 4]>,
    pub needs_evex: bool,
}

impl Signature {
    /// `is_high` tells the variables that only EVEX can name.
    pub fn of(
        program: &Program,
        operands: &[Operand],
        in_memory: impl Fn(Var) -> bool,
        is_high: impl Fn(Var) -> bool,
    ) -> Signature {
        let mut signature = Signature::default();
        for &operand in operands {
            signature.patterns.push(match operand {
                Operand::Var { var, bytes, .. } if in_memory(var) => {
                    Pattern::Memory { bytes: bytes.min(program.vars[var].bytes), broadcast: false }
                }
                Operand::Var { var, bytes, .. } => match program.vars[var].class {
                    Class::General => Pattern::Register(Class::General, bytes),
                    Class::Mask => Pattern::Register(Class::Mask, 2),
                    Class::Vector => {
                        signature.needs_evex |= is_high(var);
                        Pattern::Register(Class::Vector, bytes.max(16))
                    }
                },
                Operand::Memory(memory) => match memory.index.map(|(index, _)| program.vars[index]) {
                    Some(index) if index.class == Class::Vector => Pattern::Gathered(index.bytes),
                    _ => Pattern::Memory { bytes: memory.bytes, broadcast: memory.broadcast },
                },
                Operand::Immediate(value) => Pattern::Immediate(value),
                Operand::Mask { .. } => {
                    signature.needs_evex = true;
                    continue;
                }
            });
        }
        signature
    }
}

pub struct Form {
    pub code: Code,
    /// How an immediate operand, if there is one, is encoded.
    pub immediate: OpKind,
    evex: bool,
    memory_bytes: u8,
    broadcast_bytes: u8,
    slots: SmallVec<[Slot; 4]>,
}

#[derive(Clone, Copy)]
enum Slot {
    Register(Class, u8),
    RegisterOrMemory(Class, u8),
    Memory,
    Gathered(u8),
    /// With so many bits, extended by the sign.
    Immediate(u32),
}

/// The shortest form, if there is any. Without `evex` only those that AVX2 has are considered.
pub fn find(mnemonic: Mnemonic, signature: &Signature, evex: bool) -> Option<&'static Form> {
    static FORMS: LazyLock<Vec<Vec<Form>>> = LazyLock::new(forms_by_mnemonic);
    FORMS[mnemonic as usize].iter().find(|form| {
        (if form.evex { evex } else { !signature.needs_evex })
            && form.slots.len() == signature.patterns.len()
            && form.slots.iter().zip(&signature.patterns).all(|(&slot, &pattern)| form.takes(slot, pattern))
    })
}

impl Form {
    fn takes(&self, slot: Slot, pattern: Pattern) -> bool {
        match (slot, pattern) {
            (
                Slot::Register(class, size) | Slot::RegisterOrMemory(class, size),
                Pattern::Register(of, bytes),
            ) => (class, size) == (of, bytes),
            (Slot::Memory | Slot::RegisterOrMemory(..), Pattern::Memory { bytes, broadcast }) => {
                bytes == if broadcast { self.broadcast_bytes } else { self.memory_bytes }
            }
            (Slot::Gathered(size), Pattern::Gathered(bytes)) => size == bytes,
            (Slot::Immediate(bits), Pattern::Immediate(value)) => {
                value << (64 - bits) >> (64 - bits) == value
            }
            _ => false,
        }
    }
}

fn forms_by_mnemonic() -> Vec<Vec<Form>> {
    let mut table: Vec<Vec<Form>> = Mnemonic::values().map(|_| Vec::new()).collect();
    for code in Code::values() {
        let info = code.op_code();
        let known = matches!(info.encoding(), EncodingKind::Legacy | EncodingKind::VEX | EncodingKind::EVEX);
        let slots = info.op_kinds().iter().map(|&kind| slot(kind)).collect();
        if let (true, Some(slots)) = (known && info.mode64() && info.is_instruction(), slots) {
            let immediate = info.op_kinds().iter().find_map(|&kind| immediate(kind));
            table[code.mnemonic() as usize].push(Form {
                code,
                immediate: immediate.map_or(OpKind::Immediate8, |(kind, _)| kind),
                evex: info.encoding() == EncodingKind::EVEX,
                memory_bytes: info.memory_size().size() as u8,
                broadcast_bytes: info.broadcast_memory_size().size() as u8,
                slots,
            });
        }
    }
    let immediate_bits = |form: &Form| match form.slots.last() {
        Some(&Slot::Immediate(bits)) => bits,
        _ => 0,
    };
    table.iter_mut().for_each(|forms| forms.sort_by_key(|form| (form.evex, immediate_bits(form))));
    table
}

fn slot(kind: OpCodeOperandKind) -> Option<Slot> {
    use Class::{General, Mask, Vector};
    use OpCodeOperandKind as K;
    Some(match kind {
        K::cl | K::r8_reg => Slot::Register(General, 1),
        K::r16_reg => Slot::Register(General, 2),
        K::r32_reg | K::r32_rm | K::r32_opcode => Slot::Register(General, 4),
        K::r64_reg | K::r64_rm | K::r64_opcode => Slot::Register(General, 8),
        K::xmm_reg | K::xmm_rm | K::xmm_vvvv | K::xmm_is4 => Slot::Register(Vector, 16),
        K::ymm_reg | K::ymm_rm | K::ymm_vvvv | K::ymm_is4 => Slot::Register(Vector, 32),
        K::zmm_reg | K::zmm_rm | K::zmm_vvvv => Slot::Register(Vector, 64),
        K::k_reg | K::k_rm | K::k_vvvv => Slot::Register(Mask, 2),
        K::r8_or_mem => Slot::RegisterOrMemory(General, 1),
        K::r16_or_mem => Slot::RegisterOrMemory(General, 2),
        K::r32_or_mem => Slot::RegisterOrMemory(General, 4),
        K::r64_or_mem => Slot::RegisterOrMemory(General, 8),
        K::xmm_or_mem => Slot::RegisterOrMemory(Vector, 16),
        K::ymm_or_mem => Slot::RegisterOrMemory(Vector, 32),
        K::zmm_or_mem => Slot::RegisterOrMemory(Vector, 64),
        K::k_or_mem => Slot::RegisterOrMemory(Mask, 2),
        K::mem => Slot::Memory,
        K::mem_vsib32x | K::mem_vsib64x => Slot::Gathered(16),
        K::mem_vsib32y | K::mem_vsib64y => Slot::Gathered(32),
        K::mem_vsib32z | K::mem_vsib64z => Slot::Gathered(64),
        _ => Slot::Immediate(immediate(kind)?.1),
    })
}

fn immediate(kind: OpCodeOperandKind) -> Option<(OpKind, u32)> {
    Some(match kind {
        // Its bits are fields or a count, never a signed number, so 255 must fit.
        OpCodeOperandKind::imm8 => (OpKind::Immediate8, 9),
        OpCodeOperandKind::imm8sex32 => (OpKind::Immediate8to32, 8),
        OpCodeOperandKind::imm8sex64 => (OpKind::Immediate8to64, 8),
        OpCodeOperandKind::imm32 => (OpKind::Immediate32, 32),
        OpCodeOperandKind::imm32sex64 => (OpKind::Immediate32to64, 32),
        OpCodeOperandKind::imm64 => (OpKind::Immediate64, 64),
        _ => return None,
    })
}
