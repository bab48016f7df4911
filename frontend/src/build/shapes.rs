//! Delinearization: from the byte offsets of all accesses to one base, to strides and affine subscripts.
//!
//! Any shape that adds up to the offsets is correct, because the guard refuses one whose rows overlap.
//! The rules here only try to find the shape that the programmer had in mind, so that the guard passes.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::PrimaryMap;
use nestwise_ir::{Affine, Atom, Counter, Param};

use super::DraftCounter;
use super::poly::{Poly, gcd, varies};
use super::value::Dimension;

/// From this many elements on, a constant factor is taken for a row length even if the rows' reach is unknown.
pub const LEAST_ROW: i128 = 16;
/// Stands for a parameter when a subscript's sign is guessed.
const TYPICAL_SIZE: i64 = 1000;

/// Each offset is the sum of its subscripts times the strides.
pub struct Shape {
    pub strides: Vec<Poly>,
    pub subscripts: Vec<Vec<Poly>>,
}

pub struct Shaper<'m> {
    pub counters: &'m PrimaryMap<Counter, DraftCounter>,
    /// The parameters in bounds and conditions.
    pub structural: BTreeSet<Param>,
    /// Of the nest.
    pub depth: usize,
}

type Split = (BTreeMap<Atom, Poly>, Poly);

