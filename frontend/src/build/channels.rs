//! A loop over pixels around one over their channels is one loop over consecutive elements.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use nestwise_ir::{Access, Affine, Counter, Loop, Nest, Node, Sharing};

use super::draft::statements_in;
use super::poly::Poly;
use super::value::{Base, Dimension, Place, Pointer};
use super::{Builder, Language};

const FEW_CHANNELS: RangeInclusive<i128> = 2..=4;

impl<L: Language> Builder<L> {
    pub fn merge_channels(&mut self, nodes: &mut [Node]) {
        for node in nodes {
            match node {
                Node::Loop(outer) => {
                    self.merge_channels(&mut outer.body);
                    let is_few =
                        |count: &Poly| count.as_constant().is_some_and(|it| FEW_CHANNELS.contains(&it));
                    if let Some(merged) =
                        channels(outer).filter(is_few).and_then(|count| self.merged(outer, count))
                    {
                        *outer = merged;
                    }
                }
                Node::If { then, otherwise, .. } => {
                    [then, otherwise].into_iter().for_each(|arm| self.merge_channels(arm))
                }
                Node::Statement(_) | Node::Assume(_) => {}
            }
        }
    }

    /// A number that is not known may as well be a matrix's columns. Only a nest that does nothing but treat each
    /// element by itself loses nothing with its rows.
    pub fn merge_unknown_channels(&mut self, body: &mut [Node]) {
        let Some((Node::Loop(outer), before)) = body.split_last_mut() else { return };
        let is_unknown = |count: &Poly| count.as_constant().is_none() && !count.varies();
        if let Some(count) = channels(outer).filter(is_unknown)
            && before.iter().all(|node| matches!(node, Node::Assume(_)))
            && self.is_elementwise(outer)
            && let Some(merged) = self.merged(outer, count)
        {
            *outer = merged;
        }
    }

    /// Whether its one inner loop has no others, and uses each array at one place.
    fn is_elementwise(&self, outer: &Loop) -> bool {
        let (mut offsets, mut is_elementwise) = (HashMap::new(), true);
        Nest { body: outer.body.clone(), ..Nest::default() }.visit(&mut |node, around| match node {
            Node::Statement(statement) => {
                for access in statement.accesses() {
                    let Some((pointer, _)) = self.element_of(access) else { continue };
                    let first = offsets.entry(Self::written_key(pointer)).or_insert_with(|| pointer.offset());
                    is_elementwise &= *first == pointer.offset();
                }
            }
            Node::Loop(_) => is_elementwise &= around.is_empty(),
            Node::If { .. } | Node::Assume(_) => {}
        });
        is_elementwise
    }

    /// The inner loop over the range of both, if the counters only ever appear as `channels * pixel + channel`.
    fn merged(&mut self, outer: &Loop, channels: Poly) -> Option<Loop> {
        let [Node::Loop(inner)] = &outer.body[..] else { return None };
        let counters = [outer.counter, inner.counter];
        if tests(&inner.body, counters) {
            return None;
        }
        let (mut body, mut fits) = (inner.body.clone(), true);
        for statement in statements_in(&mut body) {
            statement.map_accesses(&mut |access| match self.without_pixel(access, counters, &channels) {
                Some(merged) => *access = merged,
                None => fits = false,
            });
        }
        fits.then_some(())?;
        let (first, last) = self.range_of_elements(outer, &channels)?;
        let [sharing, own_sharing] = counters.map(|counter| self.counters[counter].sharing);
        let counter = &mut self.counters[inner.counter];
        counter.bounds = Some((first.clone(), last.clone()));
        counter.sharing = if sharing == Sharing::Alone { own_sharing } else { sharing };
        Some(Loop { counter: inner.counter, first, last, body })
    }

    fn range_of_elements(&mut self, outer: &Loop, channels: &Poly) -> Option<(Affine, Affine)> {
        let pixels = outer.last.clone() - outer.first.clone() + 1;
        let (first, count) = match channels.as_constant() {
            Some(channels) => (outer.first.clone() * channels as i64, pixels * channels as i64),
            None => {
                // A product of two negative counts would be positive.
                let counts =
                    [pixels, self.affine(channels)?].map(|count| Poly::from(&count.greater(0.into())));
                let first = self.affine(&(Poly::from(&outer.first) * channels.clone()))?;
                (first, self.affine(&(counts[0].clone() * counts[1].clone()))?)
            }
        };
        Some((first.clone(), first + count - 1))
    }

    fn without_pixel(
        &mut self,
        access: &Access,
        [pixel, channel]: [Counter; 2],
        channels: &Poly,
    ) -> Option<Access> {
        let (mut pointer, ty) = self.element_of(access).map(|(pointer, ty)| (pointer.clone(), ty))?;
        let slope = |pointer: &Pointer, counter| Some(pointer.offset().linear_in(counter)?.0);
        let (across, along) = (slope(&pointer, pixel)?, slope(&pointer, channel)?);
        let is_free = match &pointer.base {
            Base::Local(_) => along.is_zero() && !self.is_fresh_in(&pointer.base, pixel),
            Base::Row(_, row) => !row.mentions(pixel) && !row.mentions(channel),
            Base::Entry(_) | Base::Copy(_) => true,
        };
        if !is_free || across != along.clone() * channels.clone() {
            return None;
        }
        if !along.is_zero() && pointer.member.is_none() {
            for Dimension { index, declared, .. } in &mut pointer.dimensions {
                (*index, *declared) = (index.linear_in(pixel)?.1, false);
            }
        }
        let is_gone = pointer.dimensions.iter().all(|dimension| !dimension.index.mentions(pixel));
        (is_gone && slope(&pointer, channel)? == along)
            .then(|| self.access(Place::Element(pointer, ty), Vec::new()))
    }
}

/// The iterations of the loop that is its whole body.
fn channels(outer: &Loop) -> Option<Poly> {
    let [Node::Loop(inner)] = &outer.body[..] else { return None };
    (inner.first == 0.into()).then(|| Poly::from(&inner.last) + 1)
}

/// Whether a bound, a condition or a value mentions one of the counters.
fn tests(nodes: &[Node], counters: [Counter; 2]) -> bool {
    let mut found = false;
    let mut look = |value: &Affine| found |= counters.iter().any(|&counter| value.mentions(counter));
    Nest { body: nodes.to_vec(), ..Nest::default() }.visit(&mut |node, _| match node {
        Node::Loop(inner) => [&inner.first, &inner.last].into_iter().for_each(&mut look),
        Node::If { cond, .. } | Node::Assume(cond) => cond.visit(&mut look),
        Node::Statement(statement) => statement.clone().map_affine(&mut |value| {
            look(value);
            value.clone()
        }),
    });
    found
}
