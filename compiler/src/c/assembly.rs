//! A kernel as the wide back end's machine code in a top-level `asm`, which costs the host compiler next to nothing.

use std::fmt::Write;

use iced_x86::{Decoder, DecoderOptions};

use super::Unit;
use crate::MachineCode;
use crate::machine_code::{Symbol, Unwind};

/// By the registers' numbers in instructions.
const DWARF_NUMBERS: [u8; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
const DISPLACEMENT_BYTES: usize = 4;

/// A directive that goes at an offset, in place of so many bytes.
type Insertion = (usize, usize, String);

impl Unit {
    /// Adds the functions, all local, and returns the name of the entry.
    pub(super) fn machine_code(&mut self, code: &MachineCode, name: &str) -> String {
        let mut insertions: Vec<Insertion> = Vec::new();
        for (index, range) in code.functions.iter().enumerate() {
            let symbol = format!("{name}_{index}");
            insertions.push((range.start, 0, format!(".type {symbol},@function\n{symbol}:\n.cfi_startproc")));
            let changes = code.unwinding.iter().filter(|(at, _)| range.start < *at && *at <= range.end);
            insertions.extend(changes.map(|&(at, change)| (at, 0, directive(change))));
            insertions.push((range.end, 0, format!(".cfi_endproc\n.size {symbol},.-{symbol}")));
        }
        insertions.extend(uses_of_addresses(code, name));
        insertions.sort_by_key(|&(at, replaced, _)| (at, replaced));

        // The loader may not write to text, so the addresses lie in data.
        let mut text = format!(".pushsection .data.rel.ro.{name},\"aw\"\n.p2align 3\n.L{name}:\n");
        for relocation in &code.relocations {
            let _ = match relocation.symbol {
                Symbol::Math(function, ty) => writeln!(text, ".quad {}", function.symbol(ty)),
                Symbol::Function(index) => writeln!(text, ".quad {name}_{index}"),
            };
        }
        let _ = writeln!(text, ".popsection\n.pushsection .text.{name},\"ax\",@progbits\n.p2align 6");
        let mut printed = 0;
        for (at, replaced, directive) in insertions {
            for line in code.bytes[printed..at].chunks(256) {
                let bytes: Vec<String> = line.iter().map(u8::to_string).collect();
                let _ = writeln!(text, ".byte {}", bytes.join(","));
            }
            let _ = writeln!(text, "{directive}");
            printed = at + replaced;
        }
        text += ".popsection\n";
        self.text += &format!(
            "__asm__({text:?});\nextern __attribute__((__visibility__(\"hidden\"))) nestwise_code {name}_0;\n"
        );
        format!("{name}_0")
    }
}

fn uses_of_addresses(code: &MachineCode, name: &str) -> Vec<Insertion> {
    let mut uses = Vec::new();
    for range in code.functions.iter().filter(|_| !code.relocations.is_empty()) {
        let mut decoder =
            Decoder::with_ip(64, &code.bytes[range.clone()], range.start as u64, DecoderOptions::NONE);
        while decoder.can_decode() {
            let instruction = decoder.decode();
            let read =
                instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address() as usize);
            if let Some(index) =
                code.relocations.iter().position(|relocation| Some(relocation.offset) == read)
            {
                let within = decoder.get_constant_offsets(&instruction).displacement_offset();
                let directive = format!(".long .L{name}+{}-.-{}", 8 * index, instruction.len() - within);
                uses.push((instruction.ip() as usize + within, DISPLACEMENT_BYTES, directive));
            }
        }
    }
    uses
}

fn directive(change: Unwind) -> String {
    match change {
        Unwind::Pushed(register) => {
            format!(".cfi_adjust_cfa_offset 8\n.cfi_rel_offset {},0", DWARF_NUMBERS[usize::from(register)])
        }
        Unwind::Aligning => ".cfi_def_cfa_register 0".into(),
        Unwind::Aligned { stored_at, pushed } => {
            // An expression of 8 bytes: rsp plus a number in groups of 7 bits, the word there, plus a constant.
            let [a, b, c, d] = [0, 7, 14, 21].map(|shift| stored_at >> shift & 0x7f);
            format!(
                ".cfi_escape 0xf,8,0x77,{},{},{},{d},0x6,0x23,{}",
                a | 0x80,
                b | 0x80,
                c | 0x80,
                8 * (pushed + 1)
            )
        }
        Unwind::Leaving { pushed } => format!(".cfi_remember_state\n.cfi_def_cfa 7,{}", 8 * (pushed + 1)),
        Unwind::Popped => ".cfi_adjust_cfa_offset -8".into(),
        Unwind::Left => ".cfi_restore_state".into(),
    }
}
