//! Shrinks each expanded temporary to what is alive at one time: a register, or a buffer the size of a tile.

use nestwise_ir::{Affine, Array, Counter};

use super::{Draft, Home};
use crate::symbols::{depth_of, existential, level, offset};
use crate::tree::{Position, Threads};
use crate::{Refusal, linear};

/// The values that a subscript takes in one iteration of some outer loops.
#[derive(Clone)]
pub struct Window {
    pub first: Affine,
    /// In parameters only.
    pub extent: Affine,
}

pub fn place_temporaries(draft: &mut Draft) -> Result<(), Refusal> {
    for &array in draft.model.private_depth.keys() {
        let uses =
            |at: &usize| draft.placed[*at].statement.accesses().iter().any(|access| access.array == array);
        let users: Vec<usize> = (0..draft.placed.len()).filter(uses).collect();
        if !users.is_empty() {
            let home = place(draft, array, &users).ok_or_else(|| {
                Refusal::Limit(format!(
                    "`{}` would need too much scratch memory",
                    draft.nest.arrays[array].name
                ))
            })?;
            draft.homes.insert(array, home);
        }
    }
    Ok(())
}

/// How many loops hold all uses of the array and carry none of its values.
fn scope_of(draft: &Draft, array: Array, users: &[usize]) -> usize {
    let first = &draft.positions[users[0]];
    let shared = users.iter().map(|&at| draft.positions[at].shared_loops(first)).min().unwrap_or(0);
    let dims = |action| {
        draft
            .positions
            .iter()
            .find(|position| position.leaf.action == action)
            .map(|position| &position.leaf.dims)
    };
    let carries = |depth: usize| {
        let mut flows = draft
            .model
            .dependences
            .iter()
            .filter(|dependence| dependence.array == Some(array) && dependence.is_flow());
        flows.any(|flow| match (dims(flow.source.action), dims(flow.target.action)) {
            (Some(source), Some(target)) => {
                flow.allows([&(flow.distance(&source[depth], &target[depth]) - 1)])
            }
            _ => false,
        })
    };
    (0..shared).find(|&depth| carries(depth)).unwrap_or(shared)
}

fn place(draft: &mut Draft, array: Array, users: &[usize]) -> Option<Home> {
    let scope = scope_of(draft, array, users);
    let mut uses: Vec<(&Position, &[Affine], &[Affine])> = Vec::new();
    for &at in users {
        let accesses =
            draft.placed[at].statement.accesses().into_iter().filter(|access| access.array == array);
        uses.extend(
            accesses.map(|access| {
                (&draft.positions[at], &draft.placed[at].constraints[..], &access.subscripts[..])
            }),
        );
    }
    let (first, _, subscripts) = uses[0];
    let settled = |&dimension: &usize| {
        is_settled(&subscripts[dimension], scope)
            && uses.iter().all(|other| other.2[dimension] == subscripts[dimension])
    };
    let mut moving: Vec<usize> = (0..subscripts.len()).filter(|dimension| !settled(dimension)).collect();
    let written_by_threads = users.iter().any(|&at| {
        draft.placed[at].statement.target.array == array
            && draft.positions[at].loops[scope..].iter().any(|marks| marks.threads != Threads::One)
    });
    if moving.is_empty() && !written_by_threads {
        return Some(Home::Register { depth: scope });
    }
    // The subscript that the deepest vector loop moves goes last, so that lanes are consecutive.
    moving.sort_by_key(|&dimension| {
        let along_lanes = |(position, _, subscripts): &&(&Position, &[Affine], &[Affine])| {
            position
                .loops
                .iter()
                .position(|marks| marks.is_vector())
                .is_some_and(|lane| subscripts[dimension].mentions(level(lane)))
        };
        uses.iter().filter(along_lanes).map(|entry| entry.0.loops.len()).max()
    });
    let windows = moving.iter().map(|&dimension| {
        let values: Vec<_> = uses.iter().map(|entry| (entry.1, &entry.2[dimension])).collect();
        window(&draft.model.context, &values, scope)
    });
    let windows: Vec<Window> = windows.collect::<Option<_>>()?;
    let program_arrays =
        draft.model.nest.arrays.iter().filter(|(array, _)| !draft.model.is_temporary(*array));
    let most_growing = program_arrays.map(|(_, info)| info.rank()).max().unwrap_or(0).max(1);
    if windows.iter().filter(|window| !is_small(&window.extent)).count() > most_growing {
        return None;
    }
    // Iterations in lockstep are alive together, so each has its own part.
    let copies = |vector: bool| {
        let loops = first.loops[..scope].iter().enumerate();
        let lockstep = loops.filter(move |(_, marks)| marks.is_lockstep() && marks.is_vector() == vector);
        lockstep.map(|(depth, marks)| (Affine::from(offset(depth)), Affine::from(marks.width())))
    };
    let (jammed, lanes): (Vec<_>, Vec<_>) = (copies(false).collect(), copies(true).collect());
    let per_worker = first.loops[..scope].iter().any(|marks| marks.threads != Threads::One);
    for &at in users {
        draft.placed[at].statement.map_accesses(&mut |access| {
            if access.array == array {
                let inside = moving
                    .iter()
                    .zip(&windows)
                    .map(|(&at, window)| access.subscripts[at].clone() - window.first.clone());
                let index = |copy: &(Affine, Affine)| copy.0.clone();
                access.subscripts =
                    jammed.iter().map(index).chain(inside).chain(lanes.iter().map(index)).collect();
            }
        });
    }
    let inside = windows.into_iter().map(|window| window.extent);
    let extents = jammed
        .into_iter()
        .map(|copy| copy.1)
        .chain(inside)
        .chain(lanes.into_iter().map(|copy| copy.1))
        .collect();
    Some(Home::Buffer { extents, per_worker })
}

