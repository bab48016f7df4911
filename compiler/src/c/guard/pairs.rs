//! The part of a printed guard that tests its blocks against each other. The pairs are a table, since the host compiler
//! takes seconds over the code for a few hundred.

use nestwise_ir::{Array, ArrayInfo, Extent, Storage};

use super::{Printer, field_offset, unit_bytes};
use crate::lir_print::list;

impl Printer<'_> {
    pub(super) fn declare_blocks(&mut self) {
        let (extents, starts) = (self.guard.extents.len(), self.shape_starts());
        self.line(&format!("struct nestwise_span spans[{}];", extents.max(1)));
        self.line(&format!("struct nestwise_dimension shapes[{}];", starts[extents].max(1)));
        for (n, start) in starts[..extents].iter().enumerate() {
            self.line(&format!("struct nestwise_dimension *const shape{n} = shapes + {start};"));
            self.line(&format!("spans[{n}].start = spans[{n}].end = 0;"));
        }
    }

    pub(super) fn separate_blocks(&mut self) {
        let (nest, extents, mut pairs) = (self.nest, &self.guard.extents, Vec::new());
        for (n, extent) in extents.iter().enumerate() {
            for (m, other) in extents[..n].iter().enumerate() {
                if self.writes_block(extent) || self.writes_block(other) {
                    let may_be_one = u8::from(self.may_share_memory(extent.array, other.array));
                    let why =
                        || format!("{} overlaps {}", nest.quoted(extent.array), nest.quoted(other.array));
                    pairs.push(format!(
                        "{{{n},{m},{may_be_one},{}}}",
                        self.unit.refusal_number(why).unwrap_or(0)
                    ));
                }
            }
        }
        if pairs.is_empty() {
            return;
        }
        let layout = |(extent, start): (&Extent, usize)| {
            let info = &nest.arrays[extent.array];
            let rank = if matches!(info.storage, Storage::Strided(_)) { info.rank() } else { 0 };
            format!("{{{},{start},{rank},{}}}", nest.frame_word_of(extent.array), unit_bytes(info))
        };
        let (layouts, count) = (list(extents.iter().zip(self.shape_starts()).map(layout)), pairs.len());
        let refusal = self.unit.refusal_by("conflict->refusal");
        self.line(&format!(
            "static const struct nestwise_layout layouts[] = {{{layouts}}};
  static const struct nestwise_pair pairs[] = {{{}}};
  const struct nestwise_pair *const conflict = nestwise_first_conflict(pairs, {count}, layouts, spans, shapes, frame);
  if (conflict) return {refusal};",
            pairs.join(",")
        ));
    }

    /// Where each extent's dimensions start among all, and where the last ends.
    fn shape_starts(&self) -> Vec<usize> {
        let ends = self.guard.extents.iter().scan(0, |end, extent| {
            *end += extent.ranges.len();
            Some(*end)
        });
        [0].into_iter().chain(ends).collect()
    }

    /// Whether two arrays are fields of the same records, or may be one array under two names.
    fn may_share_memory(&self, a: Array, b: Array) -> bool {
        let (first, second) = (&self.nest.arrays[a], &self.nest.arrays[b]);
        let layout = |info: &ArrayInfo| (info.element.bytes(), field_offset(info), unit_bytes(info));
        let listed = self.guard.may_coincide.iter().any(|&pair| pair == (a, b) || pair == (b, a));
        let same_record = first.record.zip(second.record).is_some_and(|(a, b)| a.id == b.id);
        (same_record || listed && layout(first) == layout(second))
            && [first, second].iter().all(|info| matches!(info.storage, Storage::Strided(_)))
            && first.rank() == second.rank()
    }
}
