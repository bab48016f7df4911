//! Which write gives each read its value.

use std::collections::BTreeMap;

use isl_rs::{DimType, Map, UnionAccessInfo, UnionFlow, UnionMap};
use nestwise_ir::{Affine, Array, Cond, Counter};

use crate::Refusal;
use crate::dependences::touches;
use crate::isl::{Isl, MOST_TIME, maps_of};
use crate::model::{Model, action_named, reads, tuple_name};
use crate::tree::{ActionId, Position, positions};

/// The readers of the array that plainly get all its values from a statement earlier in the same body, each with that
/// writer. Most temporaries are like this, and isl takes long over those that are reused.
pub fn writers_beside(model: &Model, array: Array) -> BTreeMap<ActionId, ActionId> {
    let (mut writers, mut latest) = (BTreeMap::new(), None::<Position>);
    for position in positions(&model.source) {
        let reader = &model.actions[position.leaf.action];
        let mut loads =
            reads(&reader.statement).into_iter().filter(|read| read.access.array == array).peekable();
        if let (Some(write), Some(_)) = (&latest, loads.peek()) {
            let writer = &model.actions[write.leaf.action];
            let is_beside = write.path.split_last().map(|it| it.1)
                == position.path.split_last().map(|it| it.1)
                && (&writer.counters, &writer.domain) == (&reader.counters, &reader.domain);
            let is_fixed = !writer.statement.target.subscripts.iter().any(Affine::is_indirect);
            if is_beside
                && is_fixed
                && writer.surely_writes()
                && loads.all(|read| *read.access == writer.statement.target)
            {
                writers.insert(position.leaf.action, write.leaf.action);
            }
        }
        if reader.statement.target.array == array {
            latest = Some(position);
        }
    }
    writers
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