/// Whether an extent is that of a tile rather than of the problem, which may be written as a constant too.
pub fn is_small(extent: &Affine) -> bool {
    extent.as_constant().is_some_and(|count| count <= 512)
}

/// Whether the value is fixed by the outer `scope` loops.
pub fn is_settled(value: &Affine, scope: usize) -> bool {
    linear::counters_in([value]).iter().all(|&counter| counter < level(scope))
}

pub fn is_inside(scope: usize) -> impl Fn(Counter) -> bool {
    move |counter| depth_of(counter).is_some_and(|depth| depth >= scope)
}

/// The smallest window found that holds each value wherever its constraints hold.
pub fn window(context: &[Affine], values: &[(&[Affine], &Affine)], scope: usize) -> Option<Window> {
    let unknown = existential(0);
    let bounds = |constraints: &[Affine], value: Affine, scope: usize, sign: i64| -> Vec<Affine> {
        let pinned = [constraints, &[value.clone() - unknown, -(value - unknown)]].concat();
        let projected = linear::project(&pinned, &is_inside(scope)).constraints;
        let wanted =
            projected.iter().filter(|bound| bound.coefficient(unknown) * sign > 0 && !bound.is_indirect());
        wanted.map(|bound| linear::bound(bound, unknown)).collect()
    };
    let mut firsts: Vec<Affine> = values
        .iter()
        .flat_map(|(constraints, value)| bounds(constraints, (*value).clone(), scope, 1))
        .collect();
    firsts.sort();
    firsts.dedup();
    let windows = firsts.into_iter().filter(Affine::is_linear).filter_map(|first| {
        let last = |(constraints, value): &(&[Affine], &Affine)| {
            let within = (*value).clone() - first.clone();
            linear::implies(&[context, constraints].concat(), &within).then_some(())?;
            let lasts = bounds(constraints, within, 0, -1);
            let constant = lasts.iter().filter_map(Affine::as_constant).min();
            constant.map(Affine::from).or_else(|| lasts.into_iter().reduce(Affine::lesser))
        };
        let mut lasts = values.iter().map(last).collect::<Option<Vec<_>>>()?;
        lasts.sort_by(|a, b| (a.terms(), b.offset()).cmp(&(b.terms(), a.offset())));
        lasts.dedup_by(|smaller, greatest| smaller.terms() == greatest.terms());
        let extent = lasts.into_iter().reduce(Affine::greater)? + 1;
        Some(Window { first, extent })
    });
    windows.min_by_key(|window| (window.extent.as_constant().unwrap_or(i64::MAX), window.first.terms().len()))
}
