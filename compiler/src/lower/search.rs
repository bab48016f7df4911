//! A loop whose one statement is a search. It ends as soon as that has found.
//!
//! Page by page, vectors pass over the groups in which nothing is found, and single iterations take the rest.

use nestwise_ir::{Access, BinaryOp, Comparison, Expr, ExprKind, Statement, Type};
use nestwise_transforms::symbols::level;
use nestwise_transforms::{Group, Item, Refusal, search_streams};

use super::bounds::specialize;
use super::lanes::Active;
use super::loops::{Running, Version};
use super::{Lowering, WORD};
use crate::lir::{Op, Reg, Shape};

/// The least on any target.
const PAGE_BYTES: i64 = 4096;

impl Lowering<'_> {
    pub(super) fn search(&mut self, running: &Running, statement: &Statement, steady: Group) {
        let (counter, last) = (running.counter, running.range.last);
        let is_open = self.is_open(statement);
        self.when(is_open, |this| match steady {
            Group::Vector { .. } => this.repeat(counter, last, 0, &running.written, |this| {
                let end = this.end_of_pages(running, statement);
                this.pass_over_groups(running, steady, end);
                this.search_singly(running, statement, Group::Jam(1), end);
            }),
            Group::Jam(_) => this.search_singly(running, statement, Group::Jam(1), last),
            _ => this.search_singly(running, statement, Group::Plain(1), last),
        });
    }

    fn is_open(&mut self, statement: &Statement) -> Reg {
        let target = self.read(&statement.target, &Active::SCALAR);
        self.b.compare_to(Comparison::Eq, target, 0)
    }

    /// The last iteration that reads only in the pages where the present one does.
    fn end_of_pages(&mut self, running: &Running, statement: &Statement) -> Reg {
        let Some(streams) = search_streams(&self.plan.nest, statement, level(running.place.depth)) else {
            self.refusal.get_or_insert(Refusal::Internal("a search may not look ahead".into()));
            return running.range.last;
        };
        let (now, mut end) = (self.b.snapshot(running.counter), running.range.last);
        self.counters.push(now);
        for (access, step) in streams {
            let later = self.iterations_in_page(&access, step);
            let own = self.b.binary(BinaryOp::Add, now, later);
            end = self.b.binary(BinaryOp::Min, end, own);
        }
        self.counters.pop();
        end
    }

    fn iterations_in_page(&mut self, access: &Access, step: i64) -> Reg {
        let address = self.address_of(access);
        let address = self.flatten(address);
        let mut room = self.b.binary_with(BinaryOp::And, address, PAGE_BYTES - 1);
        if step > 0 {
            let last_start =
                self.b.word(PAGE_BYTES - i64::from(self.plan.nest.arrays[access.array].element.bytes()));
            room = self.b.binary(BinaryOp::Sub, last_start, room);
            room = self.b.binary_with(BinaryOp::Max, room, 0);
        }
        let step = self.b.word(step.abs());
        self.b.guarded(WORD, Op::Binary(BinaryOp::Div, room, step))
    }

    /// Leaves the counter at the first group that may find, or that is not whole before `end`.
    fn pass_over_groups(&mut self, running: &Running, group: Group, end: Reg) {
        let inside = running.inside(&Version { group, assumes: Vec::new() });
        let items = specialize(&running.items, &inside.facts);
        let [Item::Statement(placed, _)] = &items[..] else { return };
        if !placed.constraints.is_empty() || placed.rest.as_constant() != Some(true) {
            return;
        }
        let (counter, last) = (running.counter, self.b.binary_with(BinaryOp::Sub, end, group.width() - 1));
        let ahead = self.b.variable(counter);
        self.repeat(ahead, last, 0, &running.written, |this| {
            let (now, mut any) = (this.b.snapshot(ahead), None);
            this.counters.push(now);
            for copy in inside.copies() {
                let statement = this.statement_in_copy(&placed.statement, &inside, &copy);
                let Some(test) = statement.search_test() else { continue };
                let finds = this.may_find(test, &Active::of(&inside));
                any = Some(any.map_or(finds, |earlier| this.join(BinaryOp::Or, earlier, finds)));
            }
            this.counters.pop();
            let Some(mut any) = any else { return };
            if !this.b.is_scalar(any) {
                any = this.b.pure(Shape::Scalar(Type::I32), Op::MaskBits(any));
            }
            let (stop, next) = (this.b.word(i64::MAX), this.b.binary_with(BinaryOp::Add, now, group.width()));
            let pass =
                |this: &mut Self| [counter, ahead].into_iter().for_each(|reg| this.b.assign(reg, next));
            this.either(any, false, |this| this.b.assign(ahead, stop), pass);
        });
    }

    /// Ordering a NaN raises an exception, which only an iteration that is reached may do.
    fn may_find(&mut self, test: &Expr, active: &Active) -> Reg {
        let mut ordered: Vec<&Expr> = Vec::new();
        test.visit(&mut |part| match &part.kind {
            ExprKind::Compare(Comparison::Eq | Comparison::Ne, ..) => {}
            ExprKind::Compare(_, a, b) if a.ty.is_float() => ordered.extend([&**a, &**b]),
            _ => {}
        });
        let mut has_nan = None;
        for operand in ordered.into_iter().filter(|operand| !matches!(operand.kind, ExprKind::Constant(_))) {
            let value = self.expr(operand, active);
            let is_nan = self.b.compare(Comparison::Ne, value, value);
            has_nan = Some(has_nan.map_or(is_nan, |earlier| self.join(BinaryOp::Or, earlier, is_nan)));
        }
        let Some(has_nan) = has_nan else { return self.truth(test, active) };
        let are_numbers = self.opposite(has_nan);
        let active = self.speculating(active, are_numbers);
        let finds = self.truth(test, &active);
        self.join(BinaryOp::Or, has_nan, finds)
    }

    fn search_singly(&mut self, running: &Running, statement: &Statement, group: Group, end: Reg) {
        let counter = running.counter;
        self.repeat(counter, end, 0, &running.written, |this| {
            this.with_fixed(counter, |this| this.run_group(running, &Version { group, assumes: Vec::new() }));
            let (is_open, stop) = (this.is_open(statement), this.b.word(i64::MAX));
            let go_on = |this: &mut Self| {
                let next = this.b.binary_with(BinaryOp::Add, counter, 1);
                this.b.assign(counter, next);
            };
            this.either(is_open, false, go_on, |this| this.b.assign(counter, stop));
        });
    }
}
