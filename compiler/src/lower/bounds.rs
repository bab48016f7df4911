//! The range of a loop, and what is left of its statements once facts are known.

use nestwise_ir::{Affine, Cond, Counter, Expr, ExprKind};
use nestwise_transforms::symbols::{depth_of, is_offset, level};
use nestwise_transforms::{Item, Marks, Placed, linear, unrolled_values};

use super::Place;

/// Beyond every counter, and far from an overflow.
const NO_END: i64 = 1 << 52;

pub struct Bounds {
    /// On the outer loops. Where one fails, no statement runs.
    pub guards: Vec<Affine>,
    pub rest: Cond,
    pub first: Affine,
    pub last: Affine,
    /// Constraints on the counter that hold from `first` to `last`.
    pub facts: Vec<Affine>,
    /// Whether the guards leave the range at least one iteration.
    pub surely_runs: bool,
}

pub fn statements(items: &[Item]) -> Vec<&Placed> {
    items.iter().flat_map(Item::statements).collect()
}

pub fn has_loop(items: &[Item], test: &dyn Fn(Marks) -> bool) -> bool {
    items.iter().any(|item| matches!(item, Item::Loop(marks, body) if test(*marks) || has_loop(body, test)))
}

pub fn is_deeper(depth: usize) -> impl Fn(Counter) -> bool {
    move |counter| depth_of(counter).is_some_and(|at| at > depth)
}

/// The hull of the statements' ranges, over all iterations of the groups around. `None` if there is no bound.
pub fn bounds(items: &[Item], place: &Place) -> Option<Bounds> {
    let (counter, all) = (level(place.depth), statements(items));
    let mentions =
        |value: &Affine, test: &dyn Fn(Counter) -> bool| linear::counters_in([value]).into_iter().any(test);
    let of_groups: Vec<Affine> =
        place.facts.iter().filter(|fact| mentions(fact, &is_offset)).cloned().collect();
    let own = |placed: &&Placed| {
        let inner = is_deeper(place.depth);
        let mut projected = linear::project(&[&placed.constraints[..], &of_groups].concat(), &|other| {
            inner(other) || is_offset(other)
        })
        .constraints;
        projected.retain(|bound| {
            linear::is_linear_in(bound, counter) && (bound.mentions(counter) || !bound.is_indirect())
        });
        projected
    };
    let mut each: Vec<Vec<Affine>> = all.iter().map(own).collect();
    each.dedup();
    let holds_for = |constraints: &[Affine], bound: &Affine| {
        linear::implies(&[&place.facts[..], constraints].concat(), bound)
    };
    let mut common = Vec::new();
    for bound in each.iter().flatten() {
        // A bound in memory is read only where its own statement would read it.
        let shared =
            |own: &Vec<Affine>| own.contains(bound) || (!bound.is_indirect() && holds_for(own, bound));
        if !common.contains(bound) && each.iter().all(shared) {
            linear::add_constraint(&mut common, bound.clone());
        }
    }
    let (facts, guards): (Vec<Affine>, Vec<Affine>) =
        common.into_iter().partition(|bound| bound.mentions(counter));
    let guards = linear::prune(&place.facts, guards);
    let known = [&place.facts[..], &guards].concat();
    let facts = linear::prune(&known, facts);
    let inside = [&known[..], &facts].concat();
    let mut has_hull = false;
    let mut side =
        |sign: i64, tighter: fn(Affine, Affine) -> Affine, looser: fn(Affine, Affine) -> Affine| {
            let tightest = |bounds: &[Affine]| {
                let facing = bounds.iter().filter(|bound| bound.coefficient(counter) * sign > 0);
                facing.map(|bound| linear::bound(bound, counter)).reduce(tighter)
            };
            let beyond_common = |own: &Vec<Affine>| {
                let facing =
                    own.iter().filter(|bound| bound.coefficient(counter) * sign > 0 && !bound.is_indirect());
                tightest(&linear::prune(&inside, facing.cloned().collect()))
            };
            // Statements that the outer loops rule out would leave the hull mostly empty.
            let where_it_runs = |(end, own): (Affine, &Vec<Affine>)| {
                let outer = own.iter().filter(|bound| !bound.mentions(counter)).cloned().collect();
                Affine::select(linear::all_hold(linear::prune(&known, outer)), end, (sign * NO_END).into())
            };
            let ends = each.iter().map(beyond_common).collect::<Option<Vec<_>>>();
            let hull = ends.and_then(|ends| ends.into_iter().zip(&each).map(where_it_runs).reduce(looser));
            has_hull |= hull.is_some();
            tightest(&facts).into_iter().chain(hull).reduce(tighter)
        };
    let (first, last) =
        (side(1, Affine::greater, Affine::lesser)?, side(-1, Affine::lesser, Affine::greater)?);
    let ends = linear::project(&facts, &|other| other == counter);
    let surely_runs =
        !has_hull && ends.exact && ends.constraints.iter().all(|end| linear::implies(&known, end));
    let mut outer_only = true;
    all[0].rest.visit(&mut |value| outer_only &= !mentions(value, &|other| other >= counter));
    let rest = if outer_only && all.iter().all(|placed| placed.rest == all[0].rest) {
        all[0].rest.clone()
    } else {
        Cond::TRUE
    };
    Some(Bounds { guards, rest, first, last, facts, surely_runs })
}

