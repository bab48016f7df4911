//! How x86 spells the operations on parts of lanes.

use iced_x86::Mnemonic::{self, *};

use crate::lir::PackedOp;

pub fn mnemonic(op: PackedOp) -> Mnemonic {
    match op {
        PackedOp::Add => Vpaddw,
        PackedOp::Sub => Vpsubw,
        PackedOp::Mul => Vpmullw,
        PackedOp::MulHigh => Vpmulhuw,
        PackedOp::Min { is_signed } => [Vpminuw, Vpminsw][usize::from(is_signed)],
        PackedOp::Max { is_signed } => [Vpmaxuw, Vpmaxsw][usize::from(is_signed)],
        PackedOp::Shr { is_signed, .. } => [Vpsrlw, Vpsraw][usize::from(is_signed)],
        PackedOp::SumOfProducts => Vpmaddwd,
        PackedOp::SumOfDistances => Vpsadbw,
    }
}
