//! The steps of a recipe, each an edit of the schedule that the checker then accepts or refuses.
//!
//! A step is tried on every innermost loop that has the loops it names. It is illegal when it was refused
//! for the hottest of them and changed nothing; one that finds nothing to do is left out.

mod marks;
mod order;
pub mod schedule;
pub mod split;
pub mod store;
mod tile;

use crate::model::Model;
use crate::normal::{Cohesion, distribute_inside};
use crate::roles::{Part, parts};
use crate::tree::{ActionId, Tree};
use crate::{LoopName, Refusal, Step, StepKind, legality};

/// What a step makes of one innermost loop: nothing, a schedule, or a refusal.
type Edit = Option<Result<Vec<Tree>, Refusal>>;

/// One innermost loop of the current schedule.
struct Focus<'a> {
    model: &'a Model,
    trees: &'a [Tree],
    action: ActionId,
    part: Part,
}

/// Applies a step that only changes the schedule.
pub fn apply(model: &Model, trees: &mut Vec<Tree>, step: &Step) -> Result<(), Refusal> {
    let arguments = step.arguments();
    let name = |at: usize| LoopName::ALL[arguments[at] as usize];
    match step.kind() {
        StepKind::Split | StepKind::Store | StepKind::Schedule | StepKind::Pack | StepKind::Prefetch => {
            Ok(())
        }
        StepKind::Distribute => {
            distribute_inside(model, trees, &[], Cohesion::Temporaries);
            Ok(())
        }
        StepKind::Fuse => order::fuse(model, trees, arguments[0] as usize),
        StepKind::Reorder => order::reorder(model, trees),
        StepKind::Shift => order::shift(model, trees, name(0), arguments[1]),
        StepKind::Interchange => {
            each_loop_once(model, trees, &|focus| order::interchange(focus, name(0), name(1)))
        }
        StepKind::Reverse => each_loop_once(model, trees, &|focus| order::reverse(focus, name(0))),
        StepKind::Skew => {
            each_loop_once(model, trees, &|focus| order::skew(focus, name(0), name(1), arguments[2]))
        }
        StepKind::Sink => each_part(model, trees, &mut order::sink),
        StepKind::Tile => each_part(model, trees, &mut |focus| tile::tile(focus, arguments)),
        StepKind::Unroll => each_part(model, trees, &mut |focus| marks::unroll(focus, arguments[0])),
        StepKind::Jam => each_part(model, trees, &mut |focus| marks::jam(focus, name(0), arguments[1])),
        StepKind::Vectorize => {
            each_part(model, trees, &mut |focus| marks::vectorize(focus, name(0), arguments[1]))
        }
        StepKind::Parallelize => each_part(model, trees, &mut marks::parallelize),
    }
}

fn each_part(
    model: &Model,
    trees: &mut Vec<Tree>,
    edit: &mut dyn FnMut(&Focus) -> Edit,
) -> Result<(), Refusal> {
    let (mut changed, mut refusal) = (false, None);
    for action in parts(model, trees) {
        let Some(part) = Part::of(model, trees, action) else { continue };
        let is_hot = part.is_hot;
        match edit(&Focus { model, trees, action, part }) {
            Some(Ok(edited)) => (*trees, changed) = (edited, true),
            Some(Err(why)) if is_hot => refusal = refusal.or(Some(why)),
            _ => {}
        }
    }
    refusal.filter(|_| !changed).map_or(Ok(()), Err)
}

/// For edits that must not be made twice to a loop that several innermost loops share.
fn each_loop_once(
    model: &Model,
    trees: &mut Vec<Tree>,
    edit: &dyn Fn(&Focus) -> Edit,
) -> Result<(), Refusal> {
    let before = trees.clone();
    each_part(model, trees, &mut |focus| {
        let dims = |trees| &crate::tree::position_of(trees, focus.action).leaf.dims;
        (dims(&before) == dims(focus.trees)).then(|| edit(focus)).flatten()
    })
}

impl Focus<'_> {
    fn find(&self, name: LoopName) -> Option<usize> {
        self.part.find(name, self.model, self.trees)
    }

    fn path_to(&self, depth: usize) -> &[usize] {
        &self.part.path[..=depth]
    }

    /// Edits a copy of the schedule and has it checked.
    fn attempt(&self, edit: impl FnOnce(&mut Vec<Tree>)) -> Edit {
        let mut trees = self.trees.to_vec();
        edit(&mut trees);
        let top = self.part.path[0];
        let edited = top..=top + trees.len() - self.trees.len();
        (trees != self.trees).then(|| legality::check(self.model, &trees[edited]).map(|()| trees))
    }
}

/// Distributes the loops from `outer` inwards until they are perfectly nested around the action's loop at
/// `inner`, as far as dependences allow. Returns the depth at which that chain begins.
fn isolate(model: &Model, trees: &mut Vec<Tree>, action: ActionId, outer: usize, inner: usize) -> usize {
    let path_of = |trees: &[Tree]| crate::tree::position_of(trees, action).path;
    let mut top = inner;
    while top > outer {
        let path = path_of(trees);
        if crate::tree::at(trees, &path[..top]).chain_length() < 2 {
            let members: Vec<ActionId> =
                crate::tree::at(trees, &path[..=top]).leaves().iter().map(|leaf| leaf.action).collect();
            let side =
                |id: ActionId| if members.contains(&id) { 0 } else { id as i64 - action as i64 }.signum();
            let mut parted = trees.clone();
            crate::normal::distribute(model, &mut parted, &path[..top], &|a, b| side(a) == side(b));
            if crate::tree::at(&parted, &path_of(&parted)[..top]).chain_length() < 2 {
                break;
            }
            *trees = parted;
        }
        top -= 1;
    }
    top
}
