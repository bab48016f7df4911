//! Expands scalars and scratch arrays, so that each iteration which only uses its own values has its own.
//!
//! The writes and reads that values connect form a *web*. Each web becomes a temporary whose first
//! subscripts are the counters of the loops that carry none of its values. Where the program reads the
//! variable afterwards, the iterations that wrote it last copy it out. Planning shrinks temporaries again.

use isl_rs::{DimType, Map};
use nestwise_ir::{
    Access, Affine, Array, ArrayInfo, Cond, Counter, CounterInfo, Expr, ExprKind, Statement, Storage,
};

use crate::dependences::{End, elements, touches};
use crate::flow::{afterwards, flows, last_writes, writers_beside};
use crate::isl::{Isl, maps_of};
use crate::model::{Action, Model, action_named, tuple_name};
use crate::tree::{ActionId, Tree, body_mut, position_of};
use crate::{Refusal, linear, symbols};

/// An action's write, or its reads, of one array.
type Use = (ActionId, bool);

pub fn privatize(model: &mut Model) -> Result<(), Refusal> {
    for array in model.nest.arrays.keys().collect::<Vec<_>>() {
        let declared = expand_to_declaration(model, array);
        if may_gain(model, array, declared) {
            split_into_webs(model, array, declared, declared)?;
        } else if declared == 0 && has_rows_of_scratch(model, array) {
            split_into_webs(model, array, 0, 2)?;
        }
    }
    remove_unread(model);
    Ok(())
}

/// Returns the depth at which the array is declared.
pub fn expand_to_declaration(model: &mut Model, array: Array) -> usize {
    let Storage::Local { rank, fresh_in } = model.nest.arrays[array].storage else { return 0 };
    let mut depth = 0;
    for action in &mut model.actions {
        let Some(at) = action.counters.iter().position(|&counter| Some(counter) == fresh_in) else {
            continue;
        };
        depth = at + 1;
        action.statement.map_accesses(&mut |access| {
            if access.array == array {
                access.subscripts.splice(..0, action.counters[..depth].iter().map(|&counter| counter.into()));
            }
        });
    }
    model.nest.arrays[array].storage = Storage::Local { rank: rank + depth, fresh_in: None };
    model.private_depth.insert(array, depth);
    depth
}

fn may_gain(model: &Model, array: Array, declared: usize) -> bool {
    let info = &model.nest.arrays[array];
    let writers: Vec<&Action> =
        model.actions.iter().filter(|action| action.statement.target.array == array).collect();
    let Some(first) = writers.first() else { return false };
    if info.live_out && !writers.iter().all(|writer| writer.surely_writes()) {
        return false;
    } else if info.rank() == declared {
        return writers.iter().all(|writer| writer.counters.len() > declared)
            || (declared == 0 && writers.len() > 1);
    }
    // A scratch array: rewritten in a loop that moves through some other output. A time loop moves through none.
    let moves = |action: &Action, counter| {
        action.statement.target.subscripts.iter().any(|s| s.coefficient(counter) != 0)
    };
    let users = model.users_of(array);
    let shared = users.iter().map(|&id| model.actions[id].shared_loops(first)).min().unwrap_or(0);
    let read =
        users.iter().any(|&id| model.actions[id].statement.loads().iter().any(|load| load.array == array));
    read && first.counters[..shared].get(declared..).unwrap_or_default().iter().any(|&counter| {
        let outputs =
            model.actions.iter().filter(|action| !model.is_temporary(action.statement.target.array));
        let free = |writer: &&Action| !writer.statement.target.subscripts.iter().any(|s| s.mentions(counter));
        // An array that the first writer also reads brings values from outside, like an accumulator.
        writers.iter().all(free)
            && outputs.into_iter().any(|action| moves(action, counter))
            && first.statement.loads().iter().all(|load| load.array != array)
    })
}

/// Whether a time loop rewrites the array, and each iteration inside it keeps to its own row.
fn has_rows_of_scratch(model: &Model, array: Array) -> bool {
    let users: Vec<&Action> = model.users_of(array).into_iter().map(|id| &model.actions[id]).collect();
    let keeps_to_row = |action: &&Action| {
        let [time, row, ..] = action.counters[..] else { return false };
        let mut accesses = action.statement.accesses().into_iter().filter(|access| access.array == array);
        let is_timeless = |access: &Access| !access.subscripts.iter().any(|index| index.mentions(time));
        accesses.all(|access| {
            access.subscripts.len() > 1 && access.subscripts[0] == row.into() && is_timeless(access)
        })
    };
    let writers = || users.iter().filter(|action| action.statement.target.array == array);
    let reads = |action: &&Action| action.statement.loads().iter().any(|load| load.array == array);
    users.iter().all(keeps_to_row)
        && users.iter().any(reads)
        && writers().all(|writer| writer.surely_writes())
        && writers().next().is_some_and(|first| !reads(first))
}

