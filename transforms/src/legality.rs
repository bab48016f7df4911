//! The one checker of schedules, whoever proposed them.
//!
//! Each dependence is followed down the loops that hold both of its ends. Along every one the distance must
//! not be negative. A loop settles the pairs that are at least its width apart; the others may share a tile
//! or a lockstep group, wherever those begin, so they go on. What reaches the bottom must be in the order
//! of the statements. Threads add that a parallel loop has no positive distance, and that a pipeline has no
//! negative one in its inner loop either.

use nestwise_ir::{Access, Affine};

use crate::dependences::Dependence;
use crate::model::Model;
use crate::placed::Placed;
use crate::reductions::{Combiner, selection, split_by_lanes, split_by_tasks};
use crate::symbols::{depth_of, level};
use crate::tree::{self, ActionId, Grouping, Marks, Position, Threads, Tree, positions};
use crate::{Refusal, linear};

/// Only [`Legal::check`] makes one.
pub struct Legal(Vec<Tree>);

impl Legal {
    pub fn check(model: &Model, trees: Vec<Tree>) -> Result<Legal, Refusal> {
        check(model, &trees)?;
        Ok(Legal(trees))
    }

    pub fn trees(&self) -> &[Tree] {
        &self.0
    }
}

/// Also checks a part of a schedule: dependences with an end that is missing are passed over.
pub fn check(model: &Model, trees: &[Tree]) -> Result<(), Refusal> {
    let all = positions(trees);
    all.iter().try_for_each(|position| check_shape(model, trees, position))?;
    check_dependences(model, trees, &model.dependences)?;
    all.iter().try_for_each(|position| check_partial_results(model, &all, position))
}

pub fn check_dependences(model: &Model, trees: &[Tree], dependences: &[Dependence]) -> Result<(), Refusal> {
    let all = positions(trees);
    let find = |action: ActionId| all.iter().find(|position| position.leaf.action == action);
    for dependence in dependences {
        if let (Some(source), Some(target)) = (find(dependence.source.action), find(dependence.target.action))
            && !is_kept(model, trees, dependence, source, target)
        {
            let line = |end: crate::dependences::End| model.actions[end.action].statement.line;
            let Some(array) = dependence.array else {
                return Err(Refusal::Illegal(format!(
                    "it reorders calls on lines {} and {} that may set `errno` differently, which -fno-math-errno allows",
                    line(dependence.source),
                    line(dependence.target)
                )));
            };
            let end = |end: crate::dependences::End| {
                format!("the {} on line {}", if end.writes { "write" } else { "read" }, line(end))
            };
            let (name, from, to) =
                (&model.nest.arrays[array].name, end(dependence.source), end(dependence.target));
            return Err(Refusal::Illegal(format!(
                "it breaks the dependence on `{name}` from {from} to {to}"
            )));
        }
    }
    Ok(())
}

fn is_kept(
    model: &Model,
    trees: &[Tree],
    dependence: &Dependence,
    source: &Position,
    target: &Position,
) -> bool {
    let distance = |depth: usize| dependence.distance(&source.leaf.dims[depth], &target.leaf.dims[depth]);
    let mut close = Vec::new();
    let (mut along_lanes, mut same_copy) = (None, Vec::new());
    for (depth, marks) in source.loops[..source.shared_loops(target)].iter().enumerate() {
        let possible = |constraint: Affine| dependence.allows(close.iter().chain([&constraint]));
        // Partial results are private until the loop ends, so nothing else in it may see their element.
        let split = |by: &dyn Fn(&Position) -> Option<(Combiner, Access)>| {
            let ends = [(source, dependence.source), (target, dependence.target)];
            let [a, b] = ends.map(|(position, end)| end.accumulates.then(|| by(position)).flatten());
            (a.is_some() || b.is_some()).then_some(a == b)
        };
        let among_lanes =
            |at: &Position| split_by_lanes(model, at).map(|(op, target)| (Combiner::Operator(op), target));
        let by_tasks =
            (marks.threads == Threads::Parallel).then(|| split(&|at| split_by_tasks(model, at))).flatten();
        match (by_tasks, marks.is_vector().then(|| split(&among_lanes)).flatten()) {
            (Some(false), _) | (_, Some(false)) => return false,
            (_, Some(true)) if by_tasks.is_some() || marks.threads == Threads::One => return true,
            (_, Some(true)) => return !possible(distance(depth) - 1) && !possible(-distance(depth) - 1),
            (_, None) => {}
        }
        let backwards = possible(-distance(depth) - 1);
        let unordered = match marks.threads {
            Threads::One => false,
            // The tasks of one loop are its iterations in order, and the last to set `errno` counts.
            Threads::Parallel if dependence.array.is_none() && threaded_loops(source) == 1 => false,
            Threads::Parallel => by_tasks.is_none() && possible(distance(depth) - 1),
            Threads::Pipeline => dependence.array.is_none() || possible(-distance(depth + 1) - 1),
        };
        if backwards || unordered {
            return false;
        }
        match marks.grouping {
            Grouping::Jam(_) => same_copy.push(-distance(depth)),
            Grouping::Vector { .. } => along_lanes = Some(distance(depth) - 1),
            _ => {}
        }
        close.push(-distance(depth) + (marks.width() - 1));
        if !dependence.allows(&close) {
            return true;
        }
    }
    let in_turns =
        selection(model, trees, source).is_some_and(|members| members.contains(&target.leaf.action));
    if let (true, Some(apart)) = (in_turns, &along_lanes) {
        // Lane after lane, each runs all the statements.
        return source.path <= target.path
            || !dependence.allows(close.iter().chain(&same_copy).chain([&(-apart.clone() - 1)]));
    } else if source.path != target.path {
        return source.path < target.path;
    }
    // Copies run in order, and a vector statement reads all its lanes before it writes any.
    !dependence.source.writes
        || along_lanes.is_none_or(|apart| !dependence.allows(close.iter().chain(&same_copy).chain([&apart])))
}

