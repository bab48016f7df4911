//! Which statement instances must stay in order.
//!
//! Privatization has already given each value of a temporary an element of its own, so the conflicts on
//! memory that are left are the dependences on values, with those that follow from them.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use isl_rs::{DimType, Map, UnionAccessInfo, UnionFlow, UnionMap};
use nestwise_ir::{Access, Affine, Array, Cond, Counter};

use crate::isl::{Isl, MOST_TIME, maps_of};
use crate::model::{Model, action_named, reads, tuple_name};
use crate::tree::{ActionId, position_of, positions};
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

pub fn compute(model: &Model) -> Result<Vec<Dependence>, Refusal> {
    let isl = Isl::new(&model.parameters)?;
    let mut dependences = crate::errno::dependences(model);
    let mut orders = HashMap::new();
    for array in model.nest.arrays.keys() {
        if model.actions.iter().all(|action| action.statement.target.array != array) {
            continue;
        }
        let touches = touches(&isl, model, array)?;
        for (source, from) in &touches {
            for (target, to) in touches.iter().filter(|(target, _)| source.writes || target.writes) {
                let conflicts = from.copy()?.apply_range(to.copy()?.reverse()?)?;
                if conflicts.plain_is_empty()? {
                    continue;
                }
                let pair = (source.action, target.action);
                let (earlier, later) = (&model.actions[pair.0].counters, primed_counters(model, pair.1));
                if let std::collections::hash_map::Entry::Vacant(entry) = orders.entry(pair) {
                    let order = Cond::any(orderings(model, pair.0, pair.1).into_iter().map(linear::all_hold));
                    entry.insert(isl.relation(
                        (&tuple_name(pair.0), earlier),
                        (&tuple_name(pair.1), &later),
                        &order,
                    )?);
                }
                let pairs =
                    conflicts.intersect(orders[&pair].copy()?)?.detect_equalities()?.coalesce()?.wrap()?;
                for piece in isl.pieces(&pairs, &[&earlier[..], &later].concat())? {
                    dependences.push(Dependence::new(*source, *target, Some(array), piece));
                }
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

fn primed_counters(model: &Model, id: ActionId) -> Vec<Counter> {
    model.actions[id].counters.iter().map(|&counter| symbols::primed(counter)).collect()
}

/// The ways in which an instance of `earlier` comes before a primed instance of `later` in the source.
pub fn orderings(model: &Model, earlier: ActionId, later: ActionId) -> Vec<Vec<Affine>> {
    let (first, second) = (position_of(&model.source, earlier), position_of(&model.source, later));
    let (mut ways, mut equal) = (Vec::new(), Vec::new());
    for &counter in &model.actions[earlier].counters[..first.shared_loops(&second)] {
        let distance = Affine::from(symbols::primed(counter)) - counter;
        ways.push([&equal[..], &[distance.clone() - 1]].concat());
        equal.extend([-distance.clone(), distance]);
    }
    ways.extend((first.path < second.path).then_some(equal));
    ways
}

/// The elements of an array that each action reads or writes.
pub fn touches(isl: &Isl, model: &Model, array: Array) -> Result<Vec<(End, Map)>, Refusal> {
    let mut touches: BTreeMap<End, Map> = BTreeMap::new();
    for action in model.users_of(array) {
        let statement = &model.actions[action].statement;
        let reads = reads(statement);
        let accumulates = reads.iter().any(|read| read.accumulates);
        let mut uses = vec![(End { action, writes: true, accumulates }, &statement.target, Cond::TRUE)];
        for read in reads {
            let entry =
                (End { action, writes: false, accumulates: read.accumulates }, read.access, read.cond);
            if !uses.contains(&entry) {
                uses.push(entry);
            }
        }
        for (end, access, cond) in uses.into_iter().filter(|entry| entry.1.array == array) {
            let mut elements = elements(isl, model, action, access, cond)?;
            if let Some(known) = touches.remove(&end) {
                elements = elements.union(known)?;
            }
            touches.insert(end, elements);
        }
    }
    Ok(touches.into_iter().collect())
}

pub fn elements(isl: &Isl, model: &Model, id: ActionId, access: &Access, cond: Cond) -> Result<Map, Refusal> {
    isl.access(
        (&tuple_name(id), &model.actions[id].counters),
        access,
        &Cond::all([model.guarded_domain(id), cond]),
    )
}

/// The imagined reader of everything after the nest.
pub fn afterwards(model: &Model) -> ActionId {
    model.actions.len()
}

/// The last writes of the array before each of the sinks, and with `after_reads` the reads since.
pub fn last_writes(
    isl: &Isl,
    model: &Model,
    array: Array,
    sinks: UnionMap,
    after_reads: bool,
) -> Result<UnionFlow, Refusal> {
    let (mut sure, mut possible) = (Vec::new(), Vec::new());
    for (end, elements) in touches(isl, model, array)? {
        if end.writes && model.actions[end.action].surely_writes() {
            sure.push(elements);
        } else if end.writes || after_reads {
            possible.push(elements);
        }
    }
    let (all, users) = (positions(&model.source), model.users_of(array));
    let length = 2 * all.iter().map(|position| position.loops.len()).max().unwrap_or(0) + 1;
    let mut order = Vec::new();
    let mut place = |id: ActionId, counters: &[Counter], mut time: Vec<Affine>| {
        time.resize(length, Affine::default());
        isl.map((&tuple_name(id), counters), ("", &time), &Cond::TRUE).map(|map| order.push(map))
    };
    for position in all.iter().filter(|position| users.contains(&position.leaf.action)) {
        let steps = position.path.iter().enumerate();
        let time = steps.flat_map(|(depth, &index)| {
            [Some((index as i64).into()), position.leaf.dims.get(depth).cloned()]
        });
        place(position.leaf.action, &model.actions[position.leaf.action].counters, time.flatten().collect())?;
    }
    place(afterwards(model), &[], vec![(model.source.len() as i64).into()])?;
    let info = UnionAccessInfo::from_sink(sinks)?.set_must_source(isl.union(sure)?)?;
    let info = info.set_may_source(isl.union(possible)?)?.set_schedule_map(isl.union(order)?)?;
    Ok(isl.within(MOST_TIME, || info.compute_flow())?)
}

/// Each source and sink between which a value may flow, with the pairs of instances.
pub fn flows(flow: &UnionFlow) -> Result<Vec<(ActionId, ActionId, Map)>, Refusal> {
    let mut found = Vec::new();
    for pairs in maps_of(&flow.get_may_dependence()?)? {
        if !pairs.is_empty()? {
            let [source, sink] = [pairs.get_tuple_name(DimType::In)?, pairs.get_tuple_name(DimType::Out)?];
            found.push((action_named(source), action_named(sink), pairs));
        }
    }
    found.sort_by_key(|entry| (entry.0, entry.1));
    Ok(found)
}