/// A web that is private to fewer than `least_depth` loops stays in the array.
fn split_into_webs(
    model: &mut Model,
    array: Array,
    declared: usize,
    least_depth: usize,
) -> Result<(), Refusal> {
    let isl = Isl::new(&model.parameters)?;
    let (info, end) = (model.nest.arrays[array].clone(), afterwards(model));
    let touched = touches(&isl, model, array)?;
    let mut webs: Vec<Vec<Use>> = touched.iter().map(|(end, _)| vec![(end.action, end.writes)]).collect();
    webs.dedup();
    let beside = writers_beside(model, array);
    let is_open = |(end, _): &(End, Map)| !end.writes && !beside.contains_key(&end.action);
    let mut sinks: Vec<Map> = touched.into_iter().filter(is_open).map(|(_, map)| map).collect();
    if info.live_out {
        let any: Vec<Counter> = (0..info.rank()).map(symbols::existential).collect();
        sinks.push(isl.relation((&tuple_name(end), &[]), (&array.to_string(), &any), &Cond::TRUE)?);
    }
    let flow = last_writes(&isl, model, array, isl.union(sinks)?, false)?;
    let (last, inside): (Vec<_>, Vec<_>) = flows(&flow)?.into_iter().partition(|entry| entry.1 == end);
    let across = inside.iter().map(|(source, sink, _)| (sink, source));
    for (sink, source) in across.chain(&beside) {
        let (joined, rest): (Vec<_>, Vec<_>) =
            webs.into_iter().partition(|web| web.contains(&(*source, true)) || web.contains(&(*sink, false)));
        webs = [rest, vec![joined.concat()]].concat();
    }
    let mut from_outside = Vec::new();
    for unwritten in maps_of(&flow.get_may_no_source()?)? {
        if !model.is_temporary(array) && !unwritten.is_empty()? {
            from_outside.push((action_named(unwritten.get_tuple_name(DimType::In)?), false));
        }
    }
    let mut last_instances = Vec::new();
    for web in webs.iter().filter(|web| web.iter().any(|entry| entry.1)) {
        let first = model.actions[web[0].0].clone();
        let mut depth =
            web.iter().map(|entry| model.actions[entry.0].shared_loops(&first)).min().unwrap_or(0);
        for (_, _, pairs) in inside.iter().filter(|entry| web.contains(&(entry.0, true))) {
            depth = uncarried_depth(pairs, depth)?;
        }
        let stays = depth == 0 && (info.live_out || info.rank() > 0);
        if stays || depth < least_depth || web.iter().any(|entry| from_outside.contains(entry)) {
            continue;
        }
        let last: Vec<_> = last.iter().filter(|entry| web.contains(&(entry.0, true))).collect();
        if let ([(writer, _)], [(_, _, pairs)], false) = (&web[..], &last[..], calls(&first.statement)) {
            last_instances.push((*writer, isl.cond(pairs.copy()?.domain()?, &first.counters)?));
            continue;
        }
        let mut final_values = Vec::new();
        for (writer, _, pairs) in last {
            let Action { counters, statement, .. } = &model.actions[*writer];
            let iteration = counters[..depth].iter().map(|&counter| counter.into());
            let subscripts = iteration.chain(statement.target.subscripts.iter().cloned()).collect();
            let written = elements(&isl, model, *writer, &Access { array, subscripts }, Cond::TRUE)?;
            final_values.push(written.intersect_domain(pairs.copy()?.domain()?)?.range()?);
        }
        let temporary = rename(model, array, web, declared, depth);
        if let Some(set) = final_values.pop() {
            let set = final_values.into_iter().try_fold(set, isl_rs::Set::union)?;
            copy_out(&isl, model, (array, temporary), web, set)?;
        }
    }
    model.replace_actions(&mut |id, mut action| {
        if let Some((_, cond)) = last_instances.iter().find(|entry| entry.0 == id) {
            action.domain = Cond::all([action.domain, cond.clone()]);
        }
        vec![action]
    });
    Ok(())
}

