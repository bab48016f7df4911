//! Generated code in a form that can be stored, and loaded at any address.

use std::fmt::Write;
use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};
use nestwise_ir::{MathFunction, Type};
use serde::{Deserialize, Serialize};

use crate::Isa;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MachineCode {
    pub(crate) isa: Isa,
    /// Instructions and constants, to be placed at a multiple of 64.
    pub(crate) bytes: Vec<u8>,
    /// Where each function's instructions are. The first is the entry.
    pub(crate) functions: Vec<Range<usize>>,
    pub(crate) relocations: Vec<Relocation>,
    /// In order, each with the offset from which it holds. Only the wide back end has them.
    pub(crate) unwinding: Vec<(usize, Unwind)>,
}

/// A change in how a debugger finds the caller's frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Unwind {
    /// With the register's number in instructions.
    Pushed(u8),
    /// `rax` has the stack pointer from after the pushes.
    Aligning,
    /// That value lies so far above the stack pointer.
    Aligned {
        stored_at: u32,
        pushed: u8,
    },
    /// The stack pointer has that value again.
    Leaving {
        pushed: u8,
    },
    Popped,
    /// What follows a return is in the aligned frame again.
    Left,
}

/// The eight bytes at `offset` are to hold the address of `symbol`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Relocation {
    pub offset: usize,
    pub symbol: Symbol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Symbol {
    Math(MathFunction, Type),
    Function(usize),
}

impl MachineCode {
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Intel syntax, with offsets for addresses. Code for other processors is shown as words.
    pub fn disassemble(&self) -> String {
        let mut text = String::new();
        for (index, range) in self.functions.iter().enumerate() {
            let _ = writeln!(text, "function {index}:");
            let bytes = &self.bytes[range.clone()];
            if self.isa == Isa::Baseline && !cfg!(target_arch = "x86_64") {
                for (word, offset) in bytes.as_chunks().0.iter().zip(range.clone().step_by(4)) {
                    let _ = writeln!(text, "{offset:6x}  .word {:#010x}", u32::from_le_bytes(*word));
                }
            } else {
                self.disassemble_x86(bytes, range.start, &mut text);
            }
        }
        text
    }

    fn disassemble_x86(&self, bytes: &[u8], start: usize, text: &mut String) {
        let mut formatter = IntelFormatter::new();
        let options = formatter.options_mut();
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_branch_leading_zeros(false);
        options.set_show_branch_size(false);
        options.set_space_after_operand_separator(true);
        for instruction in Decoder::with_ip(64, bytes, start as u64, DecoderOptions::NONE) {
            let _ = write!(text, "{:6x}  ", instruction.ip());
            formatter.format(&instruction, text);
            let named = self.relocations.iter().find(|relocation| {
                let at = relocation.offset as u64;
                (instruction.ip()..instruction.next_ip()).contains(&at)
                    || instruction.is_ip_rel_memory_operand() && instruction.ip_rel_memory_address() == at
            });
            let _ = match named.map(|relocation| relocation.symbol) {
                Some(Symbol::Math(function, ty)) => writeln!(text, "  ; {}", function.symbol(ty)),
                Some(Symbol::Function(index)) => writeln!(text, "  ; function {index}"),
                None => writeln!(text),
            };
        }
    }
}
