//! The vector loop IR: structured loops over typed registers, explicit enough that a back end only prints.
//!
//! Lowering has already unrolled, shared common values, hoisted invariants and split into lanes what
//! vector units lack, so the operations below list exactly what a back end must implement.

use cranelift_entity::{PrimaryMap, entity_impl};
use nestwise_ir::{BinaryOp, Comparison, MathFunction, Type, UnaryOp};
pub use nestwise_transforms::PackedOp;
use serde::{Deserialize, Serialize};

use crate::Isa;
use crate::host::Hook;

/// The code for one nest. Function 0 is the entry; the others are tasks. All are [`crate::host::Code`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub isa: Isa,
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub regs: PrimaryMap<Reg, Shape>,
    /// The size of the area that [`Op::Stack`] points to, which is aligned to 64 bytes.
    pub stack_bytes: u32,
    /// Ends in a `Return`.
    pub body: Vec<Instr>,
}

/// A variable. Most are set once, but any may be set again; each is set before it is read on every path.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reg(u32);
entity_impl!(Reg, "r");

/// Registers hold only types of four and eight bytes; [`Op::Packed`] works on parts of them. Addresses are `I64`.
///
/// A vector is as wide as the instruction set's, or half that: four-byte lanes in a loop that also has
/// eight-byte ones. The operands of one operation have equally many lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Shape {
    Scalar(Type),
    Vector(Type, u32),
    /// A truth value for each of so many lanes. A scalar truth value is an `I32` that is 0 or 1.
    Mask(u32),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Instr {
    Set(Reg, Op),
    /// Truncates to `element` if that is narrower. Lanes outside the mask are not touched and cannot fault.
    /// Narrow elements are never stored under a mask.
    Store {
        element: Type,
        address: Address,
        value: Reg,
        mask: Option<Reg>,
    },
    /// A hint that the line will soon be wanted in this cache. Any address will do.
    Prefetch(Address, Cache),
    /// Runs `then` when the `I32` is not 0.
    If {
        cond: Reg,
        then: Vec<Instr>,
        otherwise: Vec<Instr>,
    },
    /// `while counter <= last { body; counter += step }` on signed `I64`s. The counter is set beforehand and
    /// may be read afterwards. `step` is not negative; only when it is 0 does the body set the counter.
    Loop {
        counter: Reg,
        last: Reg,
        step: i64,
        body: Vec<Instr>,
    },
    /// The arguments follow the host table, and are `I64` like the result.
    Hook {
        hook: Hook,
        arguments: Vec<Reg>,
        result: Option<Reg>,
    },
    Return(i64),
}

/// By its level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cache {
    First,
    Second,
}

/// `base + index * scale + offset`, with a scale of 1, 2, 4 or 8. It need not be aligned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Address {
    pub base: Reg,
    pub index: Option<(Reg, u8)>,
    pub offset: i32,
}

/// The shape of the result is that of the register being set.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// A scalar: the bits of a float, or an integer as `Type::wrap` leaves it.
    Constant(u64),
    Argument(Argument),
    Stack,
    /// The address of the kernel's function with this index.
    Function(usize),
    Copy(Reg),
    Unary(UnaryOp, Reg),
    /// As in the nest IR. Integer `Div` and `Rem` are scalar only. Masks take `And`, `Or` and `Xor`.
    /// A shift by the width of the type or more gives any value.
    Binary(BinaryOp, Reg, Reg),
    /// On `I32` vectors, and not in [`Isa::Baseline`].
    Packed(PackedOp, Reg, Reg),
    /// `a * b + c`, rounded once; with `negate_product`, `-(a * b) + c`.
    Fma {
        a: Reg,
        b: Reg,
        c: Reg,
        negate_product: bool,
    },
    /// Never sets `errno`.
    Sqrt(Reg),
    /// Rounds a float to a whole number.
    Round(Rounding, Reg),
    /// A call into the math library, on scalars only.
    Call(MathFunction, Vec<Reg>),
    /// Scalars give an `I32` that is 0 or 1, vectors a mask.
    Compare(Comparison, Reg, Reg),
    /// An `I32` that is not 0 chooses the first of two scalars; a mask chooses among the lanes of vectors.
    Select(Reg, Reg, Reg),
    /// The opposite mask.
    Not(Reg),
    /// As in the nest IR; a float out of range gives any value. Vectors convert between floats, between
    /// integers, and between floats and `I32`; scalars between all types.
    Convert(Reg),
    /// The same bits as another type of the same size.
    Bitcast(Reg),
    /// A scalar in every lane.
    Broadcast(Reg),
    /// The integer vector 0, 1, 2, …
    Iota,
    /// A vector from one scalar for each lane.
    FromLanes(Vec<Reg>),
    Lane(Reg, u32),
    /// Picks each lane from those of the first vector followed by those of the second.
    Shuffle(Reg, Reg, Vec<u8>),
    /// An `I32` with bit `n` set when lane `n` of the mask is.
    MaskBits(Reg),
    /// Consecutive elements, extended if `element` is narrower. Lanes outside the mask are 0 and cannot
    /// fault. Narrow elements are never loaded under a mask.
    Load {
        element: Type,
        address: Address,
        mask: Option<Reg>,
    },
    /// Each lane from `base + offsets[lane]`, with `I32` or `I64` offsets in bytes, and masked like `Load`.
    Gather {
        base: Reg,
        offsets: Reg,
        mask: Option<Reg>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Argument {
    Env,
    Index,
    Worker,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Rounding {
    Down,
    Up,
    TowardsZero,
}

impl Kernel {
    pub fn calls(&self, wanted: Hook) -> bool {
        let mut found = false;
        Instr::visit_all(&self.functions[0].body, &mut |instr| {
            found |= matches!(instr, Instr::Hook { hook, .. } if *hook == wanted);
        });
        found
    }
}

impl Op {
    pub fn operands(&self) -> Vec<Reg> {
        match self {
            Op::Constant(_) | Op::Argument(_) | Op::Stack | Op::Function(_) | Op::Iota => Vec::new(),
            Op::Copy(a)
            | Op::Unary(_, a)
            | Op::Sqrt(a)
            | Op::Round(_, a)
            | Op::Not(a)
            | Op::Convert(a)
            | Op::Bitcast(a)
            | Op::Broadcast(a)
            | Op::Lane(a, _)
            | Op::MaskBits(a) => vec![*a],
            Op::Binary(_, a, b) | Op::Packed(_, a, b) | Op::Compare(_, a, b) | Op::Shuffle(a, b, _) => {
                vec![*a, *b]
            }
            Op::Fma { a, b, c, .. } | Op::Select(a, b, c) => vec![*a, *b, *c],
            Op::Call(_, regs) | Op::FromLanes(regs) => regs.clone(),
            Op::Load { address, mask, .. } => address.regs().chain(*mask).collect(),
            Op::Gather { base, offsets, mask } => [*base, *offsets].into_iter().chain(*mask).collect(),
        }
    }
}

impl Address {
    pub fn regs(self) -> impl Iterator<Item = Reg> {
        [self.base].into_iter().chain(self.index.map(|(index, _)| index))
    }
}
