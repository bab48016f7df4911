//! Which statement instances must stay in order.
//!
//! Privatization has already given each value of a temporary an element of its own, so the conflicts on
//! memory that are left are the dependences on values, with those that follow from them.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use isl_rs::Map;
use nestwise_ir::{Access, Affine, Array, Cond, Counter};

use crate::isl::Isl;
use crate::model::{Action, Model, reads, tuple_name};
use crate::tree::{ActionId, Position, position_of, positions};
use crate::{Refusal, linear, symbols};

const MOST_DEPENDENCES: usize = 4000;

/// A convex set of pairs of instances. The source's counters keep their names; the target's are primed.
#[derive(Clone, Debug)]
pub struct Dependence {
    pub source: End,
    pub target: End,
    /// `None` for `errno`.
    pub array: Option<Array>,
    constraints: Vec<Affine>,
    /// Primed counters that equalities determine, so that most distances come out constant.
    solved: BTreeMap<Counter, Affine>,
    /// A recipe's steps ask the same questions many times.
    answers: RefCell<HashMap<Vec<Affine>, bool>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct End {
    pub action: ActionId,
    pub writes: bool,
    /// The access is to the running value of a reduction.
    pub accumulates: bool,
}

impl Dependence {
    pub fn new(source: End, target: End, array: Option<Array>, mut constraints: Vec<Affine>) -> Dependence {
        let mut solved: BTreeMap<Counter, Affine> = BTreeMap::new();
        let solvable = |equality: &Affine| {
            let counter = linear::counters_in([equality]).pop()?;
            let primed = counter >= symbols::primed(Counter::from_u32(0));
            (primed && equality.is_linear() && equality.coefficient(counter) == 1)
                .then(|| (counter, linear::bound(equality, counter)))
        };
        while let Some((counter, value)) = { linear::equalities(&constraints).find_map(solvable) } {
            for constraint in std::mem::take(&mut constraints) {
                linear::add_constraint(&mut constraints, constraint.substitute(counter, &value));
            }
            solved.values_mut().for_each(|known| *known = known.substitute(counter, &value));
            solved.insert(counter, value);
        }
        Dependence { source, target, array, constraints, solved, answers: RefCell::default() }
    }

    /// How much later the target is than the source, along a loop with these values for the two.
    pub fn distance(&self, source: &Affine, target: &Affine) -> Affine {
        let in_target = |counter| {
            let primed = symbols::primed(counter);
            Some(self.solved.get(&primed).cloned().unwrap_or_else(|| primed.into()))
        };
        symbols::replace_counters(target, &in_target) - source.clone()
    }

    /// Whether some pair may also satisfy these constraints on distances.
    pub fn allows<'a>(&self, constraints: impl IntoIterator<Item = &'a Affine>) -> bool {
        let mut open = Vec::new();
        for constraint in constraints {
            match constraint.as_constant() {
                Some(..0) => return false,
                Some(_) => {}
                None => open.push(constraint.clone()),
            }
        }
        let mut answers = self.answers.borrow_mut();
        *answers.entry(open).or_insert_with_key(|open| linear::feasible(self.constraints.iter().chain(open)))
    }

    pub fn is_flow(&self) -> bool {
        self.source.writes && !self.target.writes
    }
}

/// Which elements an action reads or writes, and when. Long bodies repeat a few of these over many arrays.
#[derive(PartialEq)]
struct Pattern<'a> {
    counters: &'a [Counter],
    uses: Vec<(&'a [Affine], Cond)>,
}

/// How two actions stand to each other in the source.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Order {
    shared_loops: usize,
    is_forward: bool,
}

pub fn compute(model: &Model) -> Result<Vec<Dependence>, Refusal> {
    let isl = Isl::new(&model.parameters)?;
    let mut dependences = crate::errno::dependences(model);
    let mut by_action = positions(&model.source);
    by_action.sort_by_key(|position| position.leaf.action);
    let mut conflicts = Conflicts { isl: &isl, patterns: Vec::new(), found: HashMap::new() };
    for array in model.nest.arrays.keys() {
        if model.actions.iter().all(|action| action.statement.target.array != array) {
            continue;
        }
        let numbered = |(end, pattern)| Ok((end, conflicts.number(pattern)?));
        let ends: Vec<(End, usize)> =
            patterns(model, array).into_iter().map(numbered).collect::<Result<_, Refusal>>()?;
        for &(source, from) in &ends {
            for &(target, to) in ends.iter().filter(|(target, _)| source.writes || target.writes) {
                let order = Order::of(&by_action[source.action], &by_action[target.action]);
                let dependence =
                    |piece: &Vec<Affine>| Dependence::new(source, target, Some(array), piece.clone());
                dependences.extend(conflicts.between(from, to, order)?.iter().map(dependence));
                if dependences.len() > MOST_DEPENDENCES {
                    return Err(Refusal::Limit(format!(
                        "the nest has more than {MOST_DEPENDENCES} dependences"
                    )));
                }
            }
        }
    }
    Ok(dependences)
}

/// Asks isl once about each pair of patterns.
struct Conflicts<'a> {
    isl: &'a Isl,
    patterns: Vec<(Pattern<'a>, Map)>,
    found: HashMap<(usize, usize, Order), Vec<Vec<Affine>>>,
}

