//! Lanes that are far apart. Each such access, a *column*, first goes lane by lane. When straight code ends,
//! neighbouring columns become one vector for each lane and a transposition: loads at the first of them, and stores
//! at the last.
//!
//! A load reads nothing outside a lane's first and last column, and a store writes only columns.

use std::collections::BTreeMap;
use std::ops::Range;

use nestwise_ir::{Access, Comparison, Type};
use nestwise_transforms::stretches;

use super::Builder;
use super::memory::{FAR_APART, Known, are_apart};
use super::prefetch::spread;
use crate::lir::{Address, Instr, Op, Reg, Shape};

/// Where the lanes lie.
#[derive(Clone, PartialEq)]
pub struct Apart {
    pub element: Type,
    pub lanes: Vec<Address>,
    /// A lane outside it has a spare address, or that of an earlier lane.
    pub mask: Option<Reg>,
}

pub struct Column {
    pub access: Access,
    place: Apart,
    value: Reg,
    instrs: Range<usize>,
}

/// Code that is made out of turn.
struct Insertion<'a> {
    builder: &'a mut Builder,
    instrs: Vec<Instr>,
}

impl Apart {
    fn shape(&self) -> Shape {
        Shape::Vector(self.element.promoted(), self.lanes.len() as u32)
    }

    fn key(&self) -> Op {
        Op::Load { element: self.element, address: self.lanes[0], mask: self.mask }
    }

    /// An idle lane is stored before the lane whose address it has.
    fn in_order_of_stores(&self) -> Vec<(usize, Address)> {
        let lanes = self.lanes.iter().copied().enumerate();
        if self.mask.is_some() { lanes.rev().collect() } else { lanes.collect() }
    }

    /// How many elements after this one's lanes the other's are.
    fn distance_to(&self, other: &Apart) -> Option<i64> {
        let bytes = other.lanes[0].offset.checked_sub(self.lanes[0].offset)?;
        let moved = |lane: &Address| Some(Address { offset: lane.offset.checked_add(bytes)?, ..*lane });
        let each = self.element.bytes() as i32;
        let is_beside = (self.element, self.mask) == (other.element, other.mask)
            && self.lanes.iter().map(moved).eq(other.lanes.iter().copied().map(Some));
        (is_beside && each >= 4 && bytes % each == 0).then_some((bytes / each).into())
    }
}

impl Builder {
    pub fn load_column(&mut self, access: &Access, place: Apart) -> Reg {
        let (shape, element) = (place.shape(), place.element);
        let operands: Vec<Reg> = place.lanes.iter().flat_map(|lane| lane.regs()).collect();
        self.load_once(access, shape, place.key(), FAR_APART, &operands, |this, scope| {
            let load = |&address: &Address| {
                this.define(
                    scope,
                    Shape::Scalar(element.promoted()),
                    Op::Load { element, address, mask: None },
                )
            };
            let scalars = place.lanes.iter().map(load).collect();
            let at = this.scopes[scope].instrs.len();
            let value = this.define(scope, shape, Op::FromLanes(scalars));
            if scope == this.innermost() {
                let column = Column { access: access.clone(), place, value, instrs: at..at + 1 };
                this.scopes[scope].straight.loaded_columns.push(column);
            }
            value
        })
    }

    pub fn store_column(&mut self, target: &Access, place: Apart, value: Reg) {
        let (value, innermost) = (self.snapshot(value), self.innermost());
        let vector = self.broadcast(value, place.lanes.len() as u32);
        let scope = &mut self.scopes[innermost];
        let is_overwritten = |column: &mut Column| (&column.access, &column.place) == (target, &place);
        for overwritten in scope.straight.stored_columns.extract_if(.., is_overwritten) {
            scope.instrs[overwritten.instrs].fill(None);
        }
        self.forget(target);
        if place.element.bytes() >= 4 {
            let known = Known { element: target.clone(), op: place.key(), stride: FAR_APART, value: vector };
            self.scopes[innermost].loads.push(known);
        }
        let start = self.scopes[innermost].instrs.len();
        for (lane, address) in place.in_order_of_stores() {
            let value = match self.shape(value) {
                Shape::Vector(ty, _) => self.here(Shape::Scalar(ty), Op::Lane(value, lane as u32)),
                _ => value,
            };
            self.emit(Instr::Store { element: place.element, address, value, mask: None });
        }
        let scope = &mut self.scopes[innermost];
        let column =
            Column { access: target.clone(), place, value: vector, instrs: start..scope.instrs.len() };
        scope.straight.stored_columns.push(column);
    }

    /// Forgets what is known only within the scope's straight code, joins its columns and places its prefetches.
    pub(super) fn end_straight(&mut self, scope: usize) {
        let straight = std::mem::take(&mut self.scopes[scope].straight);
        // By the instruction that they go before.
        let mut insertions: BTreeMap<usize, Vec<Instr>> = BTreeMap::new();
        for stretch in self.neighbours(&straight.loaded_columns, false) {
            let first = stretch.iter().map(|(_, column)| column.instrs.start).min().unwrap_or(0);
            let is_stored_between = |(_, column): &(i64, &Column)| {
                let mut between =
                    straight.stores.iter().filter(|(_, at)| (first + 1..=column.instrs.start).contains(at));
                between.any(|(target, _)| !are_apart(target, &column.access))
            };
            if !stretch.iter().any(is_stored_between) {
                insertions.insert(first, Insertion::new(self).loads(&stretch));
                self.remove(scope, &stretch);
            }
        }
        for stretch in self.neighbours(&straight.stored_columns, true) {
            let last = stretch.iter().map(|(_, column)| column.instrs.start).max().unwrap_or(0);
            insertions.insert(last, Insertion::new(self).stores(&stretch));
            self.remove(scope, &stretch);
        }
        for (at, prefetch) in spread(straight.prefetches, self.scopes[scope].instrs.len()) {
            insertions.entry(at).or_default().push(prefetch);
        }
        for (at, instrs) in insertions.into_iter().rev() {
            self.scopes[scope].instrs.splice(at..at, instrs.into_iter().map(Some));
        }
    }

