//! A processor follows a loop that takes one record after another, but loses track of one that takes several together
//! or goes to and fro within each. So such a loop always asks for the records of a later round.

use std::collections::{BTreeMap, BTreeSet};

use nestwise_ir::{Access, Affine, Nest};

use super::Item;
use super::prefetch::has_computed_address;
use super::records::{record_bytes, short_values};
use crate::symbols::{is_offset, later, level, replace_counters};
use crate::{LINE_BYTES, bytes_between};

/// At least. It is about what arrives from memory while one line is awaited.
pub const RECORD_BYTES_AHEAD: i64 = 2048;
/// A round that touches more would push its own data out of the first-level cache.
const MOST_LINES: usize = 192;
/// In one iteration of a short loop. It bounds the time that they take to list.
const MOST_ELEMENTS: usize = 256;

/// Accesses that are a short and constant distance apart.
struct Stream {
    origin: Access,
    /// An element in each line, by how many lines that is further along than the origin.
    lines: BTreeMap<i64, Access>,
}

/// Whether the loop at this depth asks for later records, if it has any. Its rounds must be short, and itself not.
pub fn asks_for_records(body: &[Item], depth: usize, width: i64) -> bool {
    let has_loops = body.iter().any(|item| matches!(item, Item::Loop(..)));
    (width > 1 || has_loops) && short_values(body, depth).is_none() && has_short_loops_only(body, depth + 1)
}

fn has_short_loops_only(items: &[Item], depth: usize) -> bool {
    items.iter().all(|item| match item {
        Item::Statement(..) => true,
        Item::Loop(_, body) => short_values(body, depth).is_some() && has_short_loops_only(body, depth + 1),
    })
}

/// An element in each line of those records, in the order in which memory delivers them best: the streams take turns,
/// and each goes straight on. `widths` has the iterations in a group of each loop around the body.
pub fn records_ahead(nest: &Nest, body: &[Item], widths: &[i64]) -> Vec<Access> {
    let Some((&width, outer)) = widths.split_last() else { return Vec::new() };
    let (depth, mut streams) = (outer.len(), Vec::new());
    if !asks_for_records(body, depth, width) {
        return Vec::new();
    }
    let step_of = |access: &Access| record_step(nest, access, depth);
    for access in elements(body, depth + 1, &|access| step_of(access).is_some()) {
        let Some(step) = step_of(&access) else { continue };
        let ahead = (RECORD_BYTES_AHEAD / (step.abs() * width) + 1) * width;
        for copy in jammed_copies(&access, outer) {
            let (stream, start) = place_in(&mut streams, nest, &copy);
            for lane in 0..width {
                let bytes = start.saturating_add(lane * step).saturating_mul(step.signum());
                let line = streams[stream].lines.entry(bytes.div_euclid(LINE_BYTES));
                line.or_insert_with(|| later(&copy, depth, ahead + lane));
            }
        }
    }
    let in_turns = |stream: Stream| stream.lines.into_values().enumerate();
    let mut turns: Vec<(usize, Access)> = streams.into_iter().flat_map(in_turns).collect();
    if turns.len() > MOST_LINES {
        return Vec::new();
    }
    turns.sort_by_key(|(turn, _)| *turn);
    turns.into_iter().map(|(_, element)| element).collect()
}

/// The bytes from one record to the next, if the loop at this depth can ask for later ones.
pub(super) fn record_step(nest: &Nest, access: &Access, depth: usize) -> Option<i64> {
    record_bytes(nest, access, depth).filter(|_| has_computed_address(nest, access))
}

/// What the wanted accesses touch at the start of a group, in all iterations of the short loops from this depth on.
fn elements(items: &[Item], depth: usize, is_wanted: &dyn Fn(&Access) -> bool) -> BTreeSet<Access> {
    let at_start = |access: &Access| {
        access.map(&mut |index| replace_counters(index, &|counter| is_offset(counter).then(Affine::default)))
    };
    let mut found = BTreeSet::new();
    for item in items {
        match item {
            Item::Statement(placed, _) => {
                found.extend(placed.statement.accesses().into_iter().map(at_start).filter(is_wanted))
            }
            Item::Loop(_, body) => {
                let inside = elements(body, depth + 1, is_wanted);
                for at in short_values(body, depth).into_iter().flatten() {
                    let fixed =
                        |access: &Access| access.map(&mut |index| index.substitute(level(depth), &at.into()));
                    found.extend(inside.iter().map(fixed).take(MOST_ELEMENTS));
                }
            }
        }
    }
    found
}

fn jammed_copies(access: &Access, widths: &[i64]) -> BTreeSet<Access> {
    let mut copies = BTreeSet::from([access.clone()]);
    for (depth, &width) in widths.iter().enumerate() {
        copies = copies.iter().flat_map(|copy| (0..width).map(move |at| later(copy, depth, at))).collect();
    }
    copies
}

/// The index of its stream, which may be new, and its bytes from that stream's origin.
fn place_in(streams: &mut Vec<Stream>, nest: &Nest, access: &Access) -> (usize, i64) {
    let is_near = |bytes: &i64| bytes.saturating_abs() <= RECORD_BYTES_AHEAD;
    let within = |(at, stream): (usize, &Stream)| {
        Some((at, bytes_between(nest, &stream.origin, access).filter(is_near)?))
    };
    streams.iter().enumerate().find_map(within).unwrap_or_else(|| {
        streams.push(Stream { origin: access.clone(), lines: BTreeMap::new() });
        (streams.len() - 1, 0)
    })
}
