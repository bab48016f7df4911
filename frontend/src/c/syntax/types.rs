//! C's types on a machine with 64-bit `long` and pointers. The rewritten file checks these beliefs.

use std::cell::OnceCell;
use std::rc::Rc;

use cranelift_entity::{PrimaryMap, entity_impl};
use nestwise_ir::Type as Number;

use super::ast::{Expr, Variable};

#[derive(Clone, Debug)]
pub enum Type<'a> {
    Void,
    Bool,
    Number(Number),
    /// Of two floats.
    Complex(Number),
    Pointer(Rc<Type<'a>>),
    Array(Rc<Type<'a>>, Length<'a>),
    Function(Rc<Type<'a>>),
    Record(Record),
    /// Left to the host compiler: what to call it in a message, and its layout if that is known.
    Opaque(&'static str, Option<Layout>),
}

#[derive(Clone, Debug)]
pub enum Length<'a> {
    Fixed(i64),
    Variable(Rc<VariableLength<'a>>),
    Unknown,
}

#[derive(Debug)]
pub struct VariableLength<'a> {
    pub expr: Expr<'a>,
    /// A variable that has this array type after so many `*`, so that `sizeof` can recover the length.
    pub witness: OnceCell<(Variable, usize)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub bytes: i64,
    pub alignment: i64,
}

/// A struct or union.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Record(u32);
entity_impl!(Record, "record");

pub type Records<'a> = PrimaryMap<Record, RecordInfo<'a>>;

#[derive(Debug, Default)]
pub struct RecordInfo<'a> {
    /// With the members of anonymous members in their place.
    pub fields: Vec<Field<'a>>,
    pub layout: Option<Layout>,
    /// Some fields share memory.
    pub overlaid: bool,
    /// Something in it may have another alignment than its type's own.
    pub realigned: bool,
    pub names: Vec<TypeName<'a>>,
    /// The token after its definition.
    pub complete_at: usize,
}

/// A tag, or without a keyword a typedef.
#[derive(Debug)]
pub struct TypeName<'a> {
    pub keyword: Option<&'a str>,
    pub name: &'a str,
    /// The token at which its scope starts.
    pub declared_at: usize,
    pub file_scope: bool,
}

#[derive(Clone, Debug)]
pub struct Field<'a> {
    pub name: &'a str,
    pub ty: Type<'a>,
    pub offset: Option<i64>,
}

impl<'a> Type<'a> {
    pub const INT: Type<'static> = Type::Number(Number::I32);
    pub const UNKNOWN: Type<'static> = Type::Opaque("a type that is not modelled", None);

    /// How a value of an arithmetic type is stored.
    pub fn number(&self) -> Option<Number> {
        match self {
            Type::Bool => Some(Number::U8),
            Type::Number(number) => Some(*number),
            _ => None,
        }
    }

    /// The same, or each part of a complex number.
    pub fn real(&self) -> Option<Number> {
        if let Type::Complex(part) = self { Some(*part) } else { self.number() }
    }

    pub fn is_complex(&self) -> bool {
        matches!(self, Type::Complex(_))
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self, Type::Bool | Type::Number(_) | Type::Pointer(_))
    }

    /// What `*` gives.
    pub fn pointee(&self) -> Option<&Type<'a>> {
        match self {
            Type::Pointer(inner) | Type::Array(inner, _) => Some(inner),
            _ => None,
        }
    }

    /// The type inside any number of array dimensions.
    pub fn element(&self) -> &Type<'a> {
        match self {
            Type::Array(inner, _) => inner.element(),
            _ => self,
        }
    }

    pub fn pointer_to(self) -> Type<'a> {
        Type::Pointer(Rc::new(self))
    }

    pub fn decayed(&self) -> Type<'a> {
        match self {
            Type::Array(element, _) => Type::Pointer(element.clone()),
            Type::Function(_) => self.clone().pointer_to(),
            _ => self.clone(),
        }
    }

    pub fn promoted(&self) -> Type<'a> {
        match self {
            Type::Complex(_) => self.clone(),
            _ => self.number().map_or(Type::UNKNOWN, |number| Type::Number(number.promoted())),
        }
    }

    /// The usual arithmetic conversions.
    pub fn common(&self, other: &Type<'a>) -> Type<'a> {
        match self.real().zip(other.real()) {
            Some((a, b)) if self.is_complex() || other.is_complex() => Type::Complex(a.max(b)),
            Some((a, b)) => Type::Number(a.promoted().max(b.promoted())),
            None if self.number().is_some() => other.clone().unless_scalar(),
            None => self.clone().unless_scalar(),
        }
    }

    fn unless_scalar(self) -> Type<'a> {
        if let Type::Opaque(what, _) = self { Type::Opaque(what, None) } else { Type::UNKNOWN }
    }

    pub fn layout(&self, records: &Records) -> Option<Layout> {
        let natural = |bytes| Some(Layout { bytes, alignment: bytes });
        match self {
            Type::Bool | Type::Void => natural(1),
            Type::Number(number) => natural(i64::from(number.bytes())),
            Type::Complex(part) => {
                natural(part.bytes().into()).map(|one| Layout { bytes: 2 * one.bytes, ..one })
            }
            Type::Pointer(_) => natural(8),
            Type::Array(element, Length::Fixed(length)) => {
                let layout = element.layout(records)?;
                let bytes = layout.bytes.checked_mul(*length).filter(|bytes| (0..1 << 40).contains(bytes))?;
                Some(Layout { bytes, ..layout })
            }
            Type::Array(..) | Type::Function(_) => None,
            Type::Record(record) => records[*record].layout,
            Type::Opaque(_, layout) => *layout,
        }
    }

    pub fn is_realigned(&self, records: &Records) -> bool {
        matches!(self.element(), Type::Record(record) if records[*record].realigned)
    }

    /// Whether an operand of this type is evaluated even in `sizeof` or `typeof`.
    pub fn is_variably_modified(&self) -> bool {
        let mut types = std::iter::successors(Some(self), |ty| ty.pointee());
        types.any(|ty| matches!(ty, Type::Array(_, Length::Variable(_))))
    }

    /// How many pointers, arrays and functions it is built from.
    pub fn derivations(&self) -> usize {
        match self {
            Type::Pointer(inner) | Type::Array(inner, _) | Type::Function(inner) => 1 + inner.derivations(),
            _ => 0,
        }
    }
}
