//! What dependence analysis says about a nest, for its features.

use nestwise_ir::{Access, Affine};
use serde::{Deserialize, Serialize};

use crate::model::Model;
use crate::reductions::reduction;
use crate::roles::{Movement, Part, movement, moves, parts};
use crate::tree::{ActionId, Threads, Tree, marks_mut, position_of};
use crate::{legality, linear, steps};

/// Fields about loops describe the hottest statement: the deepest one in the normal form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traits {
    /// Some array element is touched by more than one iteration.
    pub reuse: bool,
    /// Every dependence between iterations has a constant distance.
    pub uniform_dependences: bool,
    /// How many loops carry no dependence.
    pub parallel_loops: u32,
    pub outer_parallel: bool,
    /// The loop named `lane` can be vectorized as it stands.
    pub lane_vectorizes: bool,
    /// How many accesses move by more than one element along the lane loop.
    pub strided_accesses: u32,
    /// A loop named `reuse` exists, along which a vector operand stays the same.
    pub operand_reuse: bool,
    /// How many loops sum into one element.
    pub sum_loops: u32,
    /// The sum may be reordered.
    pub reorderable_sum: bool,
    /// The outer loop repeats sweeps over the same arrays.
    pub time_loop: bool,
    /// A bound depends on an outer counter.
    pub triangular: bool,
    /// The statement reads results of earlier outer iterations, at a distance that is not constant.
    pub pivots: bool,
    /// The step `split` has something to split.
    pub splittable: bool,
    /// How many innermost loops the normal form has.
    pub parts: u32,
}

impl Traits {
    pub(crate) fn of(model: &Model, trees: &[Tree]) -> Traits {
        let all = parts(model, trees);
        let Some((action, part)) =
            all.iter().find_map(|&action| Some((action, Part::of(model, trees, action)?)))
        else {
            return Traits::default();
        };
        let (roles, statement) = (part.roles(model, trees), &model.actions[action].statement);
        let is_parallel = |depth: &&usize| {
            let mut threaded = trees.to_vec();
            marks_mut(&mut threaded, &part.path[..=**depth]).threads = Threads::Parallel;
            legality::check(model, &threaded[part.path[0]..=part.path[0]]).is_ok()
        };
        let parallel: Vec<&usize> = part.points.iter().filter(is_parallel).collect();
        let outer = part.points[0];
        let time_loop = part.sums.contains(&outer)
            && part.accesses.iter().all(|(access, _)| {
                access.subscripts.iter().all(|index| index.coefficient(crate::symbols::level(outer)) == 0)
            });
        let result = ending(model, action);
        let is_pivot = |load: &&Access| {
            let near = |(a, b): (&Affine, &Affine)| {
                (a.clone() - b.clone()).as_constant().is_some() || !a.is_linear()
            };
            load.array == result.array && !load.subscripts.iter().zip(&result.subscripts).all(near)
        };
        let bounds = linear::conjuncts(&model.actions[action].domain).0;
        let triangular = bounds.iter().any(|bound| linear::counters_in([bound]).len() > 1);
        let outer_parallel = parallel.first() == Some(&&outer);
        let beside = trees[part.path[0]].leaves();
        let is_result = |(access, written): &(Access, bool)| {
            !written
                && !model.is_temporary(access.array)
                && beside.iter().any(|leaf| model.actions[leaf.action].statement.target.array == access.array)
        };
        let builds_on_results =
            triangular && !outer_parallel && !time_loop && part.accesses.iter().any(is_result);
        Traits {
            reuse: part.accesses.iter().any(|(access, _)| {
                part.points.iter().any(|&depth| !moves(access, depth))
                    || part.accesses.iter().any(|(other, _)| other.array == access.array && other != access)
            }),
            uniform_dependences: has_uniform_dependences(model),
            parallel_loops: parallel.len() as u32,
            outer_parallel,
            lane_vectorizes: roles.lane_vectorizes,
            strided_accesses: part
                .accesses
                .iter()
                .filter(|entry| movement(&model.nest, &entry.0, roles.lane) == Movement::Strided)
                .count() as u32,
            operand_reuse: roles.operand_reuse,
            sum_loops: part.sums.len() as u32 - u32::from(time_loop),
            reorderable_sum: reduction(statement).is_some_and(|found| !found.is_ordered)
                && part.sums.len() > usize::from(time_loop),
            time_loop,
            triangular,
            pivots: builds_on_results || statement.loads().iter().any(is_pivot),
            splittable: !steps::split::cuts(model).is_empty(),
            parts: all.len() as u32,
        }
    }
}

/// The element that an action's result ends in, following it through temporaries.
fn ending(model: &Model, action: ActionId) -> &Access {
    let mut target = &model.actions[action].statement.target;
    for later in &model.actions[action + 1..] {
        if model.is_temporary(target.array)
            && later.statement.loads().iter().any(|load| load.array == target.array)
        {
            target = &later.statement.target;
        }
    }
    target
}

/// Along a loop that revisits an element the nearest pairs count, and those are one iteration apart.
fn has_uniform_dependences(model: &Model) -> bool {
    model.dependences.iter().filter(|dependence| dependence.array.is_some()).all(|dependence| {
        let [source, target] =
            [dependence.source, dependence.target].map(|end| position_of(&model.source, end.action));
        let accesses = model.actions[dependence.source.action].statement.accesses();
        source.leaf.dims[..source.shared_loops(&target)].iter().all(|dim| {
            let counter = linear::counters_in([dim])[0];
            let mut indices = accesses
                .iter()
                .filter(|access| Some(access.array) == dependence.array)
                .flat_map(|access| &access.subscripts);
            dependence.distance(dim, dim).as_constant().is_some()
                || indices.all(|index| index.coefficient(counter) == 0)
        })
    })
}
