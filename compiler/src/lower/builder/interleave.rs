//! Lanes that are a few elements apart, as in complex numbers, pixels and small structs: whole vectors of
//! memory, and shuffles.
//!
//! A load reads the gaps between its lanes, but nothing before the first or after the last. A store never
//! writes a gap: it goes lane by lane, unless other stores fill all gaps before anything looks.

use std::ops::Range;

use nestwise_ir::{Access, Type};

use super::Builder;
use super::memory::are_apart;
use crate::lir::{Address, Instr, Op, Reg, Shape};

/// Where the lanes lie.
#[derive(Clone, Copy, PartialEq)]
pub struct Interleaved {
    element: Type,
    /// Of the first lane.
    address: Address,
    /// In elements.
    stride: i64,
    lanes: i64,
}

/// A store that is made lane by lane so far, and may still be put off.
pub struct Phase {
    pub target: Access,
    place: Interleaved,
    value: Reg,
    instrs: Range<usize>,
}

/// A whole vector that was loaded for some of its elements.
pub struct Piece {
    op: Op,
    value: Reg,
    /// How many stores came before it.
    earlier_stores: usize,
}

impl Interleaved {
    /// `None` if a vector would hold fewer than two lanes, which then do as well one by one.
    pub fn new(element: Type, address: Address, step_bytes: i64, lanes: u32) -> Option<Interleaved> {
        let (bytes, lanes) = (i64::from(element.bytes()), i64::from(lanes));
        let stride = step_bytes / bytes;
        let is_near = address.offset.unsigned_abs() < 1 << 30;
        (step_bytes % bytes == 0 && (1..=lanes / 2).contains(&stride.saturating_abs()) && is_near)
            .then_some(Interleaved { element, address, stride, lanes })
    }

    /// The address so many elements after the first lane.
    fn at(self, position: i64) -> Address {
        let offset = self.address.offset + position as i32 * self.element.bytes() as i32;
        Address { offset, ..self.address }
    }

    /// Of the lane that is lowest in memory.
    fn lowest(self) -> i64 {
        (self.stride * (self.lanes - 1)).min(0)
    }

    fn load(self, position: i64) -> Op {
        Op::Load { element: self.element, address: self.at(position), mask: None }
    }

    /// How many elements after this one's lanes the other's are.
    fn distance_to(self, other: Interleaved) -> Option<i64> {
        let bytes = i64::from(other.address.offset) - i64::from(self.address.offset);
        let distance = bytes / i64::from(self.element.bytes());
        (distance.abs() < self.lanes && other == Interleaved { address: self.at(distance), ..self })
            .then_some(distance)
    }
}

impl Builder {
    pub fn load_interleaved(&mut self, element: &Access, place: Interleaved) -> Reg {
        let shape = Shape::Vector(place.element.promoted(), place.lanes as u32);
        self.load_once(element, shape, place.load(0), place.stride, &[], |this, scope| {
            let (apart, lanes) = (place.stride.abs(), place.lanes);
            let last = place.lowest() + apart * (lanes - 1);
            let mut sources = Vec::new();
            for piece in 0..apart {
                // Any of these starts covers the lanes that are this piece's to hold.
                let first = place.lowest() + apart * (piece * lanes / apart);
                let end = place.lowest() + apart * ((piece + 1) * lanes / apart - 1);
                let (start, value) = this.piece(scope, element, place, first..end + 1, last);
                sources.push((value, start, first..=end));
            }
            let source = |lane: i64| {
                let position = lane * place.stride;
                let (value, start, _) = sources.iter().find(|source| source.2.contains(&position))?;
                Some((*value, (position - start) as u8))
            };
            this.shuffled(scope, shape, &(0..lanes).filter_map(source).collect::<Vec<_>>())
        })
    }

