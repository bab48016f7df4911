//! isl's scheduler, which skews, shifts and fuses until as many loops as possible can be tiled together.

use std::time::Duration;

use isl_rs::{
    DimType, Map, Options, ScheduleConstraints, ScheduleNode, ScheduleNodeType, UnionMap, UnionSet,
};
use nestwise_ir::{Affine, Cond};

use crate::dependences::touches;
use crate::flow::last_writes;
use crate::isl::{Isl, maps_of};
use crate::model::{Model, action_named, tuple_name};
use crate::placed::Inverse;
use crate::tree::{Leaf, Marks, Position, Tree};
use crate::{Refusal, legality, linear, normal};

const MOST_COEFFICIENT: i32 = 4;
/// isl does not always keep to [`MOST_COEFFICIENT`]. A loop with a far greater one is nearly all empty iterations.
const WORST_COEFFICIENT: i64 = 8;
const MOST_SHIFT: i32 = 16;
/// The scheduler's operations work on far larger tables than those of the analysis.
const MOST_OPERATIONS: u64 = 80_000;
/// Its cuts can make numbers grow without end, which no count of operations notices. Usually it takes 50 ms.
const MOST_TIME: Duration = Duration::from_secs(4);
const MOST_ACTIONS: usize = 24;
const FAR_END: i64 = 1 << 12;

pub fn schedule(model: &Model) -> Result<Vec<Tree>, Refusal> {
    if model.actions.len() > MOST_ACTIONS || !model.parameters.of_scans.is_empty() {
        return Err(Refusal::Limit("isl's scheduler takes small nests without index arrays".into()));
    }
    let isl = Isl::new(&model.parameters)?;
    Options::set_schedule_serialize_sccs(&isl.context, 1)?;
    Options::set_schedule_maximize_band_depth(&isl.context, 1)?;
    Options::set_schedule_max_coefficient(&isl.context, MOST_COEFFICIENT)?;
    Options::set_schedule_max_constant_term(&isl.context, MOST_SHIFT)?;

    // Only the nearest dependences: the scheduler minimizes their distances.
    let mut nearest = isl.union([])?;
    for array in model
        .nest
        .arrays
        .keys()
        .filter(|&array| model.actions.iter().any(|action| action.statement.target.array == array))
    {
        let (writes, reads): (Vec<_>, Vec<_>) =
            touches(&isl, model, array)?.into_iter().partition(|(end, _)| end.writes);
        for (sinks, after_reads) in [(reads, false), (writes, true)] {
            let sinks = isl.union(sinks.into_iter().map(|(_, elements)| elements))?;
            nearest =
                nearest.union(last_writes(&isl, model, array, sinks, after_reads)?.get_may_dependence()?)?;
        }
    }
    let (domain, far_ends) = domain_and_far_ends(&isl, model)?;
    let nearest = nearest.gist_domain(far_ends.copy()?)?.gist_range(far_ends)?;
    let nearest = without_edges(&isl, &nearest)?.map_or_else(|| nearest.coalesce(), Ok)?;
    isl.context.reset_operations();
    isl.context.set_max_operations(MOST_OPERATIONS);
    let constraints =
        ScheduleConstraints::on_domain(domain)?.set_validity(nearest.copy()?)?.set_proximity(nearest)?;
    let root = isl.within(MOST_TIME, || constraints.compute_schedule())?.get_root()?;
    let mut trees = convert(&isl, model, &root, &vec![Vec::new(); model.actions.len()])?;
    legality::check(model, &trees)?;
    normal::order_for_stride(model, &mut trees);
    Ok(trees)
}

/// The iterations without their bounds by large constants, and those bounds. Such a number makes the scheduler's own
/// grow for seconds, and what suits an endless loop suits a long one.
fn domain_and_far_ends(isl: &Isl, model: &Model) -> Result<(UnionSet, UnionSet), Refusal> {
    let (mut domain, mut far_ends) = (isl.union([])?.domain()?, isl.union([])?.domain()?);
    for (id, action) in model.actions.iter().enumerate() {
        let (bounds, rest) = linear::conjuncts(&model.guarded_domain(id));
        let (far, near): (Vec<_>, Vec<_>) = bounds.into_iter().partition(|bound| bound.offset() >= FAR_END);
        let set = |cond: Cond| {
            Ok::<_, Refusal>(UnionSet::from_set(isl.set(&tuple_name(id), &action.counters, &cond)?)?)
        };
        domain = domain.union(set(Cond::all([linear::all_hold(near), rest]))?)?;
        far_ends = far_ends.union(set(linear::all_hold(far))?)?;
    }
    Ok((domain, far_ends))
}

