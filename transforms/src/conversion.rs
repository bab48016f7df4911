//! How a vector changes its type.

use nestwise_ir::Type;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conversion {
    Direct,
    /// An integer's halves are converted, and added.
    ByHalves,
    /// By halves to `F64`, and from there.
    ThroughDouble,
    LaneByLane,
}

impl Conversion {
    pub fn of(from: Type, to: Type) -> Conversion {
        match (from.promoted(), to.promoted()) {
            (from, to) if from.is_float() == to.is_float() => Conversion::Direct,
            (Type::I32, _) | (_, Type::I32) => Conversion::Direct,
            (Type::I64 | Type::U64, Type::F32) => Conversion::ThroughDouble,
            (Type::U32 | Type::I64 | Type::U64, _) => Conversion::ByHalves,
            _ => Conversion::LaneByLane,
        }
    }
}
