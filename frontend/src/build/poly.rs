//! Polynomials over atoms. A flat subscript such as `(i * n + j) * m` is one until it is delinearized.

use std::collections::BTreeMap;
use std::ops::{Add, Mul, Neg, Sub};

use nestwise_ir::{Affine, Atom, Counter, Param};

use crate::limits;

/// Sorted. The empty one is 1.
pub type Monomial = Vec<Atom>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Poly(BTreeMap<Monomial, i128>);

pub fn varies(atom: &Atom) -> bool {
    match atom {
        Atom::Param(_) => false,
        Atom::Counter(_) | Atom::Load(_) => true,
        _ => affine_varies(&atom.clone().into()),
    }
}

pub fn affine_varies(value: &Affine) -> bool {
    value.any(|atom| matches!(atom, Atom::Counter(_) | Atom::Load(_)))
}

pub fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

/// `whole / part`, if that is a monomial.
pub fn without(whole: &[Atom], part: &[Atom]) -> Option<Monomial> {
    let mut rest = whole.to_vec();
    for atom in part {
        rest.remove(rest.iter().position(|other| other == atom)?);
    }
    Some(rest)
}

impl Poly {
    pub fn term(monomial: Monomial, factor: i128) -> Poly {
        Poly(if factor == 0 { BTreeMap::new() } else { BTreeMap::from([(monomial, factor)]) })
    }

    pub fn terms(&self) -> impl Iterator<Item = (&Monomial, i128)> {
        self.0.iter().map(|(monomial, factor)| (monomial, *factor))
    }

    pub fn filter(&self, keep: impl Fn(&Monomial, i128) -> bool) -> Poly {
        Poly(
            self.terms()
                .filter(|(m, factor)| keep(m, *factor))
                .map(|(m, factor)| (m.clone(), factor))
                .collect(),
        )
    }

    pub fn factor(&self, monomial: &[Atom]) -> i128 {
        self.0.get(monomial).copied().unwrap_or(0)
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.0.keys().all(Vec::is_empty).then(|| self.factor(&[]))
    }

    /// A term of the highest degree.
    pub fn leading(&self) -> Option<(&Monomial, i128)> {
        self.terms().max_by_key(|(monomial, _)| monomial.len())
    }

    pub fn degree(&self) -> usize {
        self.leading().map_or(0, |(monomial, _)| monomial.len())
    }

    /// The greatest common divisor of the factors.
    pub fn content(&self) -> i128 {
        self.0.values().fold(0, |content, factor| gcd(content, *factor))
    }

    /// Visits every atom, those inside other atoms too.
    pub fn any(&self, test: impl Fn(&Atom) -> bool) -> bool {
        self.0.keys().flatten().any(|atom| match atom {
            Atom::Param(_) | Atom::Counter(_) => test(atom),
            _ => Affine::from(atom.clone()).any(&test),
        })
    }

    pub fn varies(&self) -> bool {
        self.0.keys().flatten().any(varies)
    }

    pub fn mentions(&self, counter: Counter) -> bool {
        self.any(|atom| *atom == Atom::Counter(counter))
    }

    pub fn is_indirect(&self) -> bool {
        self.any(|atom| matches!(atom, Atom::Load(_)))
    }

    /// Whether it is affine once each product of invariants has a parameter of its own.
    pub fn is_affine(&self) -> bool {
        self.is_tame() && self.0.keys().all(|monomial| monomial.len() < 2 || !monomial.iter().any(varies))
    }

    /// Small enough that arithmetic on it neither overflows nor takes long.
    pub fn is_tame(&self) -> bool {
        let mut atoms = 0;
        for atom in self.0.keys().flatten() {
            match atom {
                Atom::Param(_) | Atom::Counter(_) => atoms += 1,
                _ => Affine::from(atom.clone()).visit(&mut |_| atoms += 1),
            }
        }
        let small = |(monomial, factor): (&Monomial, i128)| {
            factor.unsigned_abs() <= if monomial.is_empty() { 1 << 40 } else { 1 << 30 }
        };
        atoms <= limits::INDEX_ATOMS && self.terms().all(small)
    }

