//! Statements under one condition on data. Where it holds in every lane they run without masks, which make
//! strided and narrow accesses slow, and where it holds in none they are skipped. If all lanes share it, one test serves a row of vectors.

use nestwise_ir::{Access, Array, BinaryOp, Comparison, Cond, Expr, ExprKind, Statement, Type};
use nestwise_transforms::{Home, Item, Placed};

use super::bounds::statements;
use super::choice::WORTH_SKIPPING;
use super::lanes::Active;
use super::{Lowering, Place};
use crate::lir::{Op, Reg, Shape};

/// With fewer accesses to memory, a second copy of the statements does not repay its test.
const LEAST_ACCESSES: usize = 4;

impl Lowering<'_> {
    /// Runs the first item, a statement, and those after it that share its condition. Returns their number.
    pub(super) fn under_one_condition(&mut self, items: &[Item], place: &Place) -> usize {
        if let Item::Statement(placed, None) = &items[0]
            && placed.constraints.is_empty()
            && self.is_shared_condition(placed, place)
        {
            self.row_by_row(&placed.statement, place);
            return 1;
        }
        let block = self.block(items, place);
        let accesses = block.iter().flat_map(|statement| statement.accesses());
        let suits_copy = accesses.filter(|access| !self.is_in_register(access)).count() >= LEAST_ACCESSES;
        let is_long =
            block.iter().map(|statement| self.effort(&statement.value)).sum::<usize>() >= WORTH_SKIPPING;
        let first = block.first().filter(|_| suits_copy || is_long);
        let Some([everywhere, anywhere]) = first.and_then(|first| self.where_it_holds(first, place)) else {
            if let Item::Statement(placed, reduction) = &items[0] {
                place.copies().iter().for_each(|copy| self.statement(placed, *reduction, place, copy));
            }
            return 1;
        };
        let (items, later) = items.split_at(block.len());
        let masked = |this: &mut Self| this.when(anywhere, |this| this.run_block(items, later, place, true));
        if suits_copy && Active::of(place).mask.is_none() {
            self.either(everywhere, false, |this| this.run_block(items, later, place, false), masked);
        } else {
            masked(self);
        }
        items.len()
    }

    /// Keeps the code straight as far as it can, for the sake of registers and of records that are moved whole.
    fn run_block(&mut self, items: &[Item], later: &[Item], place: &Place, is_masked: bool) {
        let outside = self.held.clone();
        for item in items {
            let Item::Statement(placed, reduction) = item else { continue };
            let when = placed.statement.when.clone().filter(|_| is_masked);
            let placed =
                Placed { statement: Statement { when, ..placed.statement.clone() }, ..placed.clone() };
            let is_passing = self.is_passing(placed.statement.target.array, items, later, place);
            let is_plain = placed.constraints.is_empty() && reduction.is_none();
            for copy in place.copies() {
                let own = self.statement_in_copy(&placed.statement, place, &copy);
                if is_plain && self.needs_no_branch(&own, is_passing, place) {
                    self.without_branch(own, is_passing, place);
                } else {
                    self.make_variable(&own.target, place);
                    self.statement(&placed, *reduction, place, &copy);
                }
            }
        }
        self.held = outside;
    }

    /// Whether it may run although its condition holds in no lane.
    fn needs_no_branch(&self, statement: &Statement, is_passing: bool, place: &Place) -> bool {
        let (Statement { when, target, value, .. }, active) = (statement, Active::of(place));
        let is_masked_store = !self.is_in_register(target)
            && active.moves(target)
            && self.is_harmless(&Expr::load(value.ty, target.clone()), &active, true);
        (is_passing || is_masked_store) && (when.is_none() || self.is_harmless(value, &active, true))
    }

    fn without_branch(&mut self, statement: Statement, is_passing: bool, place: &Place) {
        let mut active = Active::of(place);
        if let Some(when) = &statement.when {
            let truth = self.truth(when, &active);
            active = self.narrowed(&active, truth);
        }
        let value = self.expr(&statement.value, &active);
        if is_passing {
            self.held.insert(statement.target, self.b.snapshot(value));
        } else {
            self.store(&statement.target, value, &active);
        }
    }

    /// So that a temporary keeps its value through a branch that may write it.
    fn make_variable(&mut self, target: &Access, place: &Place) {
        let value = self.held.get(target).copied().filter(|&reg| !self.b.is_variable(reg));
        if let Some((value, lanes)) = value.zip(place.lanes) {
            let vector = self.b.broadcast(value, lanes.count);
            self.held.insert(target.clone(), self.b.variable(vector));
        }
    }

    /// Whether it is a temporary that only the block needs, so that it may take any value where the condition fails.
    fn is_passing(&self, array: Array, block: &[Item], later: &[Item], place: &Place) -> bool {
        let is_outright =
            |placed: &&Placed| placed.statement.target.array != array || placed.constraints.is_empty();
        let uses = |placed: &&Placed| placed.statement.accesses().iter().any(|access| access.array == array);
        matches!(self.plan.homes.get(&array), Some(&Home::Register { depth }) if depth >= place.depth)
            && statements(block).iter().all(is_outright)
            && !statements(later).iter().any(uses)
    }

    /// Whether it has a condition on data that is the same in all lanes, and does not read what it writes.
    pub(super) fn is_shared_condition(&self, placed: &Placed, place: &Place) -> bool {
        let Some((mut when, lanes)) = placed.statement.when.clone().zip(place.lanes) else { return false };
        let mut is_shared = placed.rest == Cond::TRUE && placed.selection == 0;
        when.map_affine(&mut |value| {
            is_shared &= !Active::of(place).varies(value);
            value.clone()
        });
        when.visit(&mut |part| {
            let ExprKind::Load(access) = &part.kind else { return };
            let is_of_lane = matches!(self.plan.homes.get(&access.array), Some(&Home::Register { depth }) if depth > lanes.depth);
            is_shared &= !is_of_lane && access.array != placed.statement.target.array;
        });
        is_shared
    }

    fn row_by_row(&mut self, statement: &Statement, place: &Place) {
        let active = Active::of(place);
        for row in place.copies().chunk_by(|a, b| a.jams == b.jams) {
            let copies: Vec<Statement> =
                row.iter().map(|copy| self.statement_in_copy(statement, place, copy)).collect();
            let Some(when) = &copies[0].when else { continue };
            let truth = self.truth(when, &active);
            self.where_true(truth, &active, |this, active| {
                this.load_if_deferred(&copies[0].target);
                for copy in &copies {
                    let value = this.expr(&copy.value, active);
                    this.write(&copy.target, value, active);
                }
            });
        }
    }

    /// The leading statements with one condition that only reads registers and that they leave alone.
    fn block<'i>(&self, items: &'i [Item], place: &Place) -> Vec<&'i Statement> {
        let plain = |item: &'i Item| match item {
            Item::Statement(placed, _) if placed.selection == 0 && placed.rest == Cond::TRUE => {
                Some(&placed.statement)
            }
            _ => None,
        };
        let Some(when) =
            plain(&items[0]).and_then(|first| first.when.as_ref()).filter(|_| place.lanes.is_some())
        else {
            return Vec::new();
        };
        let (mut tested, mut is_plain) = (Vec::new(), true);
        when.visit(&mut |part| match &part.kind {
            ExprKind::Load(access) if self.is_in_register(access) => tested.push(access.array),
            ExprKind::Constant(_) | ExprKind::Compare(..) => {}
            _ => is_plain = false,
        });
        let belongs = |statement: &&Statement| {
            statement.when.as_ref() == Some(when) && !tested.contains(&statement.target.array)
        };
        if is_plain { items.iter().map_while(plain).take_while(belongs).collect() } else { Vec::new() }
    }

    /// Whether its condition holds in all lanes of the group, and whether in any.
    fn where_it_holds(&mut self, statement: &Statement, place: &Place) -> Option<[Reg; 2]> {
        let mut truths = Vec::new();
        for copy in place.copies() {
            truths
                .push(self.truth(&self.statement_in_copy(statement, place, &copy).when?, &Active::of(place)));
        }
        let [all, any] = [BinaryOp::And, BinaryOp::Or].map(|op| {
            let joined = truths.iter().copied().reduce(|earlier, truth| self.join(op, earlier, truth));
            let mask = joined.filter(|&mask| !self.b.is_scalar(mask))?;
            Some(self.b.pure(Shape::Scalar(Type::I32), Op::MaskBits(mask)))
        });
        Some([self.b.compare_to(Comparison::Eq, all?, (1 << place.lanes?.count) - 1), any?])
    }
}
