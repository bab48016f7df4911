//! A checked schedule with its storage decided: all that code generation needs.

mod facts;
mod groups;
mod narrow;
mod pack;
mod prefetch;
mod records;
mod records_ahead;
pub(crate) mod scratch;
mod storage;
mod tallies;
mod utf;

use std::collections::BTreeMap;

use nestwise_ir::{Affine, Array, BinaryOp, Cond, Guard, Nest, Storage, Stride};

use crate::legality::Legal;
use crate::model::Model;
use crate::placed::Placed;
use crate::reductions::{selection, split_by_lanes, split_by_tasks};
use crate::symbols::level;
use crate::tree::{Marks, Position, Tree, positions};
use crate::{Recipe, Refusal, coincide, errno};

pub use facts::{PanelFill, Scheduled};
pub use groups::{Group, TASK_GRAIN, VectorUnit};
pub use narrow::{NarrowLoop, NarrowStep, PackedOp};
pub use prefetch::{Prefetch, prefetches};
pub use records::{is_in_long_record, record_bytes, stretches, unrolled_values};
pub use records_ahead::{RECORD_BYTES_AHEAD, asks_for_records, records_ahead};
pub use scratch::{Block, TILE_SIZED_BYTES, TOUCHED_PER_SCRATCH};
pub use tallies::bins_of;

/// Sixteen lanes gather with 32-bit offsets, so a step between lanes must be below this many bytes.
pub const GATHER_STEP_LIMIT: i64 = 1 << 26;

pub struct Plan {
    /// For its tables, which include temporaries and buffers. Those have no word in the frame.
    pub nest: Nest,
    /// What the guard establishes about the parameters.
    pub context: Vec<Affine>,
    /// The loop at depth `n` counts with [`level`]`(n)`. Its range is where its statements' constraints hold.
    pub body: Vec<Item>,
    /// Where each local array is kept.
    pub homes: BTreeMap<Array, Home>,
    /// In order, without the copies that storage adds.
    pub statements: Vec<Scheduled>,
    /// The program's memory, which bounds the scratch memory. `None` where no original could run instead.
    pub touched: Option<Vec<Block>>,
    /// Its innermost loops ask for what [`prefetches`] lists.
    pub prefetches: bool,
    /// Its calls may leave different values in `errno`, so each is made wherever the source makes it.
    pub keeps_calls: bool,
    /// The elements of the tables that histograms are first counted in.
    pub tallies: i64,
    pub(crate) recipe: Recipe,
    guard: Guard,
    mappings: String,
}

#[derive(Clone, Debug)]
pub enum Item {
    Loop(Marks, Vec<Item>),
    /// With the operator of a reduction that the vector loop around it splits among lanes.
    Statement(Placed, Option<BinaryOp>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Home {
    /// One value for each iteration of the outer `depth` loops. Its subscripts say nothing more.
    Register { depth: usize },
    /// Scratch memory. Subscripts count from 0 and may mention [`crate::symbols::offset`]s.
    Buffer { extents: Vec<Affine>, per_worker: bool },
}

/// A copy, and the path of the loop or statement that it goes next to.
type Insertion = (Vec<usize>, Item);

/// The statements of a schedule while their storage is rewritten.
struct Draft<'a> {
    model: &'a Model,
    positions: Vec<Position<'a>>,
    /// By position.
    placed: Vec<Placed>,
    nest: Nest,
    homes: BTreeMap<Array, Home>,
    /// Each with the position of its reader.
    fills: Vec<(usize, PanelFill)>,
    before: Vec<Insertion>,
    after: Vec<Insertion>,
}

impl Plan {
    /// Also tells whether anything was packed.
    pub(crate) fn new(
        model: &Model,
        legal: &Legal,
        mut guard: Guard,
        pack: bool,
    ) -> Result<(Plan, bool), Refusal> {
        let positions = positions(legal.trees());
        let place = |position: &Position| {
            let leads = selection(model, legal.trees(), position)
                .filter(|members| members.start == position.leaf.action);
            let (selection, among_tasks) = (
                leads.map_or(0, |members| members.len()),
                split_by_tasks(model, position).map(|split| split.0),
            );
            let placed = Placed::at(model, position)?.without_fused_chain(&position.loops, selection > 0);
            Some(Placed { selection, among_tasks, ..placed })
        };
        let placed: Option<_> = positions.iter().map(place).collect();
        let placed = placed.ok_or_else(|| Refusal::Illegal("it leaves gaps in a loop".into()))?;
        let (nest, (homes, fills, before, after)) = (model.nest.clone(), Default::default());
        let mut draft = Draft { model, positions, placed, nest, homes, fills, before, after };
        guard.condition = Cond::all([guard.condition, draft.gathers_reach()]);
        guard.may_coincide = coincide::pairs(model, legal.trees());
        let packed = pack && pack::pack(&mut draft)?;
        storage::place_temporaries(&mut draft)?;
        let tallies = tallies::spread(&mut draft);
        let (mut body, mappings) = (draft.items(legal.trees(), &[]), utf::text(&draft));
        records::unroll_records(&draft.nest, &mut body, 0, None);
        let statements = draft.scheduled();
        let Draft { nest, homes, .. } = draft;
        Ok((
            Plan {
                nest,
                context: model.context.clone(),
                body,
                homes,
                recipe: Recipe::default(),
                statements,
                touched: None,
                prefetches: false,
                keeps_calls: errno::depends_on_order(model),
                tallies,
                guard,
                mappings,
            },
            packed,
        ))
    }

