//! Strength reduction of the addresses in innermost loops.
//!
//! An address that is `fixed + counter * stride`, both invariant, gets its fixed part computed before the
//! loop. If x86 can scale by the stride, the counter is its index. Otherwise the addresses with one stride
//! share a running offset, or a running pointer if they differ only by constants. The arithmetic that they
//! no longer read is left for the removal of dead code.

use std::collections::BTreeMap;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use nestwise_ir::{BinaryOp, Type};
use smallvec::SmallVec;

use crate::lir::{Address, Function, Instr, Op, Reg, Shape};
use crate::lir_usage::Usage;

const WORD: Shape = Shape::Scalar(Type::I64);
/// Products of sums multiply out; larger ones are left as they are.
const MOST_TERMS: usize = 16;

pub fn reduce(function: &mut Function) {
    let usage = Usage::of(&function.body);
    let mut reducer = Reducer { regs: &mut function.regs, usage, constants: SecondaryMap::new() };
    reducer.block(&mut function.body);
}

/// A sum of products of registers, each sorted and with a factor that is not 0. All of it wraps.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Polynomial(BTreeMap<SmallVec<[Reg; 2]>, i64>);

struct Reducer<'a> {
    regs: &'a mut PrimaryMap<Reg, Shape>,
    usage: Usage,
    constants: SecondaryMap<Reg, Option<i64>>,
}

struct Parts {
    fixed: Polynomial,
    stride: Polynomial,
    offset: i32,
}

impl Reducer<'_> {
    fn block(&mut self, block: &mut Vec<Instr>) {
        for mut instr in std::mem::take(block) {
            match &mut instr {
                Instr::Set(reg, Op::Constant(bits)) if self.usage.sets[*reg] == 1 => {
                    self.constants[*reg] = Some(*bits as i64);
                }
                Instr::If { then, otherwise, .. } => {
                    [then, otherwise].into_iter().for_each(|arm| self.block(arm))
                }
                Instr::Loop { counter, step: step @ 1.., body, .. } if !Instr::has_loop(body) => {
                    self.inner_loop(*counter, *step, body, block);
                }
                Instr::Loop { body, .. } => self.block(body),
                _ => {}
            }
            block.push(instr);
        }
    }

    fn inner_loop(&mut self, counter: Reg, step: i64, body: &mut Vec<Instr>, before: &mut Vec<Instr>) {
        let set_inside = self.polynomials(body);
        let mut addresses = Vec::new();
        collect_addresses(body, &mut addresses);
        let split = |address: &Address| {
            let mut sum = self.value(address.base, &set_inside)?;
            if let Some((index, scale)) = address.index {
                sum = sum.plus(&self.value(index, &set_inside)?, scale.into());
            }
            sum.split(counter, address.offset)
        };
        let computed = |address: &Address| address.regs().any(|reg| set_inside.contains_key(&reg));
        let addresses: Vec<(Parts, &mut Address)> =
            addresses.into_iter().filter(|at| computed(at)).filter_map(|at| Some((split(at)?, at))).collect();
        let mut only_fixed_part: BTreeMap<Polynomial, Option<Polynomial>> = BTreeMap::new();
        for (Parts { fixed, stride, .. }, _) in &addresses {
            let only = only_fixed_part.entry(stride.clone()).or_insert_with(|| Some(fixed.clone()));
            only.take_if(|only| only != fixed);
        }
        let mut hoister = Hoister { regs: self.regs, before, known: BTreeMap::new() };
        let mut running: BTreeMap<Polynomial, Reg> = BTreeMap::new();
        for (Parts { fixed, stride, offset }, address) in addresses {
            let mut running_from = |start: Polynomial| {
                let first = start.plus(&stride.times(&Polynomial::of(counter)), 1);
                *running.entry(stride.clone()).or_insert_with(|| {
                    let first = hoister.compute(&first);
                    hoister.set(Op::Copy(first))
                })
            };
            let index = match stride.as_constant() {
                Some(0) => None,
                Some(scale @ (1 | 2 | 4 | 8)) => Some((counter, scale as u8)),
                _ if only_fixed_part[&stride].is_some() => {
                    *address = Address { base: running_from(fixed), index: None, offset };
                    continue;
                }
                _ => Some((running_from(Polynomial::default()), 1)),
            };
            *address = Address { base: hoister.compute(&fixed), index, offset };
        }
        for (stride, reg) in running {
            let advance = hoister.compute(&Polynomial::default().plus(&stride, step));
            body.push(Instr::Set(reg, Op::Binary(BinaryOp::Add, reg, advance)));
        }
    }

    /// Each register that `body` sets, with its value in terms of those that it does not, if that is known.
    fn polynomials(&self, body: &[Instr]) -> BTreeMap<Reg, Option<Polynomial>> {
        let mut values = BTreeMap::new();
        Instr::visit_all(body, &mut |instr| values.extend(instr.sets().map(|reg| (reg, None))));
        Instr::visit_all(body, &mut |instr| {
            if let Instr::Set(reg, op) = instr
                && self.usage.sets[*reg] == 1
                && self.regs[*reg] == WORD
            {
                let value = self.polynomial(op, &values).filter(|value| value.0.len() <= MOST_TERMS);
                values.insert(*reg, value);
            }
        });
        values
    }

    fn polynomial(&self, op: &Op, set_inside: &BTreeMap<Reg, Option<Polynomial>>) -> Option<Polynomial> {
        let value = |reg| self.value(reg, set_inside);
        Some(match *op {
            Op::Constant(bits) => Polynomial::constant(bits as i64),
            Op::Copy(a) => value(a)?,
            Op::Binary(BinaryOp::Add, a, b) => value(a)?.plus(&value(b)?, 1),
            Op::Binary(BinaryOp::Sub, a, b) => value(a)?.plus(&value(b)?, -1),
            Op::Binary(BinaryOp::Mul, a, b) => value(a)?.times(&value(b)?),
            Op::Binary(BinaryOp::Shl, a, b) => {
                Polynomial::default().plus(&value(a)?, 1 << (value(b)?.as_constant()? & 63))
            }
            _ => return None,
        })
    }

    fn value(&self, reg: Reg, set_inside: &BTreeMap<Reg, Option<Polynomial>>) -> Option<Polynomial> {
        let invariant =
            || Some(self.constants[reg].map_or_else(|| Polynomial::of(reg), Polynomial::constant));
        set_inside.get(&reg).cloned().unwrap_or_else(invariant)
    }
}