    fn remove(&mut self, scope: usize, stretch: &[(i64, &Column)]) {
        stretch.iter().for_each(|(_, column)| self.scopes[scope].instrs[column.instrs.clone()].fill(None));
    }

    /// The stretches that are worth a transposition, with each column's place in its stretch.
    fn neighbours<'c>(&self, columns: &'c [Column], is_store: bool) -> Vec<Vec<(i64, &'c Column)>> {
        let mut records: Vec<Vec<(i64, &Column)>> = Vec::new();
        for column in columns {
            let within = |record: &Vec<(i64, &Column)>| {
                let position = record[0].1.place.distance_to(&column.place)?;
                record.iter().all(|known| known.0 != position).then_some(position)
            };
            match records.iter_mut().find_map(|record| Some((within(record)?, record))) {
                Some((position, record)) => record.push((position, column)),
                None => records.push(vec![(0, column)]),
            }
        }
        let mut found = Vec::new();
        for mut record in records {
            record.sort_by_key(|column| column.0);
            let positions: Vec<i64> = record.iter().map(|column| column.0).collect();
            for stretch in stretches(&positions, record[0].1.place.lanes.len() as i64, is_store, self.unit) {
                let start = positions[stretch.start];
                found.push(
                    record[stretch].iter().map(|&(position, column)| (position - start, column)).collect(),
                );
            }
        }
        found
    }
}

impl Insertion<'_> {
    fn new(builder: &mut Builder) -> Insertion<'_> {
        Insertion { builder, instrs: Vec::new() }
    }

    fn define(&mut self, shape: Shape, op: Op) -> Reg {
        let reg = self.builder.function.regs.push(shape);
        self.instrs.push(Instr::Set(reg, op));
        reg
    }

    fn loads(mut self, stretch: &[(i64, &Column)]) -> Vec<Instr> {
        let (place, mask) = (&stretch[0].1.place, self.mask(stretch));
        let load = |&address: &Address| {
            Some(self.define(place.shape(), Op::Load { element: place.element, address, mask }))
        };
        let rows = place.lanes.iter().map(load).collect();
        let columns = self.transposed(rows, place.shape(), (0..place.lanes.len().ilog2()).rev());
        for (position, column) in stretch {
            self.instrs
                .extend(columns[*position as usize].map(|reg| Instr::Set(column.value, Op::Copy(reg))));
        }
        self.instrs
    }

    fn stores(mut self, stretch: &[(i64, &Column)]) -> Vec<Instr> {
        let (place, mask) = (&stretch[0].1.place, self.mask(stretch));
        let columns = (0..place.lanes.len()).map(|at| Some(stretch.get(at)?.1.value)).collect();
        let rows = self.transposed(columns, place.shape(), 0..place.lanes.len().ilog2());
        for (lane, address) in place.in_order_of_stores() {
            self.instrs.extend(rows[lane].map(|value| Instr::Store {
                element: place.element,
                address,
                value,
                mask,
            }));
        }
        self.instrs
    }

    /// Of a stretch that is shorter than a vector.
    fn mask(&mut self, stretch: &[(i64, &Column)]) -> Option<Reg> {
        let (last, column) = stretch[stretch.len() - 1];
        let lanes = column.place.lanes.len() as u32;
        (last + 1 < lanes.into()).then(|| {
            let (positions, last) = (Shape::Vector(Type::I32, lanes), Op::Constant(last as u64));
            let last = self.define(Shape::Scalar(Type::I32), last);
            let (each, last) =
                (self.define(positions, Op::Iota), self.define(positions, Op::Broadcast(last)));
            self.define(Shape::Mask(lanes), Op::Compare(Comparison::Le, each, last))
        })
    }

    /// Each round swaps one bit of a vector's number with that of a lane's. Any order will do, but where few columns
    /// are wanted or given, the low bits nearest to them leave most shuffles unused.
    fn transposed(
        &mut self,
        mut vectors: Vec<Option<Reg>>,
        shape: Shape,
        bits: impl Iterator<Item = u32>,
    ) -> Vec<Option<Reg>> {
        let lanes = vectors.len();
        for bit in bits.map(|bit| 1 << bit) {
            for low in (0..lanes).filter(|at| at & bit == 0) {
                let (Some(a), b) = (vectors[low], vectors[low | bit]) else { continue };
                let mut pick = |side: usize| {
                    let source = |lane: usize| (lane & !bit | side) + if lane & bit == 0 { 0 } else { lanes };
                    let picks = (0..lanes).map(|lane| source(lane) as u8).collect();
                    Some(self.define(shape, Op::Shuffle(a, b.unwrap_or(a), picks)))
                };
                (vectors[low], vectors[low | bit]) = (b.map_or(Some(a), |_| pick(0)), pick(bit));
            }
        }
        vectors
    }
}