    /// The steps that changed something.
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    pub fn guard(&self) -> &Guard {
        &self.guard
    }

    /// Each statement's UTF mapping, then loop marks and storage.
    pub fn mappings(&self) -> String {
        self.mappings.clone()
    }

    /// Says so when scratch memory grows with the problem rather than with the tiles.
    pub fn scratch_note(&self) -> Option<String> {
        let growing = self.homes.iter().filter_map(|(&array, home)| match home {
            Home::Buffer { extents, .. } if extents.iter().any(|extent| extent.as_constant().is_none()) => {
                Some(format!("`{}` ({})", self.nest.arrays[array].name, utf::extents(&self.nest, extents)))
            }
            _ => None,
        });
        let growing: Vec<String> = growing.collect();
        (!growing.is_empty())
            .then(|| format!("scratch memory grows with the problem for {}", growing.join(", ")))
    }
}

impl Item {
    pub fn statements(&self) -> Vec<&Placed> {
        match self {
            Item::Statement(placed, _) => vec![placed],
            Item::Loop(_, body) => body.iter().flat_map(Item::statements).collect(),
        }
    }
}

impl Draft<'_> {
    fn items(&self, trees: &[Tree], path: &[usize]) -> Vec<Item> {
        let mut items = Vec::new();
        for (index, tree) in trees.iter().enumerate() {
            let here = [path, &[index]].concat();
            let copies = |list: &[Insertion]| -> Vec<Item> {
                list.iter().filter(|entry| entry.0 == here).map(|entry| entry.1.clone()).collect()
            };
            items.extend(copies(&self.before));
            match tree {
                Tree::Loop(marks, body) => items.push(Item::Loop(*marks, self.items(body, &here))),
                Tree::Leaf(_) => {
                    let own =
                        self.positions.iter().zip(&self.placed).filter(|(position, _)| position.path == here);
                    items.extend(own.map(|(position, placed)| {
                        Item::Statement(
                            placed.clone(),
                            split_by_lanes(self.model, position).map(|split| split.0),
                        )
                    }));
                }
            }
            items.extend(copies(&self.after));
        }
        items
    }

    fn gathers_reach(&self) -> Cond {
        let mut limits = Vec::new();
        for (position, placed) in self.positions.iter().zip(&self.placed) {
            let Some(lane) = position.loops.iter().position(|marks| marks.is_vector()) else { continue };
            for access in placed.statement.loads() {
                let info = &self.nest.arrays[access.array];
                let (Storage::Strided(strides) | Storage::Rows(strides)) = &info.storage else { continue };
                for (index, stride) in access.subscripts.iter().rev().zip(strides.iter().rev()) {
                    if let (Stride::Param(stride), ..=4) = (stride, info.element.bytes()) {
                        let step =
                            Affine::from(*stride) * (index.coefficient(level(lane)) * strides.len() as i64);
                        limits.extend([step.clone(), -step].map(|step| Cond::less(step, GATHER_STEP_LIMIT)));
                    }
                }
            }
        }
        Cond::all(limits)
    }
}