impl Shaper<'_> {
    /// `unit` is the size of an element.
    pub fn shape(&self, accesses: &[Vec<Dimension>], unit: i128) -> Option<Shape> {
        declared(accesses).or_else(|| {
            let offsets: Vec<Split> =
                accesses.iter().map(|access| super::value::bytes(access).split()).collect::<Option<_>>()?;
            let mut strides = parametric_strides(&offsets, unit);
            strides.push(unit.into());
            let mut shape = self.decompose(&offsets, strides)?;
            if let Some(block) = self.block_length(&shape) {
                let mut strides = shape.strides.clone();
                strides.insert(strides.len() - 1, Poly::from(Atom::Param(block)) * unit);
                shape = self.decompose(&offsets, strides).unwrap_or(shape);
            }
            for row in self.constant_rows(&shape, unit) {
                let mut strides = shape.strides.clone();
                let at = strides.iter().position(|stride| stride.as_constant().is_some())?;
                strides.insert(at, row.into());
                shape = self
                    .decompose(&offsets, strides)
                    .filter(|wider| self.rows_hold(wider, at))
                    .unwrap_or(shape);
            }
            Some(shape)
        })
    }

    /// In `row[h * size + i + 2 * n]`, beside `+ n` and `+ 0`, the multiples of `n` pick one of several blocks.
    fn block_length(&self, shape: &Shape) -> Option<Param> {
        let inner = || shape.subscripts.iter().filter_map(|subscripts| subscripts.last());
        inner().flat_map(Poly::terms).find_map(|(monomial, _)| {
            let [Atom::Param(param)] = monomial[..] else { return None };
            let multiples: BTreeSet<i128> = inner().map(|index| index.factor(monomial)).collect();
            let counts_blocks = multiples.len() > 2 && multiples.first() == Some(&0);
            (counts_blocks && shape.strides.len() > 2 && !self.structural.contains(&param)).then_some(param)
        })
    }

    /// The constant factors in the innermost subscripts that may be row lengths, in bytes, ascending.
    fn constant_rows(&self, shape: &Shape, unit: i128) -> BTreeSet<i128> {
        let mut rows = BTreeSet::new();
        for inner in shape.subscripts.iter().filter_map(|subscripts| subscripts.last()) {
            let is_remainder = |atom: &Atom, factor: i128| matches!(atom, Atom::Div(_, divisor) if factor == -i128::from(*divisor));
            let moving = inner.terms().filter(|(monomial, factor)| {
                monomial.iter().any(varies) && !is_remainder(&monomial[0], *factor)
            });
            let factors: Vec<i128> = moving
                .map(|(monomial, factor)| match monomial[0] {
                    Atom::Counter(counter) => {
                        factor.abs() / gcd(factor, self.counters[counter].source_step.max(1).into())
                    }
                    _ => factor.abs(),
                })
                .collect();
            let least = factors.iter().copied().min().unwrap_or(0);
            rows.extend(
                factors
                    .into_iter()
                    .filter(|factor| *factor > least || *factor >= LEAST_ROW)
                    .map(|factor| factor * unit),
            );
        }
        rows
    }

    /// Whether dimension `at`, with a constant stride, is used, and what is inside it stays within it.
    fn rows_hold(&self, shape: &Shape, at: usize) -> bool {
        let (Some(row), Some(unit)) = (shape.strides[at].as_constant(), shape.strides[at + 1].as_constant())
        else {
            return false;
        };
        let unit_is_row = at + 2 < shape.strides.len();
        if unit_is_row && (row % unit != 0 || row < 2 * unit) {
            return false;
        }
        let ranges: Vec<_> =
            shape.subscripts.iter().map(|access| self.range(&access[at + 1], None)).collect();
        let known = || ranges.iter().flatten();
        let span = known()
            .map(|range| range.1)
            .max()
            .zip(known().map(|range| range.0).min())
            .map_or(0, |(most, least)| most - least);
        span < row / unit && (ranges.iter().all(Option::is_some) || row / unit >= LEAST_ROW)
    }

    fn decompose(&self, offsets: &[Split], strides: Vec<Poly>) -> Option<Shape> {
        let mut all = Vec::new();
        for (varying, rest) in offsets {
            let mut subscripts = spread(rest, &strides, false)?;
            for (atom, factor) in varying {
                for (subscript, part) in subscripts.iter_mut().zip(spread(factor, &strides, true)?) {
                    *subscript = std::mem::take(subscript) + part * atom.clone();
                }
            }
            // `i * n + n - 1 - j` has come out as `[i + 1, -1 - j]`, and is meant as `[i, n - 1 - j]`.
            for at in (1..strides.len()).rev() {
                let has_params =
                    subscripts[at].terms().any(|(monomial, _)| monomial.iter().any(|atom| !varies(atom)));
                let negative = !has_params
                    && self.range(&subscripts[at], Some(TYPICAL_SIZE)).is_some_and(|range| range.1 < 0);
                if let Some(length) = strides[at - 1].divide_exactly(&strides[at]).filter(|_| negative) {
                    subscripts[at] = subscripts[at].clone() + length;
                    subscripts[at - 1] = subscripts[at - 1].clone() - 1;
                }
            }
            all.push(subscripts);
        }
        Some(Shape { strides, subscripts: all })
    }

    /// The least and greatest value, with `typical` for each parameter.
    fn range(&self, value: &Poly, typical: Option<i64>) -> Option<(i128, i128)> {
        value.terms().try_fold((0i128, 0i128), |sum, (monomial, factor)| {
            let of = |bound: &Affine| self.range(&bound.into(), typical);
            let (least, most) = match &monomial[..] {
                [] => (1, 1),
                [Atom::Param(_)] => (typical?.into(), typical?.into()),
                [Atom::Counter(counter)] => {
                    let (first, last) = self.counters[*counter].bounds.as_ref()?;
                    let least = of(first)?.0;
                    (least, of(last)?.1.max(least))
                }
                _ => return None,
            };
            let (a, b) = (least.checked_mul(factor)?, most.checked_mul(factor)?);
            Some((sum.0.checked_add(a.min(b))?, sum.1.checked_add(a.max(b))?))
        })
    }

    /// Takes out of each access the invariant offset, in bytes, that is better kept in its array's address.
    /// Accesses left with different offsets become different arrays, which the guard keeps apart.
    pub fn loosen(&self, shape: &mut Shape) -> Vec<Poly> {
        let original = shape.subscripts.clone();
        // A time loop that also touches one point of an array, as at a source, does so inside its range.
        let is_point = |access: &Vec<Poly>| access.iter().all(|index| !index.varies());
        let has_point = self.depth > 1 && original.iter().any(is_point) && !original.iter().all(is_point);
        let flat = shape.strides.len() == 1 && !has_point;
        let loosen = |subscripts: &mut Vec<Poly>| {
            let mut offset = Poly::default();
            for (at, subscript) in subscripts.iter_mut().enumerate() {
                let loose = subscript.filter(|monomial, factor| match &monomial[..] {
                    [Atom::Param(param)] if !self.structural.contains(param) => {
                        flat || original.iter().all(|other| other[at].factor(monomial) == factor)
                    }
                    _ => monomial.len() > 1 && !monomial.iter().any(varies),
                });
                *subscript = std::mem::take(subscript) - loose.clone();
                offset = offset + loose * shape.strides[at].clone();
            }
            offset
        };
        shape.subscripts.iter_mut().map(loosen).collect()
    }
}

