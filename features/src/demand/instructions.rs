//! The instructions of a body, by the loops that they depend on.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use nestwise_ir::{Access, BinaryOp, Cond, Expr, ExprKind, MathFunction, Statement};
use nestwise_transforms::symbols::{later, level};
use nestwise_transforms::{Conversion, Movement, bins_of, elements_apart, linear, movement, ordered_terms};

use super::Term;
use super::body::{Code, Loops, bit, depth_inside};
use super::chains::recurrences;
use super::columns::transposition;
use super::references::LINE_BYTES;

/// The vector that a divider takes at once.
const DIVIDER_BYTES: f64 = 16.0;
/// General registers that are left for addresses.
const ADDRESS_REGISTERS: f64 = 10.0;
/// A larger group gathers its lanes.
const MOST_SEPARATE_LANES: f64 = 64.0;
/// A loop with more has to be decoded each time.
const CACHED_INSTRUCTIONS: f64 = 1000.0;

/// So many of a term in each round of the outer `depth` loops. Lockstep loops among `loops` have a copy for each
/// iteration or vector, and the others share one.
#[derive(Clone, Copy)]
pub struct Instructions {
    pub term: Term,
    pub loops: Loops,
    pub depth: usize,
    pub count: f64,
}

struct Lister<'a> {
    code: &'a Code<'a>,
    counts: BTreeMap<(Term, Loops, usize), f64>,
    /// Each value that has been computed, and the loops that it depends on.
    values: HashMap<&'a Expr, Loops>,
    /// Vector and address registers that are taken throughout the innermost loop.
    held_values: f64,
    held_rows: BTreeSet<(Access, Loops)>,
}

/// Also gives how many rows the innermost loop goes along.
pub fn instructions(code: &Code) -> (Vec<Instructions>, f64) {
    let (counts, values, held_rows) = Default::default();
    let mut lister = Lister { code, counts, values, held_values: 0.0, held_rows };
    code.statements.iter().for_each(|statement| lister.statement(statement));
    lister.accesses();
    lister.prefetches();
    lister.code_size();
    lister.chains();
    let rows = lister.registers();
    let listed = lister.counts.into_iter();
    (listed.map(|((term, loops, depth), count)| Instructions { term, loops, depth, count }).collect(), rows)
}

impl<'a> Lister<'a> {
    fn add_at(&mut self, term: Term, loops: Loops, depth: usize, count: f64) {
        *self.counts.entry((term, loops, depth)).or_default() += count;
    }

    /// As far out as it can be hoisted.
    fn add(&mut self, term: Term, loops: Loops, count: f64) {
        self.add_at(term, loops, depth_inside(loops), count);
    }

    fn lanes(&self, loops: Loops) -> f64 {
        self.code
            .lane()
            .filter(|&lane| loops & bit(lane) != 0)
            .map_or(1.0, |lane| self.code.levels[lane].lanes)
    }

    /// Of a value in a steady group.
    fn copies(&self, loops: Loops) -> f64 {
        let own = self.code.levels.iter().enumerate().filter(|(depth, _)| loops & bit(*depth) != 0);
        own.map(|(_, level)| level.width / level.lanes).product()
    }

    fn statement(&mut self, statement: &'a Statement) {
        let (all, depth) = (self.code.all_loops(), self.code.levels.len());
        self.value(&statement.value);
        if let Some(when) = &statement.when
            && !self.values.contains_key(when)
        {
            let loops = self.value(when);
            self.add_at(
                Term::Branches,
                loops,
                if self.code.is_host { depth_inside(loops) } else { depth },
                1.0,
            );
        }
        if statement.when.is_some() && self.code.lane().is_some() {
            self.add(Term::MaskedAccesses, all, statement.accesses().len() as f64);
        }
        if bins_of(self.code.nest, statement).is_some() {
            self.add(Term::RepeatedBins, all, 1.0);
        }
        let moving = self.code.loops_moving(&statement.target);
        if let Some(lane) = self.code.lane().filter(|&lane| self.code.folds && moving & bit(lane) == 0) {
            self.add_at(Term::Folds, moving, lane, 1.0);
        }
    }

