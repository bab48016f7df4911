//! Quasi-affine integer expressions: bounds, subscripts and schedules. They never wrap.

use std::ops::{Add, Mul, Neg, Sub};

use serde::{Deserialize, Serialize};

use crate::{Access, Cond, Counter, Param};

/// A constant plus multiples of atoms. Terms are sorted and none is zero, so equal sums compare equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Affine {
    terms: Vec<(Atom, i64)>,
    constant: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Atom {
    Param(Param),
    Counter(Counter),
    /// Division by a positive constant, rounding down.
    Div(Box<Affine>, i64),
    Min(Box<Affine>, Box<Affine>),
    Max(Box<Affine>, Box<Affine>),
    Select(Box<Cond>, Box<Affine>, Box<Affine>),
    /// An element of an integer array that the nest never writes: an indirect subscript or bound.
    /// The program must read it whenever it reaches the statement or loop, under no condition on data.
    Load(Box<Access>),
}

impl Affine {
    pub fn terms(&self) -> &[(Atom, i64)] {
        &self.terms
    }

    pub fn offset(&self) -> i64 {
        self.constant
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// The factor of `counter` itself, leaving aside atoms that contain it.
    pub fn coefficient(&self, counter: Counter) -> i64 {
        self.terms.iter().find(|(atom, _)| *atom == Atom::Counter(counter)).map_or(0, |term| term.1)
    }

    /// Whether every atom is a parameter or a counter.
    pub fn is_linear(&self) -> bool {
        self.terms.iter().all(|(atom, _)| matches!(atom, Atom::Param(_) | Atom::Counter(_)))
    }

    /// Division by a positive constant, rounding down.
    pub fn div_floor(self, divisor: i64) -> Affine {
        let (whole, rest): (Vec<_>, Vec<_>) = self.terms.into_iter().partition(|term| term.1 % divisor == 0);
        let terms = whole.into_iter().map(|(atom, factor)| (atom, factor / divisor)).collect();
        let quotient = Affine { terms, constant: self.constant.div_euclid(divisor) };
        if rest.is_empty() {
            return quotient;
        }
        let rest = Affine { terms: rest, constant: self.constant.rem_euclid(divisor) };
        quotient + Affine::from(Atom::Div(Box::new(rest), divisor))
    }

    /// The remainder of [`Affine::div_floor`], which is never negative.
    pub fn modulo(self, divisor: i64) -> Affine {
        self.clone() - self.div_floor(divisor) * divisor
    }

    pub fn lesser(self, other: Affine) -> Affine {
        match (self.clone() - other.clone()).as_constant() {
            Some(difference) if difference <= 0 => self,
            Some(_) => other,
            None => Atom::Min(Box::new(self), Box::new(other)).into(),
        }
    }

    pub fn greater(self, other: Affine) -> Affine {
        match (self.clone() - other.clone()).as_constant() {
            Some(difference) if difference >= 0 => self,
            Some(_) => other,
            None => Atom::Max(Box::new(self), Box::new(other)).into(),
        }
    }

    pub fn select(cond: Cond, then: Affine, otherwise: Affine) -> Affine {
        match cond.as_constant() {
            Some(true) => then,
            Some(false) => otherwise,
            None if then == otherwise => then,
            None => Atom::Select(Box::new(cond), Box::new(then), Box::new(otherwise)).into(),
        }
    }

    /// Visits every atom, those inside other atoms too.
    pub fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a Atom)) {
        for (atom, _) in &self.terms {
            visitor(atom);
            match atom {
                Atom::Param(_) | Atom::Counter(_) => {}
                Atom::Div(dividend, _) => dividend.visit(visitor),
                Atom::Min(a, b) | Atom::Max(a, b) => [a, b].iter().for_each(|side| side.visit(visitor)),
                Atom::Select(cond, a, b) => {
                    cond.visit(&mut |side| side.visit(visitor));
                    [a, b].iter().for_each(|side| side.visit(visitor));
                }
                Atom::Load(access) => access.subscripts.iter().for_each(|index| index.visit(visitor)),
            }
        }
    }

    pub fn any(&self, test: impl Fn(&Atom) -> bool) -> bool {
        let mut found = false;
        self.visit(&mut |atom| found |= test(atom));
        found
    }

    pub fn mentions(&self, counter: Counter) -> bool {
        self.any(|atom| *atom == Atom::Counter(counter))
    }

    pub fn is_indirect(&self) -> bool {
        self.any(|atom| matches!(atom, Atom::Load(_)))
    }

    /// Replaces the atoms for which `replace` answers, outermost first, and folds what becomes constant.
    pub fn rewrite(&self, replace: &mut dyn FnMut(&Atom) -> Option<Affine>) -> Affine {
        let mut sum = Affine::from(self.constant);
        for (atom, factor) in &self.terms {
            let value = replace(atom).unwrap_or_else(|| match atom {
                Atom::Param(_) | Atom::Counter(_) => atom.clone().into(),
                Atom::Div(dividend, divisor) => dividend.rewrite(replace).div_floor(*divisor),
                Atom::Min(a, b) => a.rewrite(replace).lesser(b.rewrite(replace)),
                Atom::Max(a, b) => a.rewrite(replace).greater(b.rewrite(replace)),
                Atom::Select(cond, a, b) => {
                    let cond = cond.map(&mut |side| side.rewrite(replace));
                    Affine::select(cond, a.rewrite(replace), b.rewrite(replace))
                }
                Atom::Load(access) => {
                    Atom::Load(Box::new(access.map(&mut |index| index.rewrite(replace)))).into()
                }
            });
            sum = sum + value * *factor;
        }
        sum
    }

    pub fn substitute(&self, counter: Counter, value: &Affine) -> Affine {
        self.rewrite(&mut |atom| (*atom == Atom::Counter(counter)).then(|| value.clone()))
    }

    /// `None` on overflow, or when `leaf` has no value for a parameter, counter or load.
    pub fn evaluate(&self, leaf: &dyn Fn(&Atom) -> Option<i64>) -> Option<i64> {
        self.terms.iter().try_fold(self.constant, |sum, (atom, factor)| {
            let value = match atom {
                Atom::Param(_) | Atom::Counter(_) | Atom::Load(_) => leaf(atom)?,
                Atom::Div(dividend, divisor) => dividend.evaluate(leaf)?.checked_div_euclid(*divisor)?,
                Atom::Min(a, b) => a.evaluate(leaf)?.min(b.evaluate(leaf)?),
                Atom::Max(a, b) => a.evaluate(leaf)?.max(b.evaluate(leaf)?),
                Atom::Select(cond, a, b) => if cond.evaluate(leaf)? { a } else { b }.evaluate(leaf)?,
            };
            sum.checked_add(value.checked_mul(*factor)?)
        })
    }
}

