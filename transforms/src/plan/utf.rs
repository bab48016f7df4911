//! Prints a plan as UTF mappings, with the loop marks and storage that UTF leaves out.

use std::fmt::Write;

use nestwise_ir::{Affine, Nest};

use super::{Draft, Home};
use crate::tree::{Grouping, Marks, Threads};

pub fn text(draft: &Draft) -> String {
    let (mut text, nest) = (String::new(), &draft.nest);
    for position in &draft.positions {
        let action = &draft.model.actions[position.leaf.action];
        let (mut components, mut points, mut marks) = (Vec::new(), Vec::new(), Vec::new());
        for ((dim, loop_marks), index) in position.leaf.dims.iter().zip(&position.loops).zip(&position.path) {
            let value = named(nest, dim);
            let operand = if value.contains(' ') { format!("({value})") } else { value.clone() };
            marks.extend(describe(*loop_marks, &operand));
            points.extend(loop_marks.is_lockstep().then(|| value.clone()));
            components.push(index.to_string());
            components.push(match loop_marks.grouping {
                Grouping::Tile(size) | Grouping::Jam(size) => format!("{size}*({operand} div {size})"),
                Grouping::Vector { vectors, .. } => {
                    format!("{vectors}*lanes*({operand} div ({vectors}*lanes))")
                }
                Grouping::Single | Grouping::Unroll(_) => value,
            });
        }
        components.extend(position.path.last().map(usize::to_string));
        components.extend(points.into_iter().flat_map(|point| [point, "0".into()]));
        let counters: Vec<String> = action.counters.iter().map(|&counter| named(nest, &counter)).collect();
        let (id, line) = (position.leaf.action, action.statement.line);
        let _ =
            writeln!(text, "T{id} (line {line}): [{}] -> [{}]", counters.join(", "), components.join(", "));
        let _ = writeln!(text, "    | {}", named(nest, &action.domain));
        if !marks.is_empty() {
            let _ = writeln!(text, "    {}", marks.join(", "));
        }
    }
    for (&array, home) in &draft.homes {
        let _ = match home {
            Home::Register { .. } => writeln!(text, "{}: in registers", nest.arrays[array].name),
            Home::Buffer { extents: sizes, per_worker } => {
                let owner = if *per_worker { " for each thread" } else { "" };
                writeln!(text, "{}: buffer of {}{owner}", nest.arrays[array].name, extents(nest, sizes))
            }
        };
    }
    text
}

fn describe(marks: Marks, dim: &str) -> impl Iterator<Item = String> {
    let tiles = if marks.is_tile() { "tiles of " } else { "" };
    let threads = match marks.threads {
        Threads::One => None,
        Threads::Parallel => Some(format!("parallel {tiles}{dim}")),
        Threads::Pipeline => Some(format!("wavefront over {tiles}{dim}")),
    };
    let grouping = match marks.grouping {
        Grouping::Vector { reduces, .. } => {
            Some(format!("vector {}{dim}", if reduces { "reduction " } else { "" }))
        }
        Grouping::Unroll(copies) => Some(format!("unrolled {dim} by {copies}")),
        _ => None,
    };
    threads.into_iter().chain(grouping)
}

pub fn extents(nest: &Nest, extents: &[Affine]) -> String {
    let sizes: Vec<String> = extents.iter().map(|extent| named(nest, extent)).collect();
    format!("[{}] elements", sizes.join("]["))
}

/// The IR's text with the source's names in place of `c0` and `p1`.
fn named(nest: &Nest, value: &impl ToString) -> String {
    let counters = nest.counters.iter().map(|(counter, info)| (counter.to_string(), &info.name));
    let names: Vec<_> =
        counters.chain(nest.params.iter().map(|(param, info)| (param.to_string(), &info.name))).collect();
    let rename = |piece: &str| {
        let word = piece.trim_end_matches(|letter: char| !letter.is_alphanumeric());
        names
            .iter()
            .find(|entry| entry.0 == word)
            .map_or(piece.to_string(), |entry| piece.replacen(word, entry.1, 1))
    };
    value.to_string().split_inclusive(|letter: char| !letter.is_alphanumeric()).map(rename).collect()
}
