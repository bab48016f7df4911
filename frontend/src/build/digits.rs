//! Flat loops, such as `k < w * h`, as one loop for each digit of the counter in a mixed radix.
//!
//! A pass learns where to cut: at a divisor of the counter, as in `k / w` and `k % w`, or at the row length that
//! another access gives to an array that the loop runs through. The next pass makes the loops.

use indexmap::IndexSet;
use nestwise_ir::{Affine, Atom, BinaryOp, Cond, Counter};

use super::loops::Bounds;
use super::poly::Poly;
use super::shapes::LEAST_ROW;
use super::value::{Base, Index, Place};
use super::{Builder, DraftCounter, Language, Modelled};
use crate::limits;

/// Neighbouring digits of a flat counter, as one number that is at least 0 and less than `count`.
pub struct Digits {
    value: Poly,
    count: Poly,
    /// What the lowest of them counts for in the flat counter, and the count of that.
    weight: Poly,
    whole: Poly,
}

impl<L: Language> Builder<L> {
    /// The trip count of each digit's loop, outermost first, if a loop of `count` iterations is to be cut.
    pub fn radices(&mut self, counter: Counter, count: &Poly) -> Option<Vec<Poly>> {
        if !self.reshapes || self.in_trial || count.varies() {
            return None;
        }
        let Some(cuts) = self.lessons.cuts.get(count) else {
            let (value, count) = (counter.into(), count.clone());
            self.digits.push(Digits { value, whole: count.clone(), count, weight: 1.into() });
            return None;
        };
        let mut cuts: Vec<&Poly> = cuts.iter().collect();
        cuts.sort_by_key(|cut| std::cmp::Reverse((cut.degree(), cut.content())));
        let (mut radices, mut rest) = (Vec::new(), count);
        for cut in cuts {
            if let Some(radix) = proper_quotient(rest, cut) {
                radices.push(radix);
                rest = cut;
            }
        }
        Some([radices, vec![rest.clone()]].concat())
    }

    /// `counter` becomes the last digit. `body` is given what the others add to it.
    pub fn enter_digits(
        &mut self,
        counter: Counter,
        radices: &[Poly],
        body: &mut dyn FnMut(&mut Self, Poly) -> Modelled<()>,
    ) -> Modelled<()> {
        // Two negative factors would make a count that is positive.
        for radix in &radices[1..] {
            let radix = self.radix(radix)?;
            self.assume(&Cond::non_negative(radix))?;
        }
        self.enter_digit(counter, radices, &[], body)
    }

    fn radix(&mut self, radix: &Poly) -> Modelled<Affine> {
        self.affine(radix).ok_or_else(|| self.blocked("has a length that is not affine", None))
    }

    fn enter_digit(
        &mut self,
        last_digit: Counter,
        radices: &[Poly],
        outer: &[Counter],
        body: &mut dyn FnMut(&mut Self, Poly) -> Modelled<()>,
    ) -> Modelled<()> {
        let product = |radices: &[Poly]| radices.iter().fold(Poly::from(1), |all, radix| all * radix.clone());
        let value = |from: usize| {
            let digits = outer.iter().zip(radices).skip(from);
            digits.fold(Poly::default(), |value, (&digit, radix)| value * radix.clone() + digit)
        };
        let is_cut = radices.len() > 1;
        self.digits.extend((0..outer.len()).filter(|_| is_cut).map(|from| Digits {
            value: value(from),
            count: product(&radices[from..outer.len()]),
            weight: product(&radices[outer.len()..]),
            whole: product(radices),
        }));
        let Some(radix) = radices.get(outer.len()) else { return body(self, value(0) - last_digit) };
        let fresh = self.new_counter()?;
        self.counters[fresh] =
            DraftCounter { name: "row".to_owned(), source_step: 1, ..DraftCounter::default() };
        let digit = if outer.len() + 1 == radices.len() { last_digit } else { fresh };
        let bounds = Bounds::up_to(self.radix(radix)?);
        self.enter_loop(digit, 0.into(), &bounds, |builder| {
            builder.enter_digit(last_digit, radices, &[outer, &[digit]].concat(), body)
        })
    }

    /// `dividend / divisor` or `dividend % divisor`, where that takes a flat counter apart.
    pub fn digit(&mut self, op: BinaryOp, dividend: &Poly, divisor: &Poly) -> Option<Index> {
        let find = |value: &Poly| self.digits.iter().rfind(|digits| digits.value == *value);
        let digits = find(dividend).filter(|_| divisor.degree() > 0 && !divisor.varies())?;
        let (quotient, remainder) = dividend.divide(divisor);
        let is_below = find(&remainder).is_some_and(|low| low.count == *divisor);
        if is_below && (quotient.is_zero() || find(&quotient).is_some()) {
            return Some(Index::exact(if op == BinaryOp::Div { quotient } else { remainder }));
        }
        proper_quotient(&digits.count, divisor)?;
        self.lessons
            .cuts
            .entry(digits.whole.clone())
            .or_default()
            .insert(digits.weight.clone() * divisor.clone());
        None
    }

    /// Cuts each loop that runs through several rows of an array, whose guard would otherwise always fail.
    pub fn learn_rows(&mut self) {
        let mut moves = IndexSet::new();
        for place in &self.places {
            if let Place::Element(pointer, _) = place
                && let (Base::Entry(_) | Base::Row(..), Some((varying, _))) =
                    (&pointer.base, pointer.offset().split())
            {
                moves.extend(
                    varying.into_iter().map(|(atom, bytes)| (Self::written_key(pointer).0, atom, bytes)),
                );
            }
        }
        // Every pair is compared.
        if moves.len() > limits::COMPARED_STRIDES {
            return;
        }
        for (base, atom, unit) in &moves {
            let is_flat =
                |digits: &&Digits| matches!(atom, Atom::Counter(_)) && digits.value == atom.clone().into();
            let Some(digits) = self.digits.iter().find(is_flat).filter(|_| unit.degree() == 0) else {
                continue;
            };
            let rows = moves
                .iter()
                .filter(|other| other.0 == *base)
                .filter_map(|other| proper_quotient(&other.2, unit));
            for row in rows.filter(|row| row.as_constant().is_none_or(|length| length >= LEAST_ROW)) {
                if proper_quotient(&digits.count, &row).is_some() {
                    self.lessons
                        .cuts
                        .entry(digits.whole.clone())
                        .or_default()
                        .insert(digits.weight.clone() * row);
                }
            }
        }
    }
}

/// One that is exact and looks greater than 1.
fn proper_quotient(whole: &Poly, part: &Poly) -> Option<Poly> {
    let quotient = whole.divide_exactly(part)?;
    (quotient.leading()?.1 > 0 && quotient != 1.into()).then_some(quotient)
}
