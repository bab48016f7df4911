//! Fourier-Motzkin elimination on constraints `… >= 0` over the integers.
//!
//! It answers the many small questions of legality and loop generation in microseconds. It is sound, not
//! complete: "infeasible" is a proof, "feasible" only means that no proof was found. Atoms that are not
//! linear count as variables, with what is known of them added.

use nestwise_ir::{Affine, Atom, Cond, Counter};

const MOST_ROWS: usize = 300;

/// Whether the constraints may have an integer solution.
pub fn feasible<'a>(constraints: impl IntoIterator<Item = &'a Affine>) -> bool {
    let given: Vec<&Affine> = constraints.into_iter().collect();
    let mut known = Vec::new();
    for constraint in given.iter().filter(|constraint| !constraint.is_linear()) {
        constraint.visit(&mut |atom| known.extend(known_of(atom)));
    }
    let all = || given.iter().copied().chain(&known);
    let mut atoms: Vec<&Atom> =
        all().flat_map(|constraint| constraint.terms().iter().map(|term| &term.0)).collect();
    atoms.sort();
    atoms.dedup();
    let row_of = |constraint: &Affine| {
        let mut row = vec![0; atoms.len() + 1];
        for (atom, factor) in constraint.terms() {
            row[atoms.partition_point(|other| *other < atom)] = *factor;
        }
        row[atoms.len()] = constraint.offset();
        row
    };
    solve(all().map(row_of).collect(), atoms.len()).unwrap_or(true)
}

fn known_of(atom: &Atom) -> Vec<Affine> {
    let value = || Affine::from(atom.clone());
    match atom {
        Atom::Div(dividend, divisor) => {
            let remainder = (**dividend).clone() - value() * *divisor;
            vec![-remainder.clone() + (divisor - 1), remainder]
        }
        Atom::Min(a, b) => vec![(**a).clone() - value(), (**b).clone() - value()],
        Atom::Max(a, b) => vec![value() - (**a).clone(), value() - (**b).clone()],
        _ => Vec::new(),
    }
}

