//! What the builder knows about a value.

use nestwise_ir::{Affine, Cond, Expr, Param, Type};

use super::Variable;
use super::poly::Poly;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Number(Number),
    /// The real part and the imaginary one.
    Complex(Box<[Expr; 2]>),
    Pointer(Pointer),
    /// The struct at this address.
    Record(Pointer),
    Void,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Number {
    /// Always right, and used where the number is data.
    pub expr: Expr,
    /// Used where an integer is a subscript, a bound or part of a condition on counters.
    pub index: Option<Index>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Index {
    pub poly: Poly,
    /// The value is `poly` itself. Otherwise it is `poly` wrapped into its type.
    pub exact: bool,
    /// What has to be assumed, but only if this form is used.
    pub needs: Vec<Cond>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    pub base: Base,
    /// The address is the base, plus each index times its stride, plus the member's offset.
    pub dimensions: Vec<Dimension>,
    pub member: Option<Member>,
    pub needs: Vec<Cond>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Entry(Param),
    Row(Table, Affine),
    /// An index into the builder's locals.
    Local(usize),
    /// A copy of a scalar that is declared outside the nest.
    Copy(Variable),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    /// The program's own, at this address.
    Memory(Param),
    /// Made on entry from these addresses, for buffers that take turns.
    Built(Vec<Param>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dimension {
    /// In bytes.
    pub stride: Poly,
    pub index: Poly,
    /// It is a dimension of an array type, not the result of pointer arithmetic.
    pub declared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    /// How many dimensions select the struct; the others are inside it.
    pub outer: usize,
    pub record_bytes: i64,
    pub offset: i64,
}

/// Memory that the draft mentions. Its place in the builder's table is its number as a draft array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// One element. An access to it has no subscripts until all have been seen and shapes are chosen.
    Element(Pointer, Type),
    /// An array of indices, with one dimension or with rows of so many bytes.
    Indices { base: Param, address: Poly, row: Option<Param>, stride: i64, ty: Type },
}

impl Index {
    pub fn exact(poly: impl Into<Poly>) -> Index {
        Index { poly: poly.into(), exact: true, needs: Vec::new() }
    }
}

impl From<Base> for Pointer {
    fn from(base: Base) -> Pointer {
        Pointer { base, dimensions: Vec::new(), member: None, needs: Vec::new() }
    }
}

impl Pointer {
    pub fn advanced(mut self, index: Poly, stride: Poly) -> Pointer {
        let outer = self.member.map_or(0, |member| member.outer);
        match self.dimensions[outer..].last_mut() {
            _ if index.is_zero() && outer > 0 => {}
            Some(last) if last.stride == stride => last.index = std::mem::take(&mut last.index) + index,
            _ if index.is_zero() && !matches!(self.base, Base::Entry(_) | Base::Row(..)) => {}
            _ => self.dimensions.push(Dimension { stride, index, declared: false }),
        }
        self
    }

    /// The first element of the array that is here.
    pub fn decayed(mut self, stride: Poly) -> Pointer {
        self.dimensions.push(Dimension { stride, index: Poly::default(), declared: true });
        self
    }

    pub fn at_member(mut self, record_bytes: i64, offset: i64) -> Pointer {
        let outer = self.dimensions.len();
        self.member.get_or_insert(Member { outer, record_bytes, offset: 0 }).offset += offset;
        self
    }

    pub fn member_offset(&self) -> i64 {
        self.member.map_or(0, |member| member.offset)
    }

    /// In bytes from the base.
    pub fn offset(&self) -> Poly {
        bytes(&self.dimensions) + i128::from(self.member_offset())
    }

    /// The dimensions that select a struct, and those inside it. Without a member all are inside.
    pub fn around_member(&self) -> (&[Dimension], &[Dimension]) {
        self.dimensions.split_at(self.member.map_or(0, |member| member.outer))
    }
}

pub fn bytes(dimensions: &[Dimension]) -> Poly {
    dimensions.iter().map(|dimension| dimension.index.clone() * dimension.stride.clone()).sum()
}