impl<'a> Conflicts<'a> {
    fn number(&mut self, pattern: Pattern<'a>) -> Result<usize, Refusal> {
        if let Some(known) = self.patterns.iter().position(|known| known.0 == pattern) {
            return Ok(known);
        }
        let elements = pattern.elements(self.isl, "", "")?;
        self.patterns.push((pattern, elements));
        Ok(self.patterns.len() - 1)
    }

    /// The convex sets of instances that touch one element, the primed one later.
    fn between(&mut self, from: usize, to: usize, order: Order) -> Result<&[Vec<Affine>], Refusal> {
        let entry = match self.found.entry((from, to, order)) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(entry) => entry,
        };
        let ((earlier, from), (later, to)) = (&self.patterns[from], &self.patterns[to]);
        if earlier.plainly_misses(later) {
            return Ok(entry.insert(Vec::new()));
        }
        let conflicts = from.copy()?.apply_range(to.copy()?.reverse()?)?;
        if conflicts.plain_is_empty()? {
            return Ok(entry.insert(Vec::new()));
        }
        let primed: Vec<Counter> = later.counters.iter().map(|&counter| symbols::primed(counter)).collect();
        let ways = Cond::any(order.ways(earlier.counters).into_iter().map(linear::all_hold));
        let in_order = self.isl.relation(("", earlier.counters), ("", &primed), &ways)?;
        let pairs = conflicts.intersect(in_order)?.detect_equalities()?.coalesce()?.wrap()?;
        Ok(entry.insert(self.isl.pieces(&pairs, &[earlier.counters, &primed].concat())?))
    }
}

impl Order {
    fn of(first: &Position, second: &Position) -> Order {
        Order { shared_loops: first.shared_loops(second), is_forward: first.path < second.path }
    }

    /// The counters are the first action's.
    fn ways(self, counters: &[Counter]) -> Vec<Vec<Affine>> {
        let (mut ways, mut equal) = (Vec::new(), Vec::new());
        for &counter in &counters[..self.shared_loops] {
            let distance = Affine::from(symbols::primed(counter)) - counter;
            ways.push([&equal[..], &[distance.clone() - 1]].concat());
            equal.extend([-distance.clone(), distance]);
        }
        ways.extend(self.is_forward.then_some(equal));
        ways
    }
}

/// The ways in which an instance of `earlier` comes before a primed instance of `later` in the source.
pub fn orderings(model: &Model, earlier: ActionId, later: ActionId) -> Vec<Vec<Affine>> {
    Order::of(&position_of(&model.source, earlier), &position_of(&model.source, later))
        .ways(&model.actions[earlier].counters)
}

fn patterns(model: &Model, array: Array) -> BTreeMap<End, Pattern<'_>> {
    let mut patterns: BTreeMap<End, Pattern> = BTreeMap::new();
    for action in model.users_of(array) {
        let Action { statement, counters, .. } = &model.actions[action];
        let reads = reads(statement);
        let accumulates = reads.iter().any(|read| read.accumulates);
        let write = (End { action, writes: true, accumulates }, &statement.target, Cond::TRUE);
        let reads = reads.into_iter().map(|read| {
            (End { action, writes: false, accumulates: read.accumulates }, read.access, read.cond)
        });
        for (end, access, cond) in [write].into_iter().chain(reads).filter(|entry| entry.1.array == array) {
            let uses = &mut patterns.entry(end).or_insert(Pattern { counters, uses: Vec::new() }).uses;
            let new = (&access.subscripts[..], Cond::all([model.guarded_domain(action), cond]));
            if !uses.contains(&new) {
                uses.push(new);
            }
        }
    }
    patterns
}

impl Pattern<'_> {
    /// As the components of a point do.
    fn plainly_misses(&self, other: &Pattern) -> bool {
        let differ =
            |(a, b): (&Affine, &Affine)| a.as_constant().zip(b.as_constant()).is_some_and(|(a, b)| a != b);
        self.uses
            .iter()
            .all(|(own, _)| other.uses.iter().all(|(others, _)| own.iter().zip(*others).any(differ)))
    }

    /// With these names for the tuples.
    fn elements(&self, isl: &Isl, action: &str, array: &str) -> Result<Map, Refusal> {
        let each = self
            .uses
            .iter()
            .map(|(subscripts, cond)| isl.map((action, self.counters), (array, subscripts), cond));
        each.reduce(|all, more| Ok(more?.union(all?)?))
            .unwrap_or_else(|| Err(Refusal::Internal("an action uses an array at no element".into())))
    }
}

/// The elements of an array that each action reads or writes.
pub fn touches(isl: &Isl, model: &Model, array: Array) -> Result<Vec<(End, Map)>, Refusal> {
    let touch = |(end, pattern): (End, Pattern)| {
        Ok((end, pattern.elements(isl, &tuple_name(end.action), &array.to_string())?))
    };
    patterns(model, array).into_iter().map(touch).collect()
}

pub fn elements(isl: &Isl, model: &Model, id: ActionId, access: &Access, cond: Cond) -> Result<Map, Refusal> {
    isl.access(
        (&tuple_name(id), &model.actions[id].counters),
        access,
        &Cond::all([model.guarded_domain(id), cond]),
    )
}
