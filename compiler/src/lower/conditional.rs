//! Statements under one condition on data. Where it holds in every lane they run without masks, which make
//! strided and narrow accesses slow, and where it holds in none they are skipped. If all lanes share it, one test serves a row of vectors.

use nestwise_ir::{BinaryOp, Comparison, Cond, ExprKind, Statement, Type};
use nestwise_transforms::{Home, Item, Placed};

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
        let run = |this: &mut Self, items: &[Item], keeps_condition: bool| {
            for item in items {
                let Item::Statement(placed, reduction) = item else { continue };
                let when = placed.statement.when.clone().filter(|_| keeps_condition);
                let placed =
                    Placed { statement: Statement { when, ..placed.statement.clone() }, ..placed.clone() };
                place.copies().iter().for_each(|copy| this.statement(&placed, *reduction, place, copy));
            }
        };
        let block = self.block(items, place);
        let accesses = block.iter().flat_map(|statement| statement.accesses());
        let suits_copy = accesses.filter(|access| !self.is_in_register(access)).count() >= LEAST_ACCESSES;
        let is_long =
            block.iter().map(|statement| self.effort(&statement.value)).sum::<usize>() >= WORTH_SKIPPING;
        let first = block.first().filter(|_| suits_copy || is_long);
        let Some([everywhere, anywhere]) = first.and_then(|first| self.where_it_holds(first, place)) else {
            run(self, &items[..1], true);
            return 1;
        };
        let items = &items[..block.len()];
        let masked = |this: &mut Self| this.when(anywhere, |this| run(this, items, true));
        if suits_copy {
            self.either(everywhere, false, |this| run(this, items, false), masked);
        } else {
            masked(self);
        }
        items.len()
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
        let is_whole = place.lanes.is_some_and(|lanes| lanes.live.is_none());
        let Some(when) = plain(&items[0]).and_then(|first| first.when.as_ref()).filter(|_| is_whole) else {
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