/// Each row is its coefficients, then its constant. `None` when numbers or rows grow too many.
fn solve(mut rows: Vec<Vec<i64>>, width: usize) -> Option<bool> {
    loop {
        for row in &mut rows {
            match row[..width].iter().fold(0, |divisor, &factor| gcd(divisor, factor)) {
                0 if row[width] < 0 => return Some(false),
                0 => row.clear(),
                1 => {}
                divisor => row.iter_mut().for_each(|entry| *entry = entry.div_euclid(divisor)),
            }
        }
        rows.retain(|row| !row.is_empty());
        rows.sort_unstable();
        rows.dedup_by(|later, earlier| later[..width] == earlier[..width]);
        let mut signs = vec![(0, 0, false); width];
        for row in &rows {
            for (sign, &factor) in signs.iter_mut().zip(row) {
                *sign = (
                    sign.0 + usize::from(factor > 0),
                    sign.1 + usize::from(factor < 0),
                    sign.2 || factor.abs() > 1,
                );
            }
        }
        let count = rows.len();
        rows.retain(|row| row.iter().zip(&signs).all(|(&factor, sign)| factor == 0 || sign.0 * sign.1 > 0));
        if rows.is_empty() {
            return Some(true);
        } else if rows.len() < count {
            continue;
        }
        // Unit coefficients first: eliminating them loses nothing.
        let used = (0..width).filter(|&column| signs[column].0 > 0);
        let column = used.min_by_key(|&column| (signs[column].2, signs[column].0 * signs[column].1))?;
        let (involved, mut next): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row[column] != 0);
        for low in involved.iter().filter(|row| row[column] > 0) {
            for high in involved.iter().filter(|row| row[column] < 0) {
                let combine = |(a, b): (&i64, &i64)| {
                    a.checked_mul(-high[column])?.checked_add(b.checked_mul(low[column])?)
                };
                next.push(low.iter().zip(high).map(combine).collect::<Option<_>>()?);
            }
        }
        if next.len() > MOST_ROWS {
            return None;
        }
        rows = next;
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

pub fn implies(facts: &[Affine], constraint: &Affine) -> bool {
    let weaker = |fact: &Affine| fact.terms() == constraint.terms() && fact.offset() <= constraint.offset();
    facts.iter().any(weaker) || !feasible(facts.iter().chain([&(-constraint.clone() - 1)]))
}

/// Folds the inequalities that the facts decide.
pub fn simplify(facts: &[Affine], cond: &Cond) -> Cond {
    cond.rewrite(&mut |value| {
        let value = simplify_value(facts, value);
        if implies(facts, &value) {
            Cond::TRUE
        } else if feasible(facts.iter().chain([&value])) {
            Cond::non_negative(value)
        } else {
            Cond::FALSE
        }
    })
}

/// Folds the minima, maxima and choices that the facts decide.
pub fn simplify_value(facts: &[Affine], value: &Affine) -> Affine {
    if value.is_linear() {
        return value.clone();
    }
    value.rewrite(&mut |atom| {
        let (cond, then, otherwise) = choice(atom)?;
        let tie_goes_second =
            || !matches!(atom, Atom::Select(..)) && simplify(facts, &choice_reversed(&cond)) == Cond::TRUE;
        match simplify(facts, &cond).as_constant() {
            Some(holds) => Some(simplify_value(facts, if holds { then } else { otherwise })),
            None => tie_goes_second().then(|| simplify_value(facts, otherwise)),
        }
    })
}

fn choice_reversed(cond: &Cond) -> Cond {
    cond.map(&mut |value| -value.clone())
}

/// An atom that picks one of two values: when it picks the first, and the two.
pub fn choice(atom: &Atom) -> Option<(Cond, &Affine, &Affine)> {
    match atom {
        Atom::Min(a, b) => Some((Cond::at_most((**a).clone(), (**b).clone()), a, b)),
        Atom::Max(a, b) => Some((Cond::at_most((**b).clone(), (**a).clone()), a, b)),
        Atom::Select(cond, a, b) => Some(((**cond).clone(), a, b)),
        _ => None,
    }
}

/// Removes the constraints that the others and the facts imply.
pub fn prune(facts: &[Affine], mut constraints: Vec<Affine>) -> Vec<Affine> {
    for at in (0..constraints.len()).rev() {
        let candidate = constraints.remove(at);
        if feasible(facts.iter().chain(&constraints).chain([&(-candidate.clone() - 1)])) {
            constraints.insert(at, candidate);
        }
    }
    constraints
}

/// Constraints that hold wherever the given ones have a solution for the eliminated counters.
pub struct Projection {
    pub constraints: Vec<Affine>,
    /// They hold nowhere else.
    pub exact: bool,
}

/// Eliminates the counters that `eliminate` picks. A bound read from memory stays on its own counter.
pub fn project(constraints: &[Affine], eliminate: &dyn Fn(Counter) -> bool) -> Projection {
    let mut counters = counters_in(constraints);
    counters.retain(|&counter| eliminate(counter));
    let mut projection = Projection { constraints: constraints.to_vec(), exact: true };
    while let Some(counter) = counters.pop() {
        let (mut involved, mut next): (Vec<_>, Vec<_>) =
            projection.constraints.into_iter().partition(|constraint| constraint.mentions(counter));
        let count = involved.len();
        involved.retain(|constraint| is_linear_in(constraint, counter) && !constraint.is_indirect());
        projection.exact &= involved.len() == count;
        for low in involved.iter().filter(|constraint| constraint.coefficient(counter) > 0) {
            for high in involved.iter().filter(|constraint| constraint.coefficient(counter) < 0) {
                let (a, b) = (low.coefficient(counter), -high.coefficient(counter));
                if !stays_small(low, b) || !stays_small(high, a) {
                    projection.exact = false;
                    continue;
                }
                let sum = low.clone() * b + high.clone() * a;
                // The omega test's dark shadow: the interval is wide enough to hold an integer.
                let needed = (a - 1) * (b - 1);
                projection.exact &= needed == 0 || sum.as_constant().is_some_and(|slack| slack >= needed);
                add_constraint(&mut next, sum);
            }
        }
        projection.constraints = if next.len() > 24 { prune(&[], next) } else { next };
    }
    projection
}

/// Each elimination may square the factors. Dropping a constraint only widens a projection.
fn stays_small(constraint: &Affine, scale: i64) -> bool {
    let within = |number: i64, bits: u32| number.saturating_mul(scale).unsigned_abs() < 1 << bits;
    scale == 1 || within(constraint.offset(), 61) && constraint.terms().iter().all(|term| within(term.1, 20))
}

/// Adds a constraint in lowest terms, unless it says nothing new.
pub fn add_constraint(constraints: &mut Vec<Affine>, constraint: Affine) {
    let constraint = match constraint.terms().iter().fold(0, |divisor, term| gcd(divisor, term.1)) {
        0 if constraint.offset() >= 0 => return,
        0 | 1 => constraint,
        divisor => constraint.div_floor(divisor),
    };
    match constraints.iter_mut().find(|known| known.terms() == constraint.terms()) {
        Some(known) if known.offset() > constraint.offset() => *known = constraint,
        Some(_) => {}
        None => constraints.push(constraint),
    }
}

/// Whether the counter occurs in no atom but itself.
pub fn is_linear_in(value: &Affine, counter: Counter) -> bool {
    value.is_linear()
        || !(value.clone() - Affine::from(counter) * value.coefficient(counter)).mentions(counter)
}

pub fn counters_in<'a>(values: impl IntoIterator<Item = &'a Affine>) -> Vec<Counter> {
    let mut counters = Vec::new();
    for value in values {
        value.visit(&mut |atom| {
            if let Atom::Counter(counter) = atom {
                counters.push(*counter);
            }
        });
    }
    counters.sort();
    counters.dedup();
    counters
}

