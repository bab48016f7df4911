//! The types of values.

use serde::{Deserialize, Serialize};

/// Arithmetic is on types of four and eight bytes; narrower ones are only loaded, stored and converted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Type {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

impl Type {
    pub const ALL: [Type; 10] = {
        use Type::*;
        [I8, U8, I16, U16, I32, U32, I64, U64, F32, F64]
    };

    pub fn bytes(self) -> u32 {
        match self {
            Type::I8 | Type::U8 => 1,
            Type::I16 | Type::U16 => 2,
            Type::I32 | Type::U32 | Type::F32 => 4,
            Type::I64 | Type::U64 | Type::F64 => 8,
        }
    }

    /// Of a word that holds this floating-point type.
    pub fn float_value(self, word: u64) -> f64 {
        if self == Type::F32 { f32::from_bits(word as u32).into() } else { f64::from_bits(word) }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Type::U8 | Type::U16 | Type::U32 | Type::U64)
    }

    /// The type that holds a value of this one in a register.
    pub fn promoted(self) -> Type {
        if self.bytes() < 4 { Type::I32 } else { self }
    }

    /// Wraps an integer into this type's range. `U64` keeps its bits.
    pub fn wrap(self, value: i64) -> i64 {
        let spare = 64 - 8 * self.bytes();
        if self.is_unsigned() { ((value as u64) << spare >> spare) as i64 } else { value << spare >> spare }
    }

    pub fn name(self) -> &'static str {
        ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64"][self as usize]
    }
}