impl From<i64> for Affine {
    fn from(constant: i64) -> Affine {
        Affine { terms: Vec::new(), constant }
    }
}

impl From<Atom> for Affine {
    fn from(atom: Atom) -> Affine {
        Affine { terms: vec![(atom, 1)], constant: 0 }
    }
}

impl From<Param> for Affine {
    fn from(param: Param) -> Affine {
        Atom::Param(param).into()
    }
}

impl From<Counter> for Affine {
    fn from(counter: Counter) -> Affine {
        Atom::Counter(counter).into()
    }
}

impl<T: Into<Affine>> Add<T> for Affine {
    type Output = Affine;
    fn add(mut self, other: T) -> Affine {
        let other: Affine = other.into();
        self.constant = self.constant.strict_add(other.constant);
        for (atom, factor) in other.terms {
            match self.terms.binary_search_by(|term| term.0.cmp(&atom)) {
                Ok(at) => self.terms[at].1 = self.terms[at].1.strict_add(factor),
                Err(at) => self.terms.insert(at, (atom, factor)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self
    }
}

impl<T: Into<Affine>> Sub<T> for Affine {
    type Output = Affine;
    fn sub(self, other: T) -> Affine {
        self + -other.into()
    }
}

impl Mul<i64> for Affine {
    type Output = Affine;
    fn mul(mut self, factor: i64) -> Affine {
        self.constant = self.constant.strict_mul(factor);
        self.terms.iter_mut().for_each(|term| term.1 = term.1.strict_mul(factor));
        self.terms.retain(|term| term.1 != 0);
        self
    }
}

impl Neg for Affine {
    type Output = Affine;
    fn neg(self) -> Affine {
        self * -1
    }
}