fn collect_addresses<'a>(block: &'a mut [Instr], found: &mut Vec<&'a mut Address>) {
    for instr in block {
        match instr {
            Instr::Set(_, Op::Load { address, .. })
            | Instr::Store { address, .. }
            | Instr::Prefetch(address, _) => found.push(address),
            Instr::If { then, otherwise, .. } => {
                [then, otherwise].into_iter().for_each(|arm| collect_addresses(arm, found))
            }
            _ => {}
        }
    }
}

/// Computes polynomials before a loop, each once.
struct Hoister<'a> {
    regs: &'a mut PrimaryMap<Reg, Shape>,
    before: &'a mut Vec<Instr>,
    known: BTreeMap<Polynomial, Reg>,
}

impl Hoister<'_> {
    fn compute(&mut self, polynomial: &Polynomial) -> Reg {
        if let Some(&reg) = self.known.get(polynomial) {
            return reg;
        }
        let mut terms = Vec::new();
        for (product, &factor) in &polynomial.0 {
            let mut factors = product.to_vec();
            if factor != 1 || product.is_empty() {
                factors.push(self.set(Op::Constant(factor as u64)));
            }
            terms.extend(self.fold(BinaryOp::Mul, factors));
        }
        let sum = self.fold(BinaryOp::Add, terms).unwrap_or_else(|| self.set(Op::Constant(0)));
        self.known.insert(polynomial.clone(), sum);
        sum
    }

    fn fold(&mut self, op: BinaryOp, operands: Vec<Reg>) -> Option<Reg> {
        operands.into_iter().reduce(|a, b| self.set(Op::Binary(op, a, b)))
    }

    fn set(&mut self, op: Op) -> Reg {
        let reg = self.regs.push(WORD);
        self.before.push(Instr::Set(reg, op));
        reg
    }
}

impl Polynomial {
    fn of(reg: Reg) -> Polynomial {
        Polynomial(BTreeMap::from([(SmallVec::from_slice(&[reg]), 1)]))
    }

    fn constant(value: i64) -> Polynomial {
        let mut constant = Polynomial::default();
        constant.add_term(SmallVec::new(), value);
        constant
    }

    fn as_constant(&self) -> Option<i64> {
        self.0.keys().all(|product| product.is_empty()).then(|| self.0.values().sum())
    }

    fn add_term(&mut self, product: SmallVec<[Reg; 2]>, factor: i64) {
        let sum = self.0.remove(&product).unwrap_or(0).wrapping_add(factor);
        self.0.extend((sum != 0).then_some((product, sum)));
    }

    /// `self + other * scale`.
    fn plus(mut self, other: &Polynomial, scale: i64) -> Polynomial {
        other
            .0
            .iter()
            .for_each(|(product, factor)| self.add_term(product.clone(), factor.wrapping_mul(scale)));
        self
    }

    fn times(&self, other: &Polynomial) -> Polynomial {
        let mut result = Polynomial::default();
        for (one, factor) in &self.0 {
            for (another, other_factor) in &other.0 {
                let mut product: SmallVec<[Reg; 2]> = one.iter().chain(another).copied().collect();
                product.sort_unstable();
                result.add_term(product, factor.wrapping_mul(*other_factor));
            }
        }
        result
    }

    /// `None` unless it is linear in the counter.
    fn split(mut self, counter: Reg, offset: i32) -> Option<Parts> {
        let constant = self.0.remove(&SmallVec::new()).unwrap_or(0);
        let offset = i32::try_from(constant).ok()?.checked_add(offset)?;
        let mut parts = Parts { fixed: Polynomial::default(), stride: Polynomial::default(), offset };
        for (mut product, factor) in self.0 {
            let degree = product.len();
            product.retain(|reg| *reg != counter);
            match degree - product.len() {
                0 => parts.fixed.add_term(product, factor),
                1 => parts.stride.add_term(product, factor),
                _ => return None,
            }
        }
        Some(parts)
    }
}
