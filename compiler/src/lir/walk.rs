//! Small questions about the parts of the loop IR: what an instruction reads, sets and contains.

use nestwise_ir::{MathFunction, Type};

use crate::lir::{Address, Instr, Reg, Rounding, Shape};

impl Instr {
    /// The registers that the instruction itself reads, leaving aside those inside it.
    pub fn reads(&self) -> Vec<Reg> {
        match self {
            Instr::Set(_, op) => op.operands(),
            Instr::Store { address, value, mask, .. } => {
                address.regs().chain([*value]).chain(*mask).collect()
            }
            Instr::Prefetch(address, _) => address.regs().collect(),
            Instr::If { cond, .. } => vec![*cond],
            Instr::Loop { counter, last, .. } => vec![*counter, *last],
            Instr::Hook { arguments, .. } => arguments.clone(),
            Instr::Return(_) => Vec::new(),
        }
    }

    /// The register that the instruction itself sets.
    pub fn sets(&self) -> Option<Reg> {
        match self {
            Instr::Set(reg, _) | Instr::Loop { counter: reg, .. } => Some(*reg),
            Instr::Hook { result, .. } => *result,
            Instr::Store { .. } | Instr::Prefetch(..) | Instr::If { .. } | Instr::Return(_) => None,
        }
    }

    pub fn blocks(&self) -> [&[Instr]; 2] {
        match self {
            Instr::If { then, otherwise, .. } => [then, otherwise],
            Instr::Loop { body, .. } => [body, &[]],
            _ => [&[], &[]],
        }
    }

    pub fn has_loop(block: &[Instr]) -> bool {
        block.iter().any(|instr| {
            matches!(instr, Instr::Loop { .. }) || instr.blocks().into_iter().any(Instr::has_loop)
        })
    }

    /// Visits each instruction of `block`, then those inside it.
    pub fn visit_all<'a>(block: &'a [Instr], visitor: &mut dyn FnMut(&'a Instr)) {
        for instr in block {
            visitor(instr);
            instr.blocks().into_iter().for_each(|inner| Instr::visit_all(inner, visitor));
        }
    }
}

impl Shape {
    /// The type of a lane; a mask has none.
    pub fn element(self) -> Option<Type> {
        match self {
            Shape::Scalar(ty) | Shape::Vector(ty, _) => Some(ty),
            Shape::Mask(_) => None,
        }
    }

    pub fn lane_count(self) -> u32 {
        match self {
            Shape::Scalar(_) => 1,
            Shape::Vector(_, lanes) | Shape::Mask(lanes) => lanes,
        }
    }
}

impl Address {
    pub fn of_lane(self, element: Type, lane: u32) -> Address {
        Address { offset: self.offset + (lane * element.bytes()) as i32, ..self }
    }
}

impl Rounding {
    pub fn function(self) -> MathFunction {
        match self {
            Rounding::Down => MathFunction::Floor,
            Rounding::Up => MathFunction::Ceil,
            Rounding::TowardsZero => MathFunction::Trunc,
        }
    }
}