    /// Gives the loops that it depends on.
    fn value(&mut self, expr: &'a Expr) -> Loops {
        if let Some(&loops) = self.values.get(expr) {
            return loops;
        }
        if let Some(usual) = expr.mended_value() {
            let loops = self.value(usual);
            self.add(Term::Operations, loops, if self.code.is_host { 1.0 } else { 2.0 });
            self.values.insert(expr, loops);
            return loops;
        }
        let mut loops = expr.operands().into_iter().fold(0, |loops, operand| loops | self.value(operand));
        match &expr.kind {
            ExprKind::Load(access) => loops = self.code.loops_changing(access),
            ExprKind::Index(value) => loops = self.code.loops_in(value),
            ExprKind::Test(cond) => cond.visit(&mut |value| loops |= self.code.loops_in(value)),
            _ => {}
        }
        self.operation(expr, loops);
        self.values.insert(expr, loops);
        loops
    }

    fn operation(&mut self, expr: &Expr, loops: Loops) {
        let lanes = self.lanes(loops);
        let bytes = (lanes * f64::from(expr.ty.bytes())).min(self.code.unit.bytes.into());
        let simple = match &expr.kind {
            ExprKind::Constant(_) | ExprKind::Param(_) | ExprKind::Load(_) => return,
            ExprKind::Test(_) if self.is_edge(expr) => return,
            ExprKind::Select(test, ..) if self.is_edge(test) => return,
            ExprKind::Convert(from) if lanes == 1.0 && !from.ty.is_float() && !expr.ty.is_float() => return,
            ExprKind::Convert(from) if lanes > 1.0 && !self.code.is_host => {
                match Conversion::of(from.ty, expr.ty) {
                    Conversion::Direct => 1.0,
                    Conversion::ByHalves => f64::from(from.ty.bytes()) * 1.5,
                    Conversion::ThroughDouble => 20.0,
                    Conversion::LaneByLane => return self.add(Term::ShortCalls, loops, lanes),
                }
            }
            ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, _, divisor)
                if !expr.ty.is_float() && matches!(divisor.kind, ExprKind::Constant(_)) =>
            {
                5.0
            }
            ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, ..) | ExprKind::Call(MathFunction::Sqrt, ..) => {
                return self.add(Term::Divisions, loops, (bytes / DIVIDER_BYTES).max(1.0));
            }
            ExprKind::Call(function, allowed, _) if function.runs_in_vectors(false) => {
                if self.code.is_host && !allowed.approximate {
                    return self.add(Term::ShortCalls, loops, 1.0);
                }
                3.0
            }
            ExprKind::Select(..) if lanes == 1.0 => return self.add(Term::ScalarChoices, loops, 1.0),
            ExprKind::Call(function, allowed, _)
                if lanes > 1.0 && function.runs_in_vectors(allowed.approximate) =>
            {
                return self.add(Term::VectorCalls, loops, 1.0);
            }
            ExprKind::Call(..) => return self.add(Term::Calls, loops, lanes),
            ExprKind::Binary(_, allowed, a, b) if expr.is_sum() && allowed.contract && self.code.fuses => {
                let is_product = |term: &Expr| {
                    matches!(term.kind, ExprKind::Binary(BinaryOp::Mul, ..))
                        && self.values.get(term) == Some(&loops)
                };
                if is_product(a) || is_product(b) { 0.0 } else { 1.0 }
            }
            _ => 1.0,
        };
        self.add(Term::Operations, loops, simple);
        if lanes > 1.0 {
            self.add(Term::VectorWidth, loops, simple * bytes / LINE_BYTES);
        }
    }

    /// Whether it only tells an end of the innermost loop from the rest, whose steady version has no such test.
    fn is_edge(&self, test: &Expr) -> bool {
        let ExprKind::Test(Cond::NonNegative(margin)) = &test.kind else { return false };
        let inner = level(self.code.levels.len().saturating_sub(1));
        !self.code.is_host && margin.mentions(inner) && linear::is_linear_in(margin, inner)
    }

    fn accesses(&mut self) {
        let statements = self.code.statements.iter();
        let loads: BTreeSet<&Access> = statements.clone().flat_map(|statement| statement.loads()).collect();
        let stores: BTreeSet<&Access> = statements.map(|statement| &statement.target).collect();
        for access in &loads | &stores {
            let loops = self.code.loops_moving(access) | self.code.loops_reloading(access);
            let is_hoisted = depth_inside(loops) < self.code.levels.len();
            if self.code.is_register(access) {
                // About half of a body's own temporaries are alive at a time.
                let is_passing = stores.contains(access) && (!is_hoisted || self.code.is_host);
                self.held_values += self.copies(loops) * if is_passing { 0.5 } else { 1.0 };
                continue;
            }
            if loads.contains(access) {
                self.access(access, loops, self.loops_sharing(access, &loads), &loads, false);
            }
            if stores.contains(access) {
                self.access(access, loops, 0, &stores, true);
            }
            if loads.contains(access) && stores.contains(access) && !self.code.is_buffer(access) {
                self.add(Term::MaskedUpdates, loops, 1.0);
            }
            if is_hoisted && stores.contains(access) && self.code.is_host {
                self.add(Term::Rewrites, self.code.all_loops(), 1.0);
            }
            if is_hoisted {
                self.held_values += self.copies(loops);
            } else if !self.code.is_buffer(access) {
                let mut row = access.clone();
                row.subscripts.pop();
                let row_loops = self.code.loops_moving(&row);
                self.held_rows.insert((row, row_loops));
            }
        }
    }

    /// The jammed loops whose next iteration loads the same element.
    fn loops_sharing(&self, access: &Access, loads: &BTreeSet<&Access>) -> Loops {
        let jammed =
            self.code.levels.iter().enumerate().filter(|(_, level)| level.width > 1.0 && !level.is_vector());
        let is_shared = |depth: &usize| {
            let next = later(access, *depth, 1);
            next != *access && loads.contains(&next)
        };
        jammed.map(|(depth, _)| depth).filter(is_shared).map(bit).sum()
    }

    /// `kin` are the body's loads if it is one, and else its stores.
    fn access(
        &mut self,
        access: &Access,
        loops: Loops,
        shared: Loops,
        kin: &BTreeSet<&Access>,
        is_store: bool,
    ) {
        let (code, lanes) = (self.code, self.lanes(loops));
        let [plain, unaligned, by_lane, by_record] = match is_store {
            false => [Term::Loads, Term::UnalignedLoads, Term::LaneLoads, Term::RecordLoads],
            true => [Term::Stores, Term::UnalignedStores, Term::LaneStores, Term::RecordStores],
        };
        let mut add = |term: Term, count: f64| self.add_at(term, loops & !shared, depth_inside(loops), count);
        if access.subscripts.iter().any(|index| index.is_indirect()) {
            add(Term::IndirectAccesses, lanes);
        } else if code.is_host && !code.is_straight(access) {
            add(Term::WrappedSubscripts, 1.0);
        }
        let Some(lane) = code.lane().filter(|_| lanes > 1.0 && !code.is_buffer(access)) else {
            return add(plain, 1.0);
        };
        let record = |access: &Access| code.nest.arrays[access.array].record.map(|record| record.id);
        let is_beside = |other: &&&Access| {
            other.array == access.array || record(other).is_some() && record(other) == record(access)
        };
        let fills_gaps = |apart: &usize| !is_store || kin.iter().filter(is_beside).count() >= *apart;
        let has_room = code.levels.iter().map(|level| level.width).product::<f64>() <= MOST_SEPARATE_LANES;
        if movement(code.nest, access, lane) != Movement::Unit {
            match elements_apart(code.nest, access, level(lane)).filter(fills_gaps) {
                Some(apart) => add(Term::Shuffles, apart as f64),
                None if !is_store && !has_room => return add(Term::Gathers, lanes),
                None if has_room && let Some(part) = transposition(code, access, kin, is_store) => {
                    add(Term::Shuffles, part.shuffles);
                    return add(by_record, part.vectors);
                }
                None => return add(by_lane, lanes),
            }
        }
        add(plain, 1.0);
        add(unaligned, lanes * f64::from(code.nest.arrays[access.array].element.bytes()) / LINE_BYTES);
    }

    fn prefetches(&mut self) {
        if self.code.prefetches {
            self.add_at(
                Term::Prefetches,
                0,
                self.code.levels.len(),
                self.code.prefetch_requests().len() as f64,
            );
        }
    }

    fn code_size(&mut self) {
        use Term::*;
        let depth = self.code.levels.len();
        let is_inside = |(term, _, at): &(Term, Loops, usize)| {
            *at == depth && matches!(term, Operations | Loads | Stores | LaneLoads | LaneStores)
        };
        let inside: Vec<(Loops, f64)> = self
            .counts
            .iter()
            .filter(|(key, _)| is_inside(key))
            .map(|(key, count)| (key.1, *count))
            .collect();
        let unrolled: f64 = self.code.levels.iter().map(|level| level.unrolled).product();
        let size = unrolled * inside.iter().map(|&(loops, count)| count * self.copies(loops)).sum::<f64>();
        let excess = (size / CACHED_INSTRUCTIONS - 0.5).min(1.5);
        for (loops, count) in inside.into_iter().filter(|_| excess > 0.0) {
            self.add_at(LongBodies, loops, depth, excess * count);
        }
    }

    fn chains(&mut self) {
        let code = self.code;
        let Some(inner) = code.levels.len().checked_sub(1) else { return };
        let longest = recurrences(code).into_iter().zip(&code.statements).max_by(|a, b| a.0.total_cmp(&b.0));
        if let Some((cycles, statement)) = longest {
            // Copies that share a target wait for each other; lanes never do.
            let in_turn = !code.loops_moving(&statement.target) | bit(inner);
            self.add_at(
                Term::Chains,
                in_turn & code.all_loops() & !code.lane().map_or(0, bit),
                inner + 1,
                cycles,
            );
            // But at a sum in order.
            if code.folds && !code.is_host && code.lane() == Some(inner) && ordered_terms(statement).is_some()
            {
                let lanes = code.levels[inner].lanes;
                self.add_at(Term::Chains, code.all_loops(), inner + 1, cycles * (lanes - 1.0));
                self.add(Term::Loads, code.all_loops(), lanes);
            }
        }

        let Some(outer) = inner.checked_sub(1) else { return };
        let is_reloaded = |statement: &&Statement| {
            let target = &statement.target;
            let is_target = |load: &&Access| load.array == target.array && later(load, outer, 1) == *target;
            let in_memory = !code.is_register(target) && code.loops_moving(target) & bit(inner) != 0;
            in_memory && code.statements.iter().any(|reader| reader.loads().iter().any(is_target))
        };
        if code.statements.iter().any(is_reloaded) {
            self.add_at(Term::Reloads, 0, inner, 1.0);
        }
    }

    /// Gives the number of rows.
    fn registers(&mut self) -> f64 {
        let depth = self.code.levels.len();
        let rows: f64 = self.held_rows.iter().map(|(_, loops)| self.copies(*loops)).sum();
        self.add_at(
            Term::Spills,
            0,
            depth,
            (self.held_values + 2.0 - f64::from(self.code.unit.registers)).max(0.0),
        );
        self.add_at(Term::AddressSpills, 0, depth, (rows - ADDRESS_REGISTERS).max(0.0));
        let addresses = if self.code.is_host { Term::HostAddresses } else { Term::Addresses };
        self.add_at(addresses, 0, depth.saturating_sub(1), rows);
        rows
    }
}
