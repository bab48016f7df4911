//! The loop nest, its text form, verifier and reference interpreter. No meaning here is specific to C.
//!
//! Internal to nestwise: this API changes between releases.

mod affine;
pub mod arithmetic;
mod c_text;
mod cond;
mod conditions;
mod entry;
mod expr;
mod guard;
mod interpret;
mod math;
pub mod memory;
mod nest;
mod parse;
mod print;
mod row_by_row;
mod types;
mod verify;
mod work;

pub use affine::{Affine, Atom};
pub use cond::Cond;
pub use entry::{Admits, Dimension, Region};
pub use expr::{Access, BinaryOp, Comparison, Expr, ExprKind, Permissions, UnaryOp};
pub use guard::{Extent, Guard, PARAM_LIMIT, Scan};
pub use interpret::{Event, Interpreter, Pending, Place, interpret};
pub use math::MathFunction;
pub use nest::{
    Array, ArrayInfo, Counter, CounterInfo, Loop, Nest, Node, Param, ParamInfo, Record, Sharing, Statement,
    Storage, Stride,
};
pub use parse::ParseError;
pub use row_by_row::RowByRow;
pub use types::Type;
pub use verify::VerifyError;
