//! How many iterations of a marked loop run together on a given vector unit.

use nestwise_ir::{Affine, Atom, BinaryOp, ExprKind, Type};

use super::Item;
use crate::linear;
use crate::symbols::level;
use crate::tree::{Grouping, Marks};

/// Scalar statement instances, of up to four accesses each, in the least task. Vector ones count a quarter.
pub const TASK_GRAIN: i64 = 6_000;
/// Vector registers that a group's accumulators leave to its operands.
const SPARE_REGISTERS: i64 = 3;

#[derive(Clone, Copy)]
pub struct VectorUnit {
    pub bytes: u32,
    pub registers: u32,
    /// Only then does a mask cost an access next to nothing.
    pub has_mask_registers: bool,
    /// Every back end has instructions for a shuffle, and for arithmetic on halves of lanes.
    pub rearranges: bool,
}

/// How many iterations a version of a loop takes at a time.
#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    /// One after the other.
    Plain(i64),
    Jam(i64),
    Vector {
        lanes: u32,
        vectors: i64,
    },
    /// One vector, cut short at the end of the range.
    Masked {
        lanes: u32,
    },
}

impl Group {
    /// The steady group and the general one, of a loop inside loops that are `jammed` so many times in all.
    pub fn of_loop(
        marks: Marks,
        items: &[Item],
        depth: usize,
        jammed: i64,
        unit: VectorUnit,
    ) -> (Group, Group) {
        let trips = constant_trips(items, depth).unwrap_or(i64::MAX);
        match marks.grouping {
            Grouping::Single | Grouping::Tile(_) => (Group::Plain(1), Group::Plain(1)),
            Grouping::Unroll(count) => (Group::Plain(count), Group::Plain(1)),
            Grouping::Jam(count) => (Group::Jam(fitted(count, trips)), Group::Jam(1)),
            Grouping::Vector { vectors, .. } => {
                let (lane_bytes, suits_masks) = lane_needs(items, depth);
                let fits_half = trips <= i64::from(unit.bytes / 8);
                let lanes = unit.bytes / if fits_half { 8 } else { lane_bytes };
                let room = (i64::from(unit.registers) - SPARE_REGISTERS) / (jammed * inner_copies(items));
                (
                    Group::Vector { lanes, vectors: fitted(vectors.min(room), trips / i64::from(lanes)) },
                    if suits_masks { Group::Masked { lanes } } else { Group::Jam(1) },
                )
            }
        }
    }

    pub fn width(self) -> i64 {
        match self {
            Group::Plain(count) | Group::Jam(count) => count,
            Group::Vector { lanes, vectors } => i64::from(lanes) * vectors,
            Group::Masked { lanes } => lanes.into(),
        }
    }
}

/// The most iterations that the loop has for any statement, if a constant bounds them.
fn constant_trips(items: &[Item], depth: usize) -> Option<i64> {
    let each = items.iter().flat_map(Item::statements).map(|placed| placed.most_trips(depth));
    each.collect::<Option<Vec<i64>>>()?.into_iter().max()
}

/// The greatest group, up to `count`, that leaves little of a short loop over.
fn fitted(count: i64, trips: i64) -> i64 {
    let suits = |group: &i64| trips % group <= trips / 8;
    (2..=count.min(trips)).rfind(suits).unwrap_or(count.min(trips).max(1))
}

/// The bytes of a lane, and whether the edges do better under masks than one iteration at a time.
fn lane_needs(items: &[Item], depth: usize) -> (u32, bool) {
    let (mut bytes, mut suits_masks) = (4, true);
    for placed in items.iter().flat_map(Item::statements) {
        suits_masks &= placed.statement.value.ty.bytes() >= 4;
        placed.statement.visit(&mut |expr| {
            let divides = matches!(&expr.kind, ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, _, divisor)
                if expr.ty == Type::I32 && !matches!(divisor.kind, ExprKind::Constant(bits) if bits as i64 > 0));
            bytes = bytes.max(if divides { 8 } else { expr.ty.bytes() });
            suits_masks &= expr.ty.bytes() >= 4 || !matches!(expr.kind, ExprKind::Load(_));
        });
        for index in placed.statement.accesses().into_iter().flat_map(|access| &access.subscripts) {
            index.visit(&mut |atom| match atom {
                _ if !Affine::from(atom.clone()).mentions(level(depth)) => {}
                Atom::Load(_) => bytes = 8,
                _ => suits_masks &= linear::choice(atom).is_none(),
            });
        }
    }
    (bytes, suits_masks)
}

fn inner_copies(items: &[Item]) -> i64 {
    let copies = |item: &Item| match item {
        Item::Loop(Marks { grouping: Grouping::Jam(count), .. }, body) => count * inner_copies(body),
        Item::Loop(_, body) => inner_copies(body),
        Item::Statement(..) => 1,
    };
    items.iter().map(copies).max().unwrap_or(1)
}
