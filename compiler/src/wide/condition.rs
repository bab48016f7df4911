//! How x86 spells conditions: as flags, and as the immediates of vector instructions.

use iced_x86::{Code, Mnemonic};
use nestwise_ir::{Comparison, Type};

use crate::lir::Rounding;

/// Each is next to its opposite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Equal,
    NotEqual,
    Less,
    GreaterOrEqual,
    LessOrEqual,
    Greater,
    Below,
    AboveOrEqual,
    BelowOrEqual,
    Above,
}

const CONDITIONS: [(Condition, Mnemonic, Mnemonic, [Code; 2]); 10] = {
    use {Code::*, Condition::*, Mnemonic::*};
    [
        (Equal, Sete, Cmove, [Je_rel32_64, Je_rel8_64]),
        (NotEqual, Setne, Cmovne, [Jne_rel32_64, Jne_rel8_64]),
        (Less, Setl, Cmovl, [Jl_rel32_64, Jl_rel8_64]),
        (GreaterOrEqual, Setge, Cmovge, [Jge_rel32_64, Jge_rel8_64]),
        (LessOrEqual, Setle, Cmovle, [Jle_rel32_64, Jle_rel8_64]),
        (Greater, Setg, Cmovg, [Jg_rel32_64, Jg_rel8_64]),
        (Below, Setb, Cmovb, [Jb_rel32_64, Jb_rel8_64]),
        (AboveOrEqual, Setae, Cmovae, [Jae_rel32_64, Jae_rel8_64]),
        (BelowOrEqual, Setbe, Cmovbe, [Jbe_rel32_64, Jbe_rel8_64]),
        (Above, Seta, Cmova, [Ja_rel32_64, Ja_rel8_64]),
    ]
};

impl Condition {
    /// What holds after `cmp` of two integers.
    pub fn of(comparison: Comparison, ty: Type) -> Condition {
        let variants = match comparison {
            Comparison::Eq => [Condition::Equal; 2],
            Comparison::Ne => [Condition::NotEqual; 2],
            Comparison::Lt => [Condition::Less, Condition::Below],
            Comparison::Le => [Condition::LessOrEqual, Condition::BelowOrEqual],
            Comparison::Gt => [Condition::Greater, Condition::Above],
            Comparison::Ge => [Condition::GreaterOrEqual, Condition::AboveOrEqual],
        };
        variants[usize::from(ty.is_unsigned())]
    }

    pub fn opposite(self) -> Condition {
        CONDITIONS[self as usize ^ 1].0
    }

    pub fn set_if(self) -> Mnemonic {
        CONDITIONS[self as usize].1
    }

    pub fn move_if(self) -> Mnemonic {
        CONDITIONS[self as usize].2
    }

    /// The long form and the short one.
    pub fn jumps(self) -> [Code; 2] {
        CONDITIONS[self as usize].3
    }
}

/// The immediate of `vcmpps` and its kin.
pub fn float_predicate(comparison: Comparison) -> u8 {
    match comparison {
        Comparison::Gt => 14,
        Comparison::Ge => 13,
        _ => integer_predicate(comparison),
    }
}

/// The immediate of `vpcmpd` and its kin.
pub fn integer_predicate(comparison: Comparison) -> u8 {
    match comparison {
        Comparison::Eq => 0,
        Comparison::Lt => 1,
        Comparison::Le => 2,
        Comparison::Ne => 4,
        Comparison::Ge => 5,
        Comparison::Gt => 6,
    }
}

/// The immediate of `vroundps` and its kin, which does not raise the inexact flag.
pub fn rounding_mode(rounding: Rounding) -> u8 {
    match rounding {
        Rounding::Down => 9,
        Rounding::Up => 10,
        Rounding::TowardsZero => 11,
    }
}