/// How many of the first `most` loops carry none of the pairs.
fn uncarried_depth(pairs: &Map, most: usize) -> Result<usize, Refusal> {
    for depth in 0..most {
        if !pairs.is_subset(&pairs.copy()?.equate(
            DimType::In,
            depth as i32,
            DimType::Out,
            depth as i32,
        )?)? {
            return Ok(depth);
        }
    }
    Ok(most)
}

fn rename(model: &mut Model, array: Array, web: &[Use], declared: usize, depth: usize) -> Array {
    let info = model.nest.arrays[array].clone();
    let storage = Storage::Local { rank: info.rank() - declared + depth, fresh_in: None };
    let temporary = model.nest.arrays.push(ArrayInfo { storage, live_out: false, record: None, ..info });
    model.private_depth.insert(temporary, depth);
    for &(id, writes) in web {
        let Action { counters, statement, .. } = &mut model.actions[id];
        let mut is_target = true;
        statement.map_accesses(&mut |access| {
            if access.array == array && writes == is_target {
                access.array = temporary;
                access.subscripts.splice(..declared, counters[..depth].iter().map(|&counter| counter.into()));
            }
            is_target = false;
        });
    }
    temporary
}

/// Ends the private loop's body by copying the temporary's `final_values` to the array.
fn copy_out(
    isl: &Isl,
    model: &mut Model,
    (array, temporary): (Array, Array),
    web: &[Use],
    final_values: isl_rs::Set,
) -> Result<(), Refusal> {
    let (depth, info) = (model.private_depth[&temporary], model.nest.arrays[array].clone());
    let member = web[0].0;
    let member_action = model.actions[member].clone();
    let mut counters = member_action.counters[..depth].to_vec();
    let name = |dimension| CounterInfo {
        name: format!("element{dimension}"),
        source_step: 1,
        sharing: Default::default(),
    };
    counters.extend((0..info.rank()).map(|dimension| model.nest.counters.push(name(dimension))));
    // The hull supplies loop bounds when the set itself is not convex, except those that choose between values.
    let hull = isl_rs::Set::from_basic_set(final_values.copy()?.remove_divs()?.polyhedral_hull()?)?;
    let chosen = chosen_bounds(model, web, &counters[..depth]);
    let domain = Cond::all([isl.cond(hull, &counters)?, chosen, isl.cond(final_values, &counters)?]);
    let subscripts: Vec<Affine> = counters.iter().map(|&counter| counter.into()).collect();
    let target = Access { array, subscripts: subscripts[depth..].to_vec() };
    let value = Expr::load(info.element, Access { array: temporary, subscripts });
    let statement = Statement { when: None, target, value, line: member_action.statement.line };
    let path = position_of(&model.source, member).path;
    let leaf = model.add_action(Action { counters, domain: linear::linearize(&domain), statement, piece: 0 });
    let copy = leaf.map(|leaf| (0..info.rank()).fold(leaf, |inner, _| Tree::plain_loop(vec![inner])));
    body_mut(&mut model.source, &path[..depth]).extend(copy);
    Ok(())
}

/// The constraints on `loops` that hold for all of the web's writers and that choose, like `i < (c ? m : n)`.
fn chosen_bounds(model: &Model, web: &[Use], loops: &[Counter]) -> Cond {
    let writers = web.iter().filter(|entry| entry.1);
    let mut each = writers.map(|entry| linear::conjuncts(&model.actions[entry.0].domain).0);
    let mut bounds = each.next().unwrap_or_default();
    each.for_each(|own| bounds.retain(|bound| own.contains(bound)));
    bounds.retain(|bound| {
        bound.terms().iter().any(|term| linear::choice(&term.0).is_some())
            && !bound.is_indirect()
            && linear::counters_in([bound]).iter().all(|counter| loops.contains(counter))
    });
    linear::all_hold(bounds)
}

fn calls(statement: &Statement) -> bool {
    let mut found = false;
    statement.visit(&mut |expr| {
        found |= matches!(&expr.kind, ExprKind::Call(_, allowed, _) if !allowed.ignore_errno)
    });
    found
}

fn remove_unread(model: &mut Model) {
    loop {
        let read: Vec<Array> =
            model.actions.iter().flat_map(|action| action.statement.loads()).map(|load| load.array).collect();
        let needed = |Action { statement, .. }: &Action| {
            !model.is_temporary(statement.target.array)
                || read.contains(&statement.target.array)
                || calls(statement)
        };
        let needed: Vec<bool> = model.actions.iter().map(needed).collect();
        if !needed.contains(&false) {
            return;
        }
        model.replace_actions(&mut |id, action| needed[id].then_some(action).into_iter().collect());
    }
}
