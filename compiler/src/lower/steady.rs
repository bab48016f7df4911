//! Chooses what a loop's steady versions may take for granted. Any choice is correct: it is tested on entry.

use nestwise_ir::{Affine, Atom, Cond, Counter, Expr, ExprKind};
use nestwise_transforms::symbols::{level, offset};
use nestwise_transforms::{Item, Placed, linear};

use super::Place;
use super::bounds::{is_deeper, statements};

const MOST_VERSIONS: usize = 2;
/// A side of a condition that holds for no more iterations than this is not the interior, if the other can be.
const WIDEST_EDGE: i64 = 16;

/// For each version, constraints on the first iteration of a group. `place` is inside the loop at `depth`.
pub fn versions(items: &[Item], place: &Place, depth: usize) -> Vec<Vec<Affine>> {
    let chooser = Chooser { place, depth };
    let is_thin = |placed: &Placed| {
        let known = [&place.facts[..], &placed.constraints].concat();
        placed
            .constraints
            .iter()
            .any(|need| !linear::counters_in([need]).is_empty() && linear::implies(&known, &-need.clone()))
    };
    let full: Vec<&Placed> = statements(items).into_iter().filter(|placed| !is_thin(placed)).collect();
    let mut versions: Vec<Vec<Affine>> = Vec::new();
    for placed in full.iter().filter(|placed| placed.rest == Cond::TRUE) {
        let projected = linear::project(&placed.constraints, &is_deeper(depth)).constraints;
        let needs: Vec<Affine> = projected.iter().filter_map(|need| chooser.for_whole_group(need)).collect();
        match versions.iter_mut().find(|version| chooser.is_possible(version, &needs)) {
            Some(version) => version.extend(needs),
            None if chooser.is_possible(&[], &needs) => versions.push(needs),
            None => {}
        }
    }
    versions.resize(versions.len().clamp(1, MOST_VERSIONS), Vec::new());
    if let [only] = &versions[..]
        && let Some(sides) = full.iter().find_map(|placed| chooser.sides_of_a_gap(placed, only))
    {
        versions = sides;
    }
    for version in &mut versions {
        for placed in &full {
            for wish in chooser.wishes(placed) {
                let wish =
                    chooser.for_inner_loops(&wish, placed).and_then(|wish| chooser.for_whole_group(&wish));
                version.extend(wish.filter(|wish| chooser.is_possible(version, std::slice::from_ref(wish))));
            }
        }
        // A statement that runs only at one end of the loop stays out of the steady range.
        for placed in statements(items) {
            let known = [&place.facts[..], version].concat();
            let at_an_end =
                |need: &&Affine| need.mentions(level(depth)) && linear::implies(&known, &-(*need).clone());
            let wish = placed
                .constraints
                .iter()
                .find(at_an_end)
                .and_then(|need| chooser.for_whole_group(&(-need.clone() - 1)));
            version.extend(wish.filter(|wish| chooser.is_possible(version, std::slice::from_ref(wish))));
        }
        *version = linear::prune(&place.facts, std::mem::take(version));
    }
    versions
}

struct Chooser<'a> {
    place: &'a Place,
    depth: usize,
}