    /// A vector that holds the `wanted` positions, and its start. A new one does not reach past `last`.
    fn piece(
        &mut self,
        scope: usize,
        element: &Access,
        place: Interleaved,
        wanted: Range<i64>,
        last: i64,
    ) -> (i64, Reg) {
        let shape = Shape::Vector(place.element.promoted(), place.lanes as u32);
        let straight = &self.scopes[scope].straight;
        let known = (wanted.end - place.lanes..=wanted.start).find_map(|start| {
            let serves = |piece: &&Piece| {
                (&piece.op, self.shape(piece.value)) == (&place.load(start), shape)
                    && straight.stores[piece.earlier_stores..]
                        .iter()
                        .all(|(stored, _)| are_apart(stored, element))
            };
            Some((start, straight.pieces.iter().find(serves)?.value))
        });
        known.unwrap_or_else(|| {
            let start = wanted.start.min(last + 1 - place.lanes);
            let value = self.define(scope, shape, place.load(start));
            if scope == self.innermost() {
                let straight = &mut self.scopes[scope].straight;
                straight.pieces.push(Piece {
                    op: place.load(start),
                    value,
                    earlier_stores: straight.stores.len(),
                });
            }
            (start, value)
        })
    }

    pub fn store_interleaved(&mut self, target: &Access, place: Interleaved, value: Reg) {
        let (value, scope) = (self.snapshot(value), self.innermost());
        self.withdraw(|phase| (&phase.target, phase.place) == (target, place));
        self.forget(target);
        self.forward(target, place.element, place.address, place.stride, value);
        let start = self.scopes[scope].instrs.len();
        for lane in 0..place.lanes {
            let value = self.here(Shape::Scalar(self.element(value)), Op::Lane(value, lane as u32));
            let address = place.at(lane * place.stride);
            self.emit(Instr::Store { element: place.element, address, value, mask: None });
        }
        let scope = &mut self.scopes[scope];
        let phases = &mut scope.straight.phases;
        phases.push(Phase { target: target.clone(), place, value, instrs: start..scope.instrs.len() });
        let apart = place.stride.abs();
        let is_stored =
            |distance: i64| phases.iter().any(|phase| place.distance_to(phase.place) == Some(distance));
        if let Some(first) = (1 - apart..=0).find(|&first| (first..first + apart).all(is_stored)) {
            self.merge(place, first..first + apart);
        }
    }

    /// Replaces the stores at these distances, which leave no gap, by whole vectors.
    fn merge(&mut self, place: Interleaved, distances: Range<i64>) {
        let distance =
            |phase: &Phase| place.distance_to(phase.place).filter(|found| distances.contains(found));
        let mut phases = self.withdraw(|phase| distance(phase).is_some());
        phases.sort_by_key(distance);
        let (apart, scope, shape) = (place.stride.abs(), self.innermost(), self.shape(phases[0].value));
        // The elements reach memory only now.
        let now = self.scopes[scope].instrs.len();
        self.scopes[scope].straight.stores.extend(phases.iter().map(|phase| (phase.target.clone(), now)));
        let source = |position: i64| {
            let lane = if place.stride > 0 { position / apart } else { place.lanes - 1 - position / apart };
            (phases[(position % apart) as usize].value, lane as u8)
        };
        for start in (0..apart).map(|piece| piece * place.lanes) {
            let value =
                self.shuffled(scope, shape, &(start..start + place.lanes).map(source).collect::<Vec<_>>());
            let address = place.at(place.lowest() + distances.start + start);
            self.emit(Instr::Store { element: place.element, address, value, mask: None });
        }
    }

    /// Takes stores back out of the code.
    fn withdraw(&mut self, which: impl Fn(&Phase) -> bool) -> Vec<Phase> {
        let innermost = self.innermost();
        let scope = &mut self.scopes[innermost];
        let phases: Vec<Phase> = scope.straight.phases.extract_if(.., |phase| which(phase)).collect();
        phases.iter().for_each(|phase| scope.instrs[phase.instrs.clone()].fill(None));
        phases
    }

    /// The vector with the given lane of the given register in each lane.
    fn shuffled(&mut self, scope: usize, shape: Shape, sources: &[(Reg, u8)]) -> Reg {
        let mut placed = sources.to_vec();
        loop {
            let first = placed[0].0;
            let second = placed.iter().map(|source| source.0).find(|&reg| reg != first).unwrap_or(first);
            let index =
                |&(reg, lane): &(Reg, u8)| if reg == first { lane } else { lane + placed.len() as u8 };
            let value =
                self.define(scope, shape, Op::Shuffle(first, second, placed.iter().map(index).collect()));
            for (lane, source) in
                (0..).zip(&mut placed).filter(|(_, source)| [first, second].contains(&source.0))
            {
                *source = (value, lane);
            }
            if placed.iter().all(|source| source.0 == value) {
                return value;
            }
        }
    }
}
