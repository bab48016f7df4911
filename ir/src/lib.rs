//! The loop nest, its text form, verifier and reference interpreter. Nothing here is specific to C.
//!
//! Internal to nestwise: this API changes between releases.

mod affine;
mod cond;
mod expr;
mod guard;
mod math;
mod nest;
mod print;
mod types;
mod work;

pub use affine::{Affine, Atom};
pub use cond::Cond;
pub use expr::{Access, BinaryOp, Comparison, Expr, ExprKind, Permissions, UnaryOp};
pub use guard::{Extent, Guard, PARAM_LIMIT, Scan};
pub use math::MathFunction;
pub use nest::{
    Array, ArrayInfo, Counter, CounterInfo, Loop, Nest, Node, Param, ParamInfo, Record, Statement, Storage,
    Stride,
};
pub use types::Type;