/// The shape that the arrays' types give, if all accesses keep to it.
fn declared(accesses: &[Vec<Dimension>]) -> Option<Shape> {
    let strides: Vec<Poly> = accesses[0].iter().map(|dimension| dimension.stride.clone()).collect();
    let conforms = |access: &Vec<Dimension>| {
        access.iter().map(|dimension| &dimension.stride).eq(&strides)
            && access.iter().skip(1).all(|dimension| dimension.declared)
            && access.iter().all(|dimension| dimension.index.is_affine())
    };
    // From `&a[0][0]` a program usually goes on to index all of `a`.
    let uses_rows =
        |access: &Vec<Dimension>| access.iter().rev().skip(1).any(|dimension| !dimension.index.is_zero());
    let subscripts =
        accesses.iter().map(|access| access.iter().map(|dimension| dimension.index.clone()).collect());
    (accesses.iter().all(conforms) && accesses.iter().any(uses_rows))
        .then(|| Shape { subscripts: subscripts.collect(), strides })
}

/// The strides that depend on parameters, outermost first.
fn parametric_strides(offsets: &[Split], unit: i128) -> Vec<Poly> {
    let mut factors: Vec<Poly> = Vec::new();
    for (varying, _) in offsets {
        for (atom, factor) in varying.iter().filter(|(_, factor)| factor.degree() > 0) {
            // `i * n + i % 2` is `i * (n + 1) - 2 * (i / 2)`, and its rows are still `n` long.
            let in_remainder = varying.iter().any(|(other, factor)| {
                factor.degree() == 0
                    && matches!(other, Atom::Div(dividend, _) if dividend.any(|part| part == atom))
            });
            factors.push(factor.filter(|monomial, _| !in_remainder || !monomial.is_empty()));
        }
    }
    factors.sort_by_key(|factor| factor.terms().count());
    let mut strides: Vec<Poly> = Vec::new();
    for factor in &factors {
        let Some((lead, lead_factor)) = factor.leading() else { continue };
        if spread(factor, &[&strides[..], &[unit.into()]].concat(), true).is_some() {
            continue;
        }
        // The stride is the largest multiple of the primitive polynomial that divides all its uses.
        let content = factor.content() * lead_factor.signum();
        let primitive = factor.divide(&content.into()).0;
        let uses = factors
            .iter()
            .map(|other| other.factor(lead))
            .chain(offsets.iter().map(|offset| offset.1.factor(lead)));
        let multiple = uses
            .filter(|used| used % primitive.factor(lead) == 0)
            .fold(content, |all, used| gcd(all, used / primitive.factor(lead)));
        strides.push(primitive * multiple.abs());
        strides.sort_by_key(|stride| std::cmp::Reverse(stride.degree()));
    }
    strides
}

/// Writes `bytes` as multiples of the strides: `constant` ones, or any invariant ones.
fn spread(bytes: &Poly, strides: &[Poly], constant: bool) -> Option<Vec<Poly>> {
    let mut rest = bytes.clone();
    let mut parts = Vec::new();
    for stride in strides {
        let (lead, unit) = stride.leading()?;
        let part = match stride.as_constant() {
            Some(_) => {
                let nearest = Poly::from(
                    (2 * rest.factor(&[]).abs() + unit - 1) / (2 * unit) * rest.factor(&[]).signum(),
                );
                nearest + rest.filter(|monomial, _| !constant && !monomial.is_empty()).divide(stride).0
            }
            None if constant => (rest.factor(lead) / unit).into(),
            None => rest.divide(stride).0,
        };
        rest = rest - part.clone() * stride.clone();
        parts.push(part);
    }
    rest.is_zero().then_some(parts)
}