/// The dependences extended over all space, if each has a constant distance. That asks no more of a schedule,
/// and saves the scheduler seconds on a stencil in three dimensions.
fn without_edges(isl: &Isl, dependences: &UnionMap) -> Result<Option<UnionMap>, Refusal> {
    let mut extended = Vec::new();
    for map in maps_of(dependences)? {
        if map.dim(DimType::In)? != map.dim(DimType::Out)? {
            return Ok(None);
        }
        let pieces = map.get_basic_map_list()?;
        for index in 0..pieces.size()? {
            let hull = Map::from_basic_map(pieces.get_at(index)?.remove_divs()?.affine_hull()?)?;
            let anonymous = hull.copy()?.reset_tuple_id(DimType::In)?.reset_tuple_id(DimType::Out)?;
            if !anonymous.deltas()?.project_out_all_params()?.is_singleton()? {
                return Ok(None);
            }
            extended.push(hull);
        }
    }
    isl.union(extended).map(Some)
}

/// `dims` holds each action's values of the loops around the node.
fn convert(
    isl: &Isl,
    model: &Model,
    node: &ScheduleNode,
    dims: &[Vec<Affine>],
) -> Result<Vec<Tree>, Refusal> {
    match node.get_type()? {
        ScheduleNodeType::Leaf => {
            let list = node.get_domain()?.get_set_list()?;
            let mut ids = Vec::new();
            for index in 0..list.size()? {
                ids.push(action_named(list.get_at(index)?.get_tuple_name()?));
            }
            ids.sort();
            ids.into_iter()
                .map(|action| complete(model, Leaf { action, dims: dims[action].clone() }))
                .collect()
        }
        ScheduleNodeType::Band => {
            let (mut dims, members) = (dims.to_vec(), node.band_n_member()?);
            for mapping in maps_of(&node.band_get_partial_schedule_union_map()?)? {
                let id = action_named(mapping.get_tuple_name(DimType::In)?);
                let values = mapping.as_pw_multi_aff()?.as_multi_aff()?;
                for member in 0..members {
                    dims[id].push(isl.floor(&values.get_at(member)?, &model.actions[id].counters, &[])?);
                }
            }
            let body = convert(isl, model, &node.get_child(0)?, &dims)?;
            Ok((0..members).fold(body, |inner, _| vec![Tree::plain_loop(inner)]))
        }
        _ => {
            let children =
                (0..node.n_children()?).map(|index| convert(isl, model, &node.get_child(index)?, dims));
            Ok(children.collect::<Result<Vec<_>, _>>()?.concat())
        }
    }
}

/// isl leaves out counters that the domain pins; they get loops of their own, so that the mapping has an inverse.
fn complete(model: &Model, mut leaf: Leaf) -> Result<Tree, Refusal> {
    let (counters, given) = (&model.actions[leaf.action].counters, leaf.dims.len());
    if !leaf.dims.iter().all(Affine::is_linear) {
        return Err(Refusal::Limit("isl's schedule is not linear".into()));
    }
    if leaf.dims.iter().any(|dim| counters.iter().any(|&own| dim.coefficient(own).abs() > WORST_COEFFICIENT))
    {
        return Err(Refusal::Limit("isl's schedule leaves wide gaps between iterations".into()));
    }
    while let Err(counter) = Inverse::of(
        counters,
        &Position { leaf: &leaf, path: vec![], loops: vec![Marks::default(); leaf.dims.len()] },
    ) {
        leaf.dims.push(counter.into());
    }
    let added = leaf.dims.len() - given;
    Ok((0..added).fold(Tree::Leaf(leaf), |inner, _| Tree::plain_loop(vec![inner])))
}
