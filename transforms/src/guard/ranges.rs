//! The least and greatest value of a subscript, in closed form.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use isl_rs::{DimType, Set};
use nestwise_ir::{Affine, Atom, Cond, Counter};

use super::Site;
use crate::isl::Isl;
use crate::{Refusal, linear, symbols};

/// Finds ranges of subscripts for the parameters in `known`.
pub(super) struct Ranges<'a> {
    isl: &'a Isl,
    known: &'a Set,
    /// The arrays of a nest mostly have the same subscripts.
    found: RefCell<HashMap<Picks, (Affine, Affine)>>,
}

/// Some subscripts of each site, with its counters and domain.
type Picks = Vec<(Vec<Affine>, Vec<Counter>, Cond)>;

impl<'a> Ranges<'a> {
    pub(super) fn new(isl: &'a Isl, known: &'a Set) -> Ranges<'a> {
        Ranges { isl, known, found: RefCell::default() }
    }

    /// Of the last of these subscripts. Where there are two, it is the range in each row.
    pub(super) fn range(&self, sites: &[&Site], dimensions: &[usize]) -> Result<(Affine, Affine), Refusal> {
        Ok(match self.found.borrow_mut().entry(picks(sites, dimensions)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(entry) => {
                entry.insert(self.extremes(self.values(sites, dimensions)?, dimensions.len() > 1)?).clone()
            }
        })
    }

    /// The values that these subscripts take together.
    pub(super) fn values(&self, sites: &[&Site], dimensions: &[usize]) -> Result<Set, Refusal> {
        let names: Vec<Counter> = (0..dimensions.len()).map(symbols::existential).collect();
        let mut values = self.isl.set("", &names, &Cond::FALSE)?;
        for (picked, counters, domain) in picks(sites, dimensions) {
            values = values.union(self.isl.map(("", &counters), ("", &picked), &domain)?.range()?)?;
        }
        Ok(values.intersect_params(self.known.copy()?)?.coalesce()?)
    }

    pub(super) fn touched(&self, values: &Set) -> Result<Cond, Refusal> {
        self.isl.cond(values.copy()?.params()?.coalesce()?.gist_params(self.known.copy()?)?, &[])
    }

    /// The least and greatest of the last dimension. `by_row`, a row without any gets an empty range.
    pub(super) fn extremes(&self, values: Set, by_row: bool) -> Result<(Affine, Affine), Refusal> {
        let (row, value) = (Counter::from_u32(0), symbols::existential(0));
        let counters = if by_row { vec![row, value] } else { vec![value] };
        let by_input =
            isl_rs::Map::from_range(values)?.move_dims(DimType::In, 0, DimType::Out, 0, by_row.into())?;
        let piecewise = |extreme: isl_rs::Map, empty: i64| {
            let extreme = extreme.coalesce()?.gist_params(self.known.copy()?)?.wrap()?;
            let mut result = by_row.then(|| Affine::from(empty));
            for piece in self.isl.exact_pieces(extreme, &counters)? {
                let (bound, cond) = solve_piece(&piece, value).ok_or(Refusal::Limit(UNBOUNDED.into()))?;
                result = Some(result.map_or(bound.clone(), |rest| Affine::select(cond, bound, rest)));
            }
            Ok::<_, Refusal>(result.unwrap_or_else(|| empty.into()))
        };
        Ok((piecewise(by_input.copy()?.lexmin()?, 0)?, piecewise(by_input.lexmax()?, -1)?))
    }
}

fn picks(sites: &[&Site], dimensions: &[usize]) -> Picks {
    let mut picks = Picks::new();
    for site in sites {
        let picked: Vec<Affine> = dimensions.iter().map(|&at| site.access.subscripts[at].clone()).collect();
        if !picks.iter().any(|known| (&known.0, &known.2) == (&picked, &site.domain)) {
            picks.push((picked, site.counters.clone(), site.domain.clone()));
        }
    }
    picks
}

const UNBOUNDED: &str = "the range of a subscript has no closed form";

/// The one value that the constraints allow the counter, and when they allow it.
fn solve_piece(piece: &[Affine], counter: Counter) -> Option<(Affine, Cond)> {
    let usable = |constraint: &&Affine| {
        linear::is_linear_in(constraint, counter) && constraint.coefficient(counter) > 0
    };
    let pinned = linear::equalities(piece).find(usable).map(|equality| linear::bound(equality, counter));
    let value = pinned.or_else(|| {
        // A bound and a stride pin it too: the first value from the bound on that satisfies the rest.
        let least = piece
            .iter()
            .filter(usable)
            .map(|constraint| linear::bound(constraint, counter))
            .reduce(Affine::greater)?;
        let mut divisors = Vec::new();
        for constraint in piece {
            constraint.visit(&mut |atom| match atom {
                Atom::Div(dividend, divisor) if dividend.mentions(counter) => divisors.push(*divisor),
                _ => {}
            });
        }
        divisors.sort_unstable();
        divisors.dedup();
        if let [divisor] = divisors[..]
            && let Some(residue) =
                linear::equalities(piece).find_map(|equality| residue(equality, counter, divisor))
        {
            return Some(least.clone() + (residue - least).modulo(divisor));
        }
        let stride = divisors.into_iter().fold(1, i64::saturating_mul);
        let holds = |value: &Affine| {
            linear::all_hold(piece.iter().map(|constraint| constraint.substitute(counter, value)))
        };
        let candidates = (0..(stride <= 16).then_some(stride)?).rev().map(|step| least.clone() + step);
        candidates.reduce(|later, candidate| Affine::select(holds(&candidate), candidate, later))
    })?;
    let cond = linear::all_hold(piece.iter().map(|constraint| constraint.substitute(counter, &value)));
    Some((value, cond))
}

/// What an equality says that the counter is, apart from multiples of the divisor.
fn residue(equality: &Affine, counter: Counter, divisor: i64) -> Option<Affine> {
    let multiples = equality.terms().iter().filter(|(_, factor)| factor % divisor == 0);
    let rest =
        multiples.fold(equality.clone(), |rest, (atom, factor)| rest - Affine::from(atom.clone()) * *factor);
    (rest.coefficient(counter) == 1 && linear::is_linear_in(&rest, counter))
        .then(|| Affine::from(counter) - rest)
}
