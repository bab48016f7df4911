//! Finds the arrays that may be one and the same, as in `f(x, x)`.
//!
//! An output may be an input that the nest only reads, if the source reads each element before it writes it
//! and the schedule keeps that order. Then no read ever sees a write, so keeping values in registers and
//! panels stays right too.

use nestwise_ir::{Access, Affine, Array, Storage};

use crate::dependences::{Dependence, End, orderings};
use crate::legality::check_dependences;
use crate::linear;
use crate::model::{Action, Model};
use crate::symbols::prime_all;
use crate::tree::Tree;

/// Beyond this many pairs of arrays, in-place calls are unlikely and the checks add up.
const MOST_PAIRS: usize = 24;

/// The outputs and inputs where no read would see a write. The model must be the source as written: joining
/// loops reorders its accesses, and privatizing drops writes that only the other name would read.
pub fn candidates(model: &Model) -> Vec<(Array, Array)> {
    let plain = |array: &Array| {
        let info = &model.nest.arrays[*array];
        matches!(info.storage, Storage::Strided(_))
            && info.rank() > 0
            && info.record.is_none()
            && !model.users_of(*array).is_empty()
    };
    let is_written =
        |array: &Array| model.actions.iter().any(|action| action.statement.target.array == *array);
    let (outputs, inputs): (Vec<Array>, Vec<Array>) =
        model.nest.arrays.keys().filter(plain).partition(is_written);
    let shape = |array: Array| (model.nest.arrays[array].element, model.nest.arrays[array].rank());
    let is_index = |array: Array| model.parameters.of_scans.iter().any(|scan| scan.0 == array);
    let all = outputs.iter().flat_map(|&output| inputs.iter().map(move |&input| (output, input)));
    let alike = all.filter(|&(output, input)| shape(output) == shape(input) && !is_index(input));
    alike.take(MOST_PAIRS).filter(|&(output, input)| !sees_writes(model, output, input)).collect()
}

/// Those of the model's candidates that its rewriting and the schedule leave intact.
pub fn pairs(model: &Model, schedule: &[Tree]) -> Vec<(Array, Array)> {
    let keeps_order = |&(output, input): &(Array, Array)| {
        !sees_writes(model, output, input) && {
            let to_keep: Vec<Dependence> = meetings(model, (input, false), (output, true)).collect();
            check_dependences(model, schedule, &to_keep).is_ok()
        }
    };
    model.in_place.iter().copied().filter(keeps_order).collect()
}

fn sees_writes(model: &Model, output: Array, input: Array) -> bool {
    meetings(model, (output, true), (input, false)).next().is_some()
}

/// The writes or the reads of an array.
type Use = (Array, bool);

/// The dependences that there would be from the first use to the second, if the arrays were one.
fn meetings(model: &Model, first: Use, second: Use) -> impl Iterator<Item = Dependence> {
    let output = if first.1 { first.0 } else { second.0 };
    let domain = |end: End| linear::conjuncts(&model.guarded_domain(end.action)).0;
    let both = accesses(model, first).flat_map(move |a| accesses(model, second).map(move |b| (a, b)));
    both.flat_map(move |((source, earlier), (sink, later))| {
        let differences =
            earlier.subscripts.iter().zip(&later.subscripts).map(|(a, b)| a.clone() - prime_all(b));
        let same_element = differences.flat_map(|difference| [-difference.clone(), difference]);
        let meet: Vec<Affine> =
            domain(sink).iter().map(prime_all).chain(domain(source)).chain(same_element).collect();
        orderings(model, source.action, sink.action)
            .into_iter()
            .map(move |way| [&meet[..], &way].concat())
            .filter(|constraints| linear::feasible(constraints))
            .map(move |constraints| Dependence::new(source, sink, Some(output), constraints))
    })
}

fn accesses(model: &Model, (array, writes): Use) -> impl Iterator<Item = (End, &Access)> {
    model.actions.iter().enumerate().flat_map(move |(action, Action { statement, .. })| {
        let all = if writes { vec![&statement.target] } else { statement.loads() };
        let end = End { action, writes, accumulates: false };
        all.into_iter().filter(move |access| access.array == array).map(move |access| (end, access))
    })
}
