//! The statements of one loop body, as far as their cost goes.

use std::collections::BTreeMap;

use nestwise_ir::{Access, Affine, Array, Atom, Nest, Statement};
use nestwise_transforms::symbols::{depth_of, level, offset};
use nestwise_transforms::{Home, Prefetch, VectorUnit, is_in_long_record, linear, prefetches, record_bytes};

use super::instructions::{Instructions, instructions};
use super::loops::{Domain, Level};
use super::references::{Reference, references};

pub struct Body {
    pub domain: Domain,
    pub levels: Vec<Level>,
    pub instructions: Vec<Instructions>,
    pub references: Vec<Reference>,
    /// A condition on data skips this loop and all inside it.
    pub skipped_from: Option<usize>,
    /// What an iteration counts towards the grain of a task.
    pub task_weight: f64,
    /// Rows that it goes along at once.
    pub streams: f64,
    pub is_host: bool,
    /// The original's team meets after its threaded loop, however short that is.
    pub has_barrier: bool,
    /// Its innermost loop also has statements of another domain.
    pub has_company: bool,
    pub record_walk: Option<RecordWalk>,
    /// Set when it only fills a panel.
    pub fill: Option<Fill>,
}

#[derive(Clone, Copy)]
pub struct Fill {
    pub scope: usize,
    /// Elements in a cache line, if they are moved one by one.
    pub transposed: Option<f64>,
}

/// A loop over records, which it does not take in the order of memory.
#[derive(Clone, Copy)]
pub struct RecordWalk {
    pub depth: usize,
    pub asks_ahead: bool,
    pub has_long_records: bool,
}

/// A bit for each loop, by depth.
pub type Loops = u32;

/// Statements in the counters of their levels, and how they are compiled.
pub struct Code<'a> {
    pub nest: &'a Nest,
    pub statements: Vec<&'a Statement>,
    pub levels: Vec<Level>,
    pub homes: &'a BTreeMap<Array, Home>,
    pub unit: VectorUnit,
    pub fuses: bool,
    pub is_host: bool,
    /// The vector loop splits sums among its lanes.
    pub folds: bool,
    pub prefetches: bool,
}

impl Body {
    pub fn new(domain: Domain, code: Code) -> Body {
        let accesses: usize = code.statements.iter().map(|statement| statement.accesses().len()).sum();
        let in_vectors = if code.lane().is_some() { 4.0 } else { 1.0 };
        let all_accesses: Vec<&Access> =
            code.statements.iter().flat_map(|statement| statement.accesses()).collect();
        let record_walk = code.record_walk(&all_accesses);
        let (instructions, streams) = instructions(&code);
        Body {
            instructions,
            streams,
            is_host: code.is_host,
            references: references(&code, all_accesses),
            skipped_from: code.shared_condition().filter(|_| code.is_host),
            task_weight: accesses.div_ceil(4) as f64 / in_vectors,
            has_barrier: false,
            has_company: false,
            record_walk,
            fill: None,
            levels: code.levels,
            domain,
        }
    }
}

impl Code<'_> {
    pub fn lane(&self) -> Option<usize> {
        self.levels.iter().position(Level::is_vector)
    }

    pub fn prefetch_requests(&self) -> Vec<Prefetch> {
        let widths: Vec<i64> = self.levels.iter().map(|level| level.width as i64).collect();
        if self.prefetches {
            prefetches(self.nest, self.statements.iter().copied(), &widths)
        } else {
            Vec::new()
        }
    }

    /// Of the loop that asks for later records, or else of the vector loop.
    pub fn record_walk(&self, accesses: &[&Access]) -> Option<RecordWalk> {
        let walk = |depth: usize| {
            let has_records = accesses.iter().any(|access| record_bytes(self.nest, access, depth).is_some());
            has_records.then(|| RecordWalk {
                depth,
                asks_ahead: self.levels[depth].asks_for_records,
                has_long_records: accesses.iter().any(|access| is_in_long_record(self.nest, access, depth)),
            })
        };
        let asking = self.levels.iter().position(|level| level.asks_for_records);
        asking.and_then(walk).or_else(|| walk(self.lane()?)).filter(|_| !self.is_host)
    }

    pub fn all_loops(&self) -> Loops {
        outer_loops(self.levels.len())
    }

    pub fn is_register(&self, access: &Access) -> bool {
        match self.homes.get(&access.array) {
            Some(home) => matches!(home, Home::Register { .. }),
            None => access.subscripts.is_empty(),
        }
    }

    pub fn is_buffer(&self, access: &Access) -> bool {
        matches!(self.homes.get(&access.array), Some(Home::Buffer { .. }))
    }

    /// Whether its subscripts are linear in the innermost loop.
    pub fn is_straight(&self, access: &Access) -> bool {
        let inner = level(self.levels.len().saturating_sub(1));
        access.subscripts.iter().all(|index| linear::is_linear_in(index, inner))
    }

    pub fn is_written(&self, array: Array) -> bool {
        self.statements.iter().any(|statement| statement.target.array == array)
    }

    pub fn loops_in(&self, value: &Affine) -> Loops {
        let mut loops = 0;
        value.visit(&mut |atom| {
            let Atom::Counter(counter) = *atom else { return };
            let depth =
                depth_of(counter).or_else(|| (0..self.levels.len()).find(|&at| offset(at) == counter));
            loops |= depth.map_or(0, bit);
        });
        loops & self.all_loops()
    }

    /// Those along which the element changes.
    pub fn loops_moving(&self, access: &Access) -> Loops {
        access.subscripts.iter().fold(0, |loops, index| loops | self.loops_in(index))
    }

    /// Those along which a load gives another value.
    pub fn loops_changing(&self, access: &Access) -> Loops {
        match self.homes.get(&access.array) {
            _ if self.statements.iter().any(|statement| statement.target == *access) => self.all_loops(),
            Some(&Home::Register { depth }) if access.subscripts.is_empty() => {
                outer_loops(depth) & self.all_loops()
            }
            _ => self.loops_moving(access) | self.loops_reloading(access),
        }
    }

    /// Nothing is hoisted past a store to the same array. Lanes still share the load.
    pub fn loops_reloading(&self, access: &Access) -> Loops {
        let is_beside =
            |statement: &&Statement| statement.target.array == access.array && statement.target != *access;
        let is_target = self.statements.iter().any(|statement| statement.target == *access);
        let innermost = self.levels.iter().rposition(|level| level.width == 1.0);
        innermost.filter(|_| !is_target && self.statements.iter().any(is_beside)).map_or(0, bit)
    }

    /// The outermost loop that a condition of all the statements does not depend on, nor on any inside.
    pub fn shared_condition(&self) -> Option<usize> {
        let mut loops = 0;
        for statement in &self.statements {
            statement.when.as_ref()?.visit(&mut |expr| {
                if let nestwise_ir::ExprKind::Load(access) = &expr.kind {
                    loops |= self.loops_changing(access);
                }
            });
        }
        Some(depth_inside(loops)).filter(|depth| (1..self.levels.len()).contains(depth))
    }
}

pub fn bit(depth: usize) -> Loops {
    1_u32.checked_shl(depth as u32).unwrap_or(0)
}

pub fn outer_loops(count: usize) -> Loops {
    bit(count).wrapping_sub(1)
}

/// How many loops are around what depends on these.
pub fn depth_inside(loops: Loops) -> usize {
    (Loops::BITS - loops.leading_zeros()) as usize
}
