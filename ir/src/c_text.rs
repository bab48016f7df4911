//! How C spells types, comparisons and conditions, for the front end's entry code and for the C back end.

use crate::{Affine, Comparison, Cond, Type};

impl Type {
    pub fn in_c(self) -> &'static str {
        match self {
            Type::I8 => "signed char",
            Type::U8 => "unsigned char",
            Type::I16 => "short",
            Type::U16 => "unsigned short",
            Type::I32 => "int",
            Type::U32 => "unsigned",
            Type::I64 => "long",
            Type::U64 => "unsigned long",
            Type::F32 => "float",
            Type::F64 => "double",
        }
    }
}

impl Comparison {
    pub fn in_c(self) -> &'static str {
        ["==", "!=", "<", "<=", ">", ">="][self as usize]
    }
}

impl Cond {
    pub fn in_c(&self, affine: &dyn Fn(&Affine) -> String) -> String {
        let (parts, operator, neutral) = match self {
            Cond::NonNegative(value) => return format!("({} >= 0)", affine(value)),
            Cond::All(parts) => (parts, " && ", "1"),
            Cond::Any(parts) => (parts, " || ", "0"),
        };
        let parts: Vec<String> = parts.iter().map(|part| part.in_c(affine)).collect();
        if parts.is_empty() { neutral.into() } else { format!("({})", parts.join(operator)) }
    }
}