    /// Each varying atom with the invariant that multiplies it, and the invariant rest.
    /// `None` when two varying atoms are multiplied.
    pub fn split(&self) -> Option<(BTreeMap<Atom, Poly>, Poly)> {
        let (mut varying, mut rest) = (BTreeMap::<Atom, Poly>::new(), Poly::default());
        for (monomial, factor) in self.terms() {
            let (moving, fixed): (Monomial, Monomial) = monomial.iter().cloned().partition(varies);
            let sum = match &moving[..] {
                [] => &mut rest,
                [atom] => varying.entry(atom.clone()).or_default(),
                _ => return None,
            };
            *sum = std::mem::take(sum) + Poly::term(fixed, factor);
        }
        Some((varying, rest))
    }

    /// `(slope, rest)` with `self = slope * counter + rest`, if neither mentions the counter.
    pub fn linear_in(&self, counter: Counter) -> Option<(Poly, Poly)> {
        let (mut slope, mut rest) = (Poly::default(), Poly::default());
        for (monomial, factor) in self.terms() {
            match without(monomial, &[Atom::Counter(counter)]) {
                Some(others) => slope = slope + Poly::term(others, factor),
                None => rest = rest + Poly::term(monomial.clone(), factor),
            }
        }
        (!slope.mentions(counter) && !rest.mentions(counter)).then_some((slope, rest))
    }

    /// A quotient and remainder, taking out every multiple of the divisor's leading term.
    pub fn divide(&self, divisor: &Poly) -> (Poly, Poly) {
        let (mut quotient, mut rest) = (Poly::default(), self.clone());
        let Some((lead, unit)) = divisor.leading() else { return (quotient, rest) };
        for _ in 0..=self.degree() {
            let multiples = rest.terms().filter(|(_, factor)| factor % unit == 0);
            let part: Poly =
                multiples.filter_map(|(m, factor)| Some(Poly::term(without(m, lead)?, factor / unit))).sum();
            rest = rest - part.clone() * divisor.clone();
            quotient = quotient + part;
        }
        (quotient, rest)
    }

    pub fn divide_exactly(&self, divisor: &Poly) -> Option<Poly> {
        let (quotient, rest) = self.divide(divisor);
        rest.is_zero().then_some(quotient)
    }
}

impl From<i128> for Poly {
    fn from(constant: i128) -> Poly {
        Poly::term(Vec::new(), constant)
    }
}

impl From<Atom> for Poly {
    fn from(atom: Atom) -> Poly {
        Poly::term(vec![atom], 1)
    }
}

impl From<Param> for Poly {
    fn from(param: Param) -> Poly {
        Atom::Param(param).into()
    }
}

impl From<Counter> for Poly {
    fn from(counter: Counter) -> Poly {
        Atom::Counter(counter).into()
    }
}

impl From<&Affine> for Poly {
    fn from(value: &Affine) -> Poly {
        let terms =
            value.terms().iter().map(|(atom, factor)| Poly::term(vec![atom.clone()], (*factor).into()));
        terms.sum::<Poly>() + i128::from(value.offset())
    }
}

impl<T: Into<Poly>> Add<T> for Poly {
    type Output = Poly;
    fn add(mut self, other: T) -> Poly {
        for (monomial, factor) in other.into().0 {
            let sum = self.0.entry(monomial).or_default();
            *sum = sum.saturating_add(factor);
        }
        self.0.retain(|_, factor| *factor != 0);
        self
    }
}

impl<T: Into<Poly>> Sub<T> for Poly {
    type Output = Poly;
    fn sub(self, other: T) -> Poly {
        self + -other.into()
    }
}

impl<T: Into<Poly>> Mul<T> for Poly {
    type Output = Poly;
    fn mul(self, other: T) -> Poly {
        let other: Poly = other.into();
        let pairs = self.terms().flat_map(|left| other.terms().map(move |right| (left, right)));
        let product = |((a, a_factor), (b, b_factor)): ((&Monomial, i128), (&Monomial, i128))| {
            let mut monomial = [&a[..], b].concat();
            monomial.sort();
            Poly::term(monomial, a_factor.saturating_mul(b_factor))
        };
        pairs.map(product).sum()
    }
}

impl Neg for Poly {
    type Output = Poly;
    fn neg(mut self) -> Poly {
        self.0.values_mut().for_each(|factor| *factor = factor.saturating_neg());
        self
    }
}

impl std::iter::Sum for Poly {
    fn sum<I: Iterator<Item = Poly>>(terms: I) -> Poly {
        terms.fold(Poly::default(), Add::add)
    }
}
