//! A long vector loop first runs the few iterations before its stores start on a whole vector.
//!
//! A vector that straddles two cache lines costs two accesses. Arrays of one shape tend to be aligned alike, so
//! loads gain too. Each lane computes the same wherever its group begins, unless the lanes share a sum.

use nestwise_ir::{Access, Affine, BinaryOp, Comparison, Storage};
use nestwise_transforms::{Group, Item, Movement, movement};

use super::Lowering;
use super::loops::{Range, Running, Version};
use crate::lir::Reg;

/// A shorter loop loses more by one group under a mask.
const LEAST_VECTORS: i64 = 48;

impl Lowering<'_> {
    /// `items` are the loop's statements, in its own counter.
    pub(super) fn align_stores(&mut self, running: &Running, items: &[Item], general: Group) {
        let Group::Masked { lanes } = general else { return };
        let Some(target) = self.streamed_target(items, running.place.depth, lanes) else { return };
        let Range { first, last, .. } = running.range;
        let span = self.b.binary(BinaryOp::Sub, last, first);
        let least = LEAST_VECTORS * i64::from(lanes);
        if self.b.as_constant(span).is_some_and(|span| span < least) {
            return;
        }
        let is_long = self.b.compare_to(Comparison::Ge, span, least);
        self.when(is_long, |this| {
            let target = this.in_copy(target, running.place, &running.place.copies()[0]);
            let count = this.elements_before_boundary(&target, first);
            let is_off = this.b.compare_to(Comparison::Ne, count, 0);
            this.when(is_off, |this| {
                let next = this.b.binary(BinaryOp::Add, first, count);
                let range = Range { last: this.b.binary_with(BinaryOp::Sub, next, 1), ..running.range };
                let (head, version) =
                    (Running { range, ..running.clone() }, Version { group: general, assumes: Vec::new() });
                this.with_fixed(running.counter, |this| this.run_group(&head, &version));
                this.b.assign(running.counter, next);
            });
        });
    }

    /// The first store of whole vectors to the program's memory, in an innermost loop.
    fn streamed_target<'i>(&self, items: &'i [Item], depth: usize, lanes: u32) -> Option<&'i Access> {
        let target = |item: &'i Item| match item {
            Item::Statement(placed, None) if placed.selection == 0 => Some(&placed.statement.target),
            _ => None,
        };
        let is_streamed = |target: &&Access| {
            let info = &self.plan.nest.arrays[target.array];
            matches!(info.storage, Storage::Strided(_))
                && info.element.bytes() * lanes == self.target.vector_unit().bytes
                && target.subscripts.iter().all(Affine::is_linear)
                && movement(&self.plan.nest, target, depth) == Movement::Unit
        };
        let targets: Vec<&Access> = items.iter().map(target).collect::<Option<_>>()?;
        targets.into_iter().find(is_streamed).filter(|_| self.target.has_masked_stores())
    }

    fn elements_before_boundary(&mut self, target: &Access, iteration: Reg) -> Reg {
        self.counters.push(iteration);
        let address = self.address_of(target);
        self.counters.pop();
        let (zero, address) = (self.b.word(0), self.flatten(address));
        let negated = self.b.binary(BinaryOp::Sub, zero, address);
        let bytes =
            self.b.binary_with(BinaryOp::And, negated, i64::from(self.target.vector_unit().bytes) - 1);
        self.b.binary_with(
            BinaryOp::Shr,
            bytes,
            self.plan.nest.arrays[target.array].element.bytes().ilog2().into(),
        )
    }
}