pub fn map_statements(items: &[Item], change: &dyn Fn(&Placed) -> Option<Placed>) -> Vec<Item> {
    let map = |item: &Item| match item {
        Item::Statement(placed, reduction) => Some(Item::Statement(change(placed)?, *reduction)),
        Item::Loop(marks, body) => Some(map_statements(body, change))
            .filter(|body| !body.is_empty())
            .map(|body| Item::Loop(*marks, body)),
    };
    items.iter().filter_map(map).collect()
}

/// With copies of their statements in place of the loops that are unrolled whole. The items are at `depth`.
pub fn unrolled(items: &[Item], depth: usize) -> Vec<Item> {
    let mut all = Vec::new();
    for item in items {
        let Item::Loop(marks, body) = item else {
            all.push(item.clone());
            continue;
        };
        let inside = unrolled(body, depth + 1);
        let Some(values) = unrolled_values(*marks, body, depth) else {
            all.push(Item::Loop(*marks, inside));
            continue;
        };
        for at in values {
            let copy =
                |placed: &Placed| Some(placed.map(&mut |value| value.substitute(level(depth), &at.into())));
            all.extend(specialize(&map_statements(&inside, &copy), &[]));
        }
    }
    all
}

/// Leaves out the statements, constraints and choices that the facts rule out or decide.
pub fn specialize(items: &[Item], facts: &[Affine]) -> Vec<Item> {
    map_statements(items, &|placed| {
        let mut known = [facts, &placed.constraints].concat();
        let (mut constraints, rest) = linear::conjuncts(&linear::simplify(&known, &placed.rest));
        known.extend(constraints.iter().cloned());
        if rest == Cond::FALSE || !linear::feasible(&known) {
            return None;
        }
        for constraint in &placed.constraints {
            linear::add_constraint(&mut constraints, linear::simplify_value(facts, constraint));
        }
        constraints.retain(|constraint| !linear::implies(facts, constraint));
        let mut statement = placed.statement.clone();
        statement.map_affine(&mut |value| linear::simplify_value(&known, value));
        statement.visit_mut(&mut |expr| fold(expr, &known));
        Some(Placed { constraints, rest, statement, ..*placed })
    })
}

fn fold(expr: &mut Expr, facts: &[Affine]) {
    match &mut expr.kind {
        ExprKind::Test(cond) => {
            *cond = linear::simplify(facts, cond);
            if let Some(holds) = cond.as_constant() {
                *expr = Expr::integer(expr.ty, holds.into());
            }
        }
        ExprKind::Select(test, then, otherwise) => {
            if let ExprKind::Constant(bits) = test.kind {
                *expr = if bits != 0 { (**then).clone() } else { (**otherwise).clone() };
            }
        }
        _ => {}
    }
}
