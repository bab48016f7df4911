//! Affine values of a frame as `long`s of C. An overflow sets `failed`.
//!
//! Checked arithmetic takes the host compiler far longer, so it is printed only where a value could overflow.

use cranelift_entity::EntityRef;
use nestwise_ir::{Affine, Atom, Cond, Nest, PARAM_LIMIT, Param, Type};

use crate::c::literal;

#[derive(Clone, Copy)]
pub struct Values<'a> {
    pub nest: &'a Nest,
    /// Those that are known to be below [`PARAM_LIMIT`].
    pub bounded: &'a [Param],
}

impl Values<'_> {
    /// For a frame of which nothing is known.
    pub fn any(nest: &Nest) -> Values<'_> {
        Values { nest, bounded: &[] }
    }

    pub fn cond(self, cond: &Cond) -> String {
        cond.in_c(&|value| self.affine(value))
    }

    pub fn affine(self, value: &Affine) -> String {
        let is_safe = self.magnitude(value).is_some();
        let apply = |symbol: &str, checked: &str, a: String, b: String| match is_safe {
            true => format!("({a} {symbol} {b})"),
            false => format!("nestwise_{checked}(&failed, {a}, {b})"),
        };
        let terms = value.terms().iter().map(|(atom, factor)| match factor {
            1 => self.atom(atom),
            _ => apply("*", "mul", self.atom(atom), literal(*factor)),
        });
        let offset = (value.offset() != 0).then(|| literal(value.offset()));
        offset
            .into_iter()
            .chain(terms)
            .reduce(|sum, term| apply("+", "add", sum, term))
            .unwrap_or_else(|| literal(0))
    }

    fn atom(self, atom: &Atom) -> String {
        match atom {
            Atom::Param(param) => match self.nest.params.get(*param).map(|info| info.ty) {
                Some(Type::U64) => format!("nestwise_unsigned(&failed, frame[{}])", param.index()),
                Some(_) => format!("(long)frame[{}]", param.index()),
                None => param.to_string(),
            },
            Atom::Counter(_) => "row".into(),
            Atom::Div(dividend, divisor) => {
                format!("nestwise_div({}, {})", self.affine(dividend), literal(*divisor))
            }
            Atom::Min(a, b) => format!("nestwise_min({}, {})", self.affine(a), self.affine(b)),
            Atom::Max(a, b) => format!("nestwise_max({}, {})", self.affine(a), self.affine(b)),
            Atom::Select(cond, a, b) => {
                format!("({} ? {} : {})", self.cond(cond), self.affine(a), self.affine(b))
            }
            Atom::Load(_) => "nestwise_unsigned(&failed, -1)".into(),
        }
    }

    /// A bound for the value and for each part of its sum, if a `long` holds one.
    fn magnitude(self, value: &Affine) -> Option<i64> {
        value.terms().iter().try_fold(value.offset().checked_abs()?, |sum, (atom, factor)| {
            let own = match atom {
                Atom::Param(param) => self.bounded.contains(param).then_some(PARAM_LIMIT)?,
                Atom::Div(dividend, _) => self.magnitude(dividend)?,
                Atom::Min(a, b) | Atom::Max(a, b) | Atom::Select(_, a, b) => {
                    self.magnitude(a)?.max(self.magnitude(b)?)
                }
                Atom::Counter(_) | Atom::Load(_) => return None,
            };
            sum.checked_add(own.checked_mul(factor.checked_abs()?)?)
        })
    }
}