impl Chooser<'_> {
    fn is_possible(&self, version: &[Affine], more: &[Affine]) -> bool {
        linear::feasible(self.place.facts.iter().chain(version).chain(more))
    }

    /// What makes a constraint hold in every iteration of the groups, if that can be tested ahead.
    fn for_whole_group(&self, constraint: &Affine) -> Option<Affine> {
        let counters = linear::counters_in([constraint]);
        // A mask that stays the same throughout the loop costs little.
        let is_fixed_mask = !counters.contains(&level(self.depth))
            && self.place.lanes.is_some_and(|lanes| counters.contains(&offset(lanes.depth)));
        if !constraint.is_linear()
            || counters.is_empty()
            || is_fixed_mask
            || counters.into_iter().any(is_deeper(self.depth))
        {
            return None;
        }
        let worst = |value: Affine, (offset, width): (Counter, i64)| {
            value.substitute(offset, &if value.coefficient(offset) < 0 { width - 1 } else { 0 }.into())
        };
        Some(self.place.widths().into_iter().fold(constraint.clone(), worst))
    }

    /// The version on each side of a gap such as `i != j`, so that only the groups across it need masks.
    fn sides_of_a_gap(&self, placed: &Placed, version: &[Affine]) -> Option<Vec<Vec<Affine>>> {
        let lane = offset(self.place.lanes?.depth);
        let mut conditions = vec![&placed.rest];
        placed.statement.visit(&mut |expr| {
            if let ExprKind::Test(cond) = &expr.kind {
                conditions.push(cond);
            }
        });
        conditions.into_iter().find_map(|cond| {
            let Cond::Any(sides) = cond else { return None };
            let [Cond::NonNegative(a), Cond::NonNegative(b)] = &sides[..] else { return None };
            let is_gap = (a.clone() + b.clone()).as_constant().is_some() && a.mentions(lane);
            let on_side = |side: &Affine| {
                let need = [self.for_whole_group(side)?];
                self.is_possible(version, &need).then(|| [version, &need].concat())
            };
            is_gap.then(|| [a, b].into_iter().map(on_side).collect())?
        })
    }

    /// What makes it hold throughout the inner loops, by their bounds that do not depend on this one.
    fn for_inner_loops(&self, constraint: &Affine, placed: &Placed) -> Option<Affine> {
        let mut constraint = constraint.clone();
        while let Some(inner) =
            linear::counters_in([&constraint]).into_iter().rfind(|&counter| is_deeper(self.depth)(counter))
        {
            let usable = |bound: &&Affine| {
                let innermost = linear::counters_in([*bound])
                    .into_iter()
                    .rfind(|&counter| is_deeper(self.depth)(counter));
                bound.coefficient(inner) == constraint.coefficient(inner).signum()
                    && innermost == Some(inner)
                    && !bound.mentions(level(self.depth))
            };
            let bound = placed.constraints.iter().filter(|bound| bound.is_linear()).find(usable)?;
            constraint = constraint
                .mentions(level(self.depth))
                .then(|| constraint.substitute(inner, &linear::bound(bound, inner)))?;
        }
        Some(constraint)
    }

    /// What holds in the interior: no edge case is taken, no subscript is clamped or wraps around.
    fn wishes(&self, placed: &Placed) -> Vec<Affine> {
        let known = [&self.place.facts[..], &placed.constraints].concat();
        let mut wishes: Vec<Affine> = placed
            .constraints
            .iter()
            .filter(|need| linear::counters_in([*need]).into_iter().any(is_deeper(self.depth)))
            .cloned()
            .collect();
        let mut prefer = |cond: &Cond, holds: bool| {
            let cond = linear::simplify(&known, cond);
            let outcomes = if holds { [cond.clone(), !cond] } else { [!cond.clone(), cond] };
            let is_wider = |plain: &[Affine], width: i64| {
                let within: Vec<Affine> = plain.iter().map(|constraint| constraint.clone() - width).collect();
                linear::feasible(known.iter().chain(&within))
            };
            let convex = [WIDEST_EDGE, 1].into_iter().find_map(|width| {
                let mut sides = outcomes.iter().map(linear::conjuncts);
                sides.find(|(plain, rest)| *rest == Cond::TRUE && is_wider(plain, width))
            });
            wishes.extend(convex.into_iter().flat_map(|(plain, _)| plain));
        };
        prefer(&placed.rest, false);
        let mut decided = Vec::new();
        placed.statement.visit(&mut |expr| match &expr.kind {
            ExprKind::Select(test, then, otherwise) => {
                if let ExprKind::Test(cond) = &test.kind {
                    prefer(cond, loads(then) >= loads(otherwise));
                    decided.push(cond);
                }
            }
            ExprKind::Test(cond) if !decided.contains(&cond) => prefer(cond, true),
            _ => {}
        });
        placed.statement.clone().map_affine(&mut |value| {
            value.visit(&mut |atom| {
                let Some((cond, then, otherwise)) = linear::choice(atom) else { return };
                let counter = level(self.depth);
                let plainness = |arm: &Affine| {
                    let params = arm.terms().iter().filter(|term| matches!(term.0, Atom::Param(_))).count();
                    (
                        arm.mentions(counter),
                        arm.coefficient(counter) >= 0,
                        std::cmp::Reverse((params, arm.offset().abs())),
                    )
                };
                if Affine::from(atom.clone()).mentions(counter) {
                    prefer(&cond, plainness(then) >= plainness(otherwise));
                }
            });
            value.clone()
        });
        wishes
    }
}

fn loads(expr: &Expr) -> usize {
    let mut count = 0;
    expr.visit(&mut |part| count += usize::from(matches!(part.kind, ExprKind::Load(_))));
    count
}
