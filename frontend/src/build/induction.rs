//! Variables that move in step with a loop: counters, bumped pointers, and buffers that take turns.

use std::collections::BTreeMap;

use nestwise_ir::{Affine, Cond, Param};

use super::context::cond_any;
use super::poly::{Poly, affine_varies};
use super::value::{Base, Index, Pointer, Table, Value};
use super::{Builder, Language, Modelled, Variable};

#[derive(Clone)]
pub enum Motion {
    /// An integer: the start, plus a step in each iteration.
    Linear { start: Index, step: Poly, ty: nestwise_ir::Type },
    /// An integer that alternates between two values.
    Toggle { even: Poly, odd: Poly, ty: nestwise_ir::Type },
    /// A pointer that moves by so many elements of this size in each iteration.
    Bump { start: Pointer, count: Poly, size: Poly },
    /// A pointer that goes round these buffers, starting at one of them.
    Rotate { buffers: Vec<Param>, start: usize },
}

pub type Motions = BTreeMap<Variable, Motion>;

impl Motion {
    /// Whether it moves by the same step in each iteration.
    pub fn is_steady(&self) -> bool {
        matches!(self, Motion::Linear { .. } | Motion::Bump { .. })
    }

    /// A steady motion, starting so many iterations later.
    pub fn after(&self, iterations: &Poly) -> Motion {
        let mut later = self.clone();
        match &mut later {
            Motion::Linear { start, step, .. } => {
                start.poly = start.poly.clone() + step.clone() * iterations.clone()
            }
            Motion::Bump { start, count, size } => {
                *start = start.clone().advanced(count.clone() * iterations.clone(), size.clone())
            }
            Motion::Toggle { .. } | Motion::Rotate { .. } => {}
        }
        later
    }
}

impl<L: Language> Builder<L> {
    /// `trial` has each value before and after one iteration.
    pub fn motion(
        &mut self,
        variable: Variable,
        start: &Value,
        starts: &BTreeMap<Variable, Value>,
        trial: &BTreeMap<Variable, (Value, Value)>,
        element_size: impl FnOnce(&mut Self) -> Modelled<Poly>,
    ) -> Modelled<Option<Motion>> {
        let fixed =
            |step: &Poly, needs: &[Cond]| !step.varies() && !needs.iter().any(|n| cond_any(n, affine_varies));
        Ok(match (start, trial.get(&variable)) {
            (Value::Number(start), Some((Value::Number(before), Value::Number(after)))) => {
                let ty = start.expr.ty;
                let (Some(start), Some(before), Some(after)) = (&start.index, &before.index, &after.index)
                else {
                    return Ok(None);
                };
                let mut step = after.poly.clone() - before.poly.clone();
                if !fixed(&step, &after.needs) {
                    return Ok(None);
                }
                if let Some(constant) = step.as_constant().filter(|_| !after.exact) {
                    let spare = 64 - 8 * ty.bytes();
                    step = i128::from((constant as i64) << spare >> spare).into();
                }
                self.assume_all(&[&start.needs[..], &after.needs].concat())?;
                let start =
                    Index { poly: start.poly.clone(), exact: start.exact && after.exact, needs: Vec::new() };
                Some(Motion::Linear { start, step, ty })
            }
            (Value::Pointer(start), Some((Value::Pointer(before), Value::Pointer(after))))
                if before.base == after.base =>
            {
                let step = after.offset() - before.offset();
                if !fixed(&step, &after.needs[before.needs.len().min(after.needs.len())..]) {
                    return Ok(self.rotation(variable, starts, trial));
                }
                self.assume_all(&after.needs)?;
                let size = element_size(self)?;
                let (count, size) =
                    step.divide_exactly(&size).map_or((step, 1.into()), |count| (count, size));
                Some(Motion::Bump { start: Pointer { needs: Vec::new(), ..start.clone() }, count, size })
            }
            (Value::Pointer(_), Some(_)) => self.rotation(variable, starts, trial),
            _ => None,
        })
    }

    fn rotation(
        &mut self,
        variable: Variable,
        starts: &BTreeMap<Variable, Value>,
        trial: &BTreeMap<Variable, (Value, Value)>,
    ) -> Option<Motion> {
        let mut buffers = Vec::new();
        let mut current = variable;
        while buffers.is_empty() || current != variable {
            let Value::Pointer(start) = &starts[&current] else { return None };
            buffers.push(self.address_param(start).filter(|_| buffers.len() < starts.len())?);
            let next = &trial.get(&current)?.1;
            current = *trial.iter().find(|(_, (before, _))| before == next)?.0;
        }
        // Every pointer of the cycle must arrive at the same table.
        let least = (0..buffers.len()).min_by_key(|&at| buffers[at])?;
        buffers.rotate_left(least);
        Some(Motion::Rotate { start: (buffers.len() - least) % buffers.len(), buffers })
    }

    /// The value after so many iterations.
    pub fn moved(&mut self, motion: &Motion, iterations: &Affine, need: &Cond) -> Value {
        let needs: Vec<Cond> = Some(need.clone()).filter(|need| *need != Cond::TRUE).into_iter().collect();
        let (poly, exact, ty) = match motion {
            Motion::Linear { start, step, ty } => {
                (start.poly.clone() + step.clone() * iterations, start.exact, *ty)
            }
            Motion::Toggle { even, odd, ty } => {
                (even.clone() + (odd.clone() - even.clone()) * &iterations.clone().modulo(2), true, *ty)
            }
            Motion::Bump { start, count, size } => {
                return Value::Pointer(Pointer {
                    needs,
                    ..start.clone().advanced(count.clone() * iterations, size.clone())
                });
            }
            Motion::Rotate { buffers, start } => {
                let row = (iterations.clone() + *start as i64).modulo(buffers.len() as i64);
                return Value::Pointer(Pointer {
                    needs,
                    ..Base::Row(Table::Built(buffers.clone()), row).into()
                });
            }
        };
        Value::Number(self.number(self.poly_expr(&poly, ty), Some(Index { poly, exact, needs })))
    }
}