fn threaded_loops(position: &Position) -> usize {
    position.loops.iter().filter(|marks| marks.threads != Threads::One).count()
}

/// No dependence links branches that exclude each other, yet they share the partial results of their loop. A
/// task's stands in for the variable in every statement, and those of the lanes are combined by one operator.
fn check_partial_results(model: &Model, all: &[Position], position: &Position) -> Result<(), Refusal> {
    let inside = |is_split: fn(&Marks) -> bool| {
        let depth = position.loops.iter().position(is_split);
        all.iter().filter(move |other| depth.is_some_and(|depth| position.shared_loops(other) > depth))
    };
    let array = model.actions[position.leaf.action].statement.target.array;
    let is_user = |other: &&Position| {
        model.actions[other.leaf.action].statement.accesses().iter().any(|access| access.array == array)
    };
    let tasks_clash = split_by_tasks(model, position).is_some_and(|own| {
        let mut users = inside(|marks| marks.threads != Threads::One).filter(is_user);
        users.any(|other| split_by_tasks(model, other).as_ref() != Some(&own))
    });
    let lanes_clash = split_by_lanes(model, position).is_some_and(|(own, _)| {
        let mut splits = inside(|marks| marks.is_vector()).filter_map(|other| split_by_lanes(model, other));
        splits.any(|(operator, target)| target.array == array && operator != own)
    });
    if tasks_clash || lanes_clash {
        let name = &model.nest.arrays[array].name;
        return Err(Refusal::Illegal(format!(
            "it splits a reduction into `{name}`, which the loop also uses otherwise"
        )));
    }
    Ok(())
}

/// Whether a pair of the dependence can be in one iteration, tile or group of each of the first `depth` loops.
pub fn reaches(dependence: &Dependence, source: &Position, target: &Position, depth: usize) -> bool {
    let mut close = Vec::new();
    for at in 0..depth {
        let distance = dependence.distance(&source.leaf.dims[at], &target.leaf.dims[at]);
        close.push(-distance + (source.loops[at].width() - 1));
    }
    dependence.allows(&close)
}

/// That loops can be generated for a statement at all.
fn check_shape(model: &Model, trees: &[Tree], position: &Position) -> Result<(), Refusal> {
    let refuse = |why: &str| Err(Refusal::Illegal(why.into()));
    let loops = &position.loops;
    if loops.iter().filter(|marks| marks.is_vector()).count() > 1 {
        return refuse("it vectorizes two loops around one statement");
    }
    let threaded: Vec<usize> =
        (0..loops.len()).filter(|&depth| loops[depth].threads != Threads::One).collect();
    for (count, &depth) in threaded.iter().enumerate() {
        let has_only_loop = |depth: usize| tree::at(trees, &position.path[..=depth]).chain_length() > 1;
        let well_formed = match (loops[depth].threads, count) {
            (Threads::Pipeline, 0) => {
                has_only_loop(depth) && loops[depth].is_tile() && loops[depth + 1].is_tile()
            }
            (_, 0) => true,
            (threads, _) => {
                let outer = loops[depth - 1].threads;
                threads == Threads::Parallel && outer == Threads::Parallel && has_only_loop(depth - 1)
            }
        };
        if !well_formed || loops[..depth].iter().any(|marks| marks.is_lockstep()) {
            return refuse("it puts threads inside threads, or inside a jammed or vector loop");
        }
    }
    let mut linear_domain = true;
    model.actions[position.leaf.action].domain.visit(&mut |value| linear_domain &= value.is_linear());
    if linear_domain {
        return Ok(());
    }
    let Some(placed) = Placed::at(model, position) else { return refuse("it leaves gaps in a loop") };
    for depth in 0..loops.len() {
        // A bound that is not linear must be known before the loop starts, and be one for a whole group.
        let settled = |counter| depth_of(counter).is_some_and(|at| at < depth && !loops[at].is_lockstep());
        let usable = |constraint: &&Affine| {
            linear::counters_in([*constraint])
                .into_iter()
                .all(|counter| settled(counter) || linear::is_linear_in(constraint, counter))
        };
        let constraints: Vec<Affine> = placed.constraints.iter().filter(usable).cloned().collect();
        let projected = linear::project(&constraints, &|counter| counter > level(depth)).constraints;
        let bounded = |sign: i64| projected.iter().any(|bound| bound.coefficient(level(depth)) * sign > 0);
        if !bounded(1) || !bounded(-1) {
            return refuse("it moves a loop away from what its bounds depend on");
        }
    }
    let own = linear::conjuncts(&model.actions[position.leaf.action].domain).0;
    for constraint in placed.constraints.iter().filter(|constraint| constraint.is_indirect()) {
        let Some(depth) = linear::counters_in([constraint]).pop().and_then(depth_of) else { continue };
        let shares_bound = |leaf: &&tree::Leaf| {
            let other = linear::conjuncts(&model.actions[leaf.action].domain).0;
            let counters = &model.actions[leaf.action].counters;
            let bounds_loop = |bound: &&Affine| {
                linear::counters_in([*bound]).iter().all(|counter| counters.contains(counter))
            };
            own.iter().any(|bound| bound.is_indirect() && other.contains(bound))
                && own
                    .iter()
                    .filter(|bound| bound.is_indirect())
                    .filter(bounds_loop)
                    .all(|bound| other.contains(bound))
        };
        if !tree::at(trees, &position.path[..=depth]).leaves().iter().all(shares_bound) {
            return refuse("it fuses a loop whose bounds are read from memory");
        }
    }
    Ok(())
}