/// What a constraint says of a counter that it is linear in: its least value, or its greatest.
pub fn bound(constraint: &Affine, counter: Counter) -> Affine {
    let factor = constraint.coefficient(counter);
    let rest = constraint.clone() - Affine::from(counter) * factor;
    if factor > 0 { (-rest + (factor - 1)).div_floor(factor) } else { rest.div_floor(-factor) }
}

/// The constraints whose opposite is there too, so that they are equalities.
pub fn equalities(constraints: &[Affine]) -> impl Iterator<Item = &Affine> {
    constraints.iter().filter(|constraint| constraints.contains(&-(*constraint).clone()))
}

/// Splits a condition into its plain inequalities and the rest.
pub fn conjuncts(cond: &Cond) -> (Vec<Affine>, Cond) {
    let parts = if let Cond::All(parts) = cond { parts.as_slice() } else { std::slice::from_ref(cond) };
    let (mut plain, mut rest) = (Vec::new(), Vec::new());
    for part in parts {
        match part {
            Cond::NonNegative(value) => add_constraint(&mut plain, value.clone()),
            other => rest.push(other.clone()),
        }
    }
    (plain, Cond::all(rest))
}

pub fn all_hold(constraints: impl IntoIterator<Item = Affine>) -> Cond {
    Cond::all(constraints.into_iter().map(Cond::non_negative))
}

/// Rewrites divisions, minima and maxima as linear inequalities, where that keeps a conjunction.
pub fn linearize(cond: &Cond) -> Cond {
    cond.rewrite(&mut |value| {
        for (atom, factor) in value.terms() {
            let rest = || value.clone() - Affine::from(atom.clone()) * *factor;
            let with = |side: &Affine| Cond::non_negative(rest() + side.clone() * *factor);
            let linear = match (atom, *factor) {
                (Atom::Div(dividend, divisor), 1) => {
                    Cond::non_negative(rest() * *divisor + (**dividend).clone())
                }
                (Atom::Div(dividend, divisor), -1) => {
                    Cond::non_negative(rest() * *divisor + (divisor - 1) - (**dividend).clone())
                }
                (Atom::Min(a, b), 1..) | (Atom::Max(a, b), ..0) => Cond::all([with(a), with(b)]),
                _ => continue,
            };
            return linearize(&linear);
        }
        Cond::non_negative(value.clone())
    })
}
