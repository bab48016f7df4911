//! A loop over pixels around one over their few channels is one loop over consecutive elements.

use cranelift_entity::EntityRef;
use nestwise_ir::{Access, Affine, Array, Counter, Loop, Nest, Node};

use super::draft::statements_in;
use super::value::{Base, Dimension, Place, Pointer};
use super::{Builder, Language};

const MOST_CHANNELS: i64 = 4;

impl<L: Language> Builder<L> {
    pub fn merge_channels(&mut self, nodes: &mut [Node]) {
        for node in nodes {
            match node {
                Node::Loop(outer) => {
                    self.merge_channels(&mut outer.body);
                    if let Some(merged) = self.merged(outer) {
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

    /// The inner loop over the range of both, if the counters only ever appear as `channels * pixel + channel`.
    fn merged(&mut self, outer: &Loop) -> Option<Loop> {
        let [Node::Loop(inner)] = &outer.body[..] else { return None };
        let channels = inner.last.as_constant()? + 1;
        let counters = [outer.counter, inner.counter];
        if inner.first != 0.into() || !(2..=MOST_CHANNELS).contains(&channels) || tests(&inner.body, counters)
        {
            return None;
        }
        let (mut body, mut fits) = (inner.body.clone(), true);
        for statement in statements_in(&mut body) {
            statement.map_accesses(
                &mut |access| match self.without_pixel(access.array, counters, channels) {
                    Some(merged) => *access = merged,
                    None => fits = false,
                },
            );
        }
        let (first, last) = (outer.first.clone() * channels, outer.last.clone() * channels + (channels - 1));
        fits.then(|| {
            self.counters[inner.counter].bounds = Some((first.clone(), last.clone()));
            Loop { counter: inner.counter, first, last, body }
        })
    }

    fn without_pixel(
        &mut self,
        place: Array,
        [pixel, channel]: [Counter; 2],
        channels: i64,
    ) -> Option<Access> {
        let Place::Element(mut pointer, ty) = self.places[place.index()].clone() else { return None };
        let slope = |pointer: &Pointer, counter| Some(pointer.offset().linear_in(counter)?.0);
        let (across, along) = (slope(&pointer, pixel)?, slope(&pointer, channel)?);
        let is_free = match &pointer.base {
            Base::Local(local) => along.is_zero() && self.locals[*local].fresh_in != Some(pixel),
            Base::Row(_, row) => !row.mentions(pixel) && !row.mentions(channel),
            Base::Entry(_) | Base::Copy(_) => true,
        };
        if !is_free || across != along.clone() * i128::from(channels) {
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
