//! The values that statements compute.

use serde::{Deserialize, Serialize};

use crate::{Affine, Array, Cond, MathFunction, Param, Type};

/// Evaluating an expression changes nothing but `errno`. Every conversion is explicit.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Expr {
    pub ty: Type,
    pub kind: ExprKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ExprKind {
    /// The bits of a float, or an integer as [`Type::wrap`] leaves it.
    Constant(u64),
    Param(Param),
    /// An affine value, wrapped into the integer type of the expression.
    Index(Affine),
    /// 1 or 0, as an `I32`.
    Test(Cond),
    Load(Access),
    Unary(UnaryOp, Box<Expr>),
    /// Both operands have the type of the result, a shift's count too. Integers wrap.
    Binary(BinaryOp, Permissions, Box<Expr>, Box<Expr>),
    /// 1 or 0, as an `I32`. The operands have one type.
    Compare(Comparison, Box<Expr>, Box<Expr>),
    /// Evaluates only the second operand when the first, an `I32`, is not 0, else only the third.
    Select(Box<Expr>, Box<Expr>, Box<Expr>),
    /// Integers wrap; floats truncate towards zero to integers, and round to floats.
    Convert(Box<Expr>),
    /// The arguments have the type of the result, `F32` or `F64`.
    Call(MathFunction, Permissions, Vec<Expr>),
}

/// One element of an array. A scalar is an array without subscripts.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Access {
    pub array: Array,
    pub subscripts: Vec<Affine>,
}

/// What the compiler flags allow one floating-point operation. The default allows nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Permissions {
    /// A sum and a product that both have this may fuse.
    pub contract: bool,
    /// A chain of these sums or products may be reordered.
    pub reassociate: bool,
    /// A call need not set `errno`.
    pub ignore_errno: bool,
    /// A call may go to a vector library whose last bits differ.
    pub approximate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum UnaryOp {
    Neg,
    /// Of a float or a signed integer.
    Abs,
}

/// `Div`, `Rem` and `Shr` follow the signedness of the type; division truncates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    /// Exactly `a < b ? a : b`, also for NaN and signed zeros.
    Min,
    /// Exactly `a > b ? a : b`.
    Max,
}

/// With a NaN only `Ne` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Comparison {
    /// Holds where this does not, unless an order is asked of a NaN.
    pub fn opposite(self) -> Comparison {
        use Comparison::*;
        [Ne, Eq, Ge, Gt, Le, Lt][self as usize]
    }
}

impl Access {
    pub fn scalar(array: Array) -> Access {
        Access { array, subscripts: Vec::new() }
    }

    pub fn map(&self, change: &mut dyn FnMut(&Affine) -> Affine) -> Access {
        Access { array: self.array, subscripts: self.subscripts.iter().map(change).collect() }
    }
}

impl Expr {
    pub fn integer(ty: Type, value: i64) -> Expr {
        Expr { ty, kind: ExprKind::Constant(ty.wrap(value) as u64) }
    }

    pub fn float(ty: Type, value: f64) -> Expr {
        let bits = if ty == Type::F32 { u64::from((value as f32).to_bits()) } else { value.to_bits() };
        Expr { ty, kind: ExprKind::Constant(bits) }
    }

    pub fn load(ty: Type, access: Access) -> Expr {
        Expr { ty, kind: ExprKind::Load(access) }
    }

    pub fn binary(op: BinaryOp, permissions: Permissions, a: Expr, b: Expr) -> Expr {
        Expr { ty: a.ty, kind: ExprKind::Binary(op, permissions, Box::new(a), Box::new(b)) }
    }

    pub fn compare(comparison: Comparison, a: Expr, b: Expr) -> Expr {
        Expr { ty: Type::I32, kind: ExprKind::Compare(comparison, Box::new(a), Box::new(b)) }
    }

    pub fn select(cond: Expr, then: Expr, otherwise: Expr) -> Expr {
        Expr { ty: then.ty, kind: ExprKind::Select(Box::new(cond), Box::new(then), Box::new(otherwise)) }
    }

    pub fn convert(self, ty: Type) -> Expr {
        if self.ty == ty { self } else { Expr { ty, kind: ExprKind::Convert(Box::new(self)) } }
    }

    pub fn as_float(&self) -> Option<f64> {
        match self.kind {
            ExprKind::Constant(word) if self.ty.is_float() => Some(self.ty.float_value(word)),
            _ => None,
        }
    }

    pub fn is_sum(&self) -> bool {
        matches!(self.kind, ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, ..))
    }

    /// The `x` of `isnan(x) ? y : x`, if `y` takes some work. Few values are NaN, so that is seldom done.
    pub fn mended_value(&self) -> Option<&Expr> {
        let ExprKind::Select(test, mend, value) = &self.kind else { return None };
        let tests_value =
            matches!(&test.kind, ExprKind::Compare(Comparison::Ne, a, b) if a == value && b == value);
        (tests_value && self.ty.is_float() && matches!(mend.kind, ExprKind::Select(..))).then_some(value)
    }

    pub fn operands(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Unary(_, a) | ExprKind::Convert(a) => vec![a],
            ExprKind::Binary(_, _, a, b) | ExprKind::Compare(_, a, b) => vec![a, b],
            ExprKind::Select(cond, a, b) => vec![cond, a, b],
            ExprKind::Call(_, _, arguments) => arguments.iter().collect(),
            _ => Vec::new(),
        }
    }

    pub fn operands_mut(&mut self) -> Vec<&mut Expr> {
        match &mut self.kind {
            ExprKind::Unary(_, a) | ExprKind::Convert(a) => vec![a],
            ExprKind::Binary(_, _, a, b) | ExprKind::Compare(_, a, b) => vec![a, b],
            ExprKind::Select(cond, a, b) => vec![cond, a, b],
            ExprKind::Call(_, _, arguments) => arguments.iter_mut().collect(),
            _ => Vec::new(),
        }
    }

    /// Visits this expression, then those inside it.
    pub fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a Expr)) {
        visitor(self);
        self.operands().into_iter().for_each(|operand| operand.visit(visitor));
    }

    /// Visits the expressions inside this one, then this one.
    pub fn visit_mut(&mut self, visitor: &mut dyn FnMut(&mut Expr)) {
        self.operands_mut().into_iter().for_each(|operand| operand.visit_mut(visitor));
        visitor(self);
    }

    /// Changes every subscript, index value and side of a test.
    pub fn map_affine(&mut self, change: &mut dyn FnMut(&Affine) -> Affine) {
        self.visit_mut(&mut |expr| match &mut expr.kind {
            ExprKind::Index(value) => *value = change(value),
            ExprKind::Test(cond) => *cond = cond.map(change),
            ExprKind::Load(access) => *access = access.map(change),
            _ => {}
        });
    }
}
