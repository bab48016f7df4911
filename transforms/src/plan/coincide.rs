//! Finds the arrays that may be one and the same, as in `f(x, x)`.
//!
//! An output may be an input that the nest only reads, if the source reads each element before it writes it
//! and the schedule keeps that order. Then no read ever sees a write, so keeping values in registers and
//! panels stays right too.

use nestwise_ir::{Affine, Array, Storage};

use crate::dependences::{Dependence, End, orderings};
use crate::legality::check_dependences;
use crate::linear;
use crate::model::Model;
use crate::symbols::prime_all;
use crate::tree::Tree;

/// Beyond this many pairs of arrays, in-place calls are unlikely and the checks add up.
const MOST_PAIRS: usize = 24;

pub fn pairs(model: &Model, schedule: &[Tree]) -> Vec<(Array, Array)> {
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
    alike.take(MOST_PAIRS).filter(|&(output, input)| may_coincide(model, schedule, output, input)).collect()
}

fn may_coincide(model: &Model, schedule: &[Tree], output: Array, input: Array) -> bool {
    let writers =
        model.actions.iter().enumerate().filter(|(_, action)| action.statement.target.array == output);
    for (writer, action) in writers {
        for reader in model.users_of(input) {
            for load in model.actions[reader].statement.loads().into_iter().filter(|load| load.array == input)
            {
                let conflicts = |first: (usize, &[Affine]), second: (usize, &[Affine])| {
                    let domain = |id: usize| linear::conjuncts(&model.guarded_domain(id)).0;
                    let differences = first.1.iter().zip(second.1).map(|(a, b)| a.clone() - prime_all(b));
                    let same_element = differences.flat_map(|difference| [-difference.clone(), difference]);
                    let both: Vec<Affine> = domain(second.0)
                        .iter()
                        .map(prime_all)
                        .chain(domain(first.0))
                        .chain(same_element)
                        .collect();
                    let ways = orderings(model, first.0, second.0)
                        .into_iter()
                        .map(move |way| [&both[..], &way].concat());
                    ways.filter(|constraints| linear::feasible(constraints))
                };
                let (write, read) =
                    ((writer, &action.statement.target.subscripts[..]), (reader, &load.subscripts[..]));
                let end = |action, writes| End { action, writes, accumulates: false };
                let to_keep =
                    |constraints| Dependence::new(end(reader, false), end(writer, true), output, constraints);
                if conflicts(write, read).next().is_some()
                    || check_dependences(
                        model,
                        schedule,
                        &conflicts(read, write).map(to_keep).collect::<Vec<_>>(),
                    )
                    .is_err()
                {
                    return false;
                }
            }
        }
    }
    true
}
