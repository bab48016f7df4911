//! Loops over 8-bit or 16-bit integers, computed in 16 bits. Lowering runs the steps, and the cost model counts them.
//!
//! A vector of memory is taken as it lies, so each 32-bit lane holds two or four iterations. Bytes are parted into
//! the even and the odd ones, and all else is done on *halves* of lanes. A half has the low 16 bits of C's value,
//! which is all that sums, products and stores need. Where more matters, the value's range must show that it fits.

mod values;

use std::collections::{BTreeMap, BTreeSet};

use nestwise_ir::{Access, Affine, Array, BinaryOp, Cond, Expr, ExprKind, Statement, Type, UnaryOp};
use serde::{Deserialize, Serialize};

use self::values::Value;
use super::{Home, Item, Plan};
use crate::reductions::reduction;
use crate::roles::{bytes_apart, moves};
use crate::symbols::level;

/// A sum of 64 bits is gathered in 32, which must hold at least so many terms.
const LEAST_TERMS: i64 = 1 << 12;

/// An operation on the parts of 32-bit lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PackedOp {
    Add,
    Sub,
    Mul,
    /// The upper 16 bits of an unsigned product.
    MulHigh,
    Min {
        is_signed: bool,
    },
    Max {
        is_signed: bool,
    },
    /// Of the first operand, by less than 16.
    Shr {
        is_signed: bool,
        count: u8,
    },
    /// Each lane gets the sum of the two products of its signed halves.
    SumOfProducts,
    /// Each even lane gets the sum of the distances between eight pairs of unsigned bytes, and each odd one 0.
    SumOfDistances,
}

/// Operands are the indices of earlier steps.
#[derive(Clone, Debug)]
pub enum NarrowStep {
    Load(Access),
    /// The same in all iterations.
    Uniform(Expr),
    Packed(PackedOp, usize, usize),
    Logic(BinaryOp, usize, usize),
    Store(Access, usize),
    AddProducts(Access, usize, usize),
    AddDistances(Access, [Access; 2]),
}

#[derive(Clone, Debug, Default)]
pub struct NarrowLoop {
    /// Of every element that the loop goes along.
    pub element_bytes: u32,
    pub steps: Vec<NarrowStep>,
    /// What must hold of the parameters.
    pub assumes: Vec<Affine>,
    /// After so many iterations a sum has to leave its 32 bits.
    pub most_iterations: Option<i64>,
    /// An iteration that runs again changes nothing.
    pub may_repeat: bool,
}

struct Translation<'a> {
    plan: &'a Plan,
    depth: usize,
    /// Parameters of a wide type are taken to be weights or thresholds of bytes.
    assumes_small: bool,
    result: NarrowLoop,
    temporaries: BTreeMap<Array, Value>,
    /// What every iteration has read by now. Nothing else may be read under a condition.
    surely_read: BTreeSet<Access>,
    is_conditional: bool,
}

impl NarrowStep {
    /// The element that it adds to.
    pub fn sum(&self) -> Option<&Access> {
        match self {
            NarrowStep::AddProducts(target, ..) | NarrowStep::AddDistances(target, _) => Some(target),
            _ => None,
        }
    }
}

impl NarrowLoop {
    /// `items` are the body of the vector loop at `depth`. The caller sees to their constraints.
    pub fn of(plan: &Plan, items: &[Item], depth: usize, is_jammed: bool) -> Option<NarrowLoop> {
        let translate = |assumes_small| {
            let (result, temporaries, surely_read) = Default::default();
            let mut translation = Translation {
                plan,
                depth,
                assumes_small,
                result,
                temporaries,
                surely_read,
                is_conditional: false,
            };
            items.iter().try_for_each(|item| translation.item(item))?;
            Some(translation.result)
        };
        let narrow = translate(false).or_else(|| translate(true))?;
        let statements = || items.iter().flat_map(Item::statements).map(|placed| &placed.statement);
        let mut may_repeat = narrow.steps.iter().all(|step| step.sum().is_none());
        for step in &narrow.steps {
            let NarrowStep::Store(target, _) = step else { continue };
            let may_meet = |other: &Access| {
                other.array == target.array || plan.guard.may_coincide.contains(&(target.array, other.array))
            };
            // The checker has only seen groups that are less wide, so no element may serve two iterations.
            let mut meeting = statements().flat_map(Statement::accesses).filter(|other| may_meet(other));
            (!is_jammed && meeting.all(|other| other.subscripts == target.subscripts)).then_some(())?;
            may_repeat &= !statements().flat_map(Statement::loads).any(may_meet);
        }
        (narrow.element_bytes > 0).then_some(NarrowLoop { may_repeat, ..narrow })
    }
}

impl Translation<'_> {
    fn item(&mut self, item: &Item) -> Option<()> {
        let Item::Statement(placed, combine) = item else { return None };
        if placed.selection > 0 || placed.rest != Cond::TRUE {
            return None;
        }
        let Statement { when, target, value, .. } = &placed.statement;
        self.is_conditional = false;
        let truth = match when {
            Some(when) => Some(self.truth(when)?),
            None => None,
        };
        self.is_conditional = truth.is_some();
        match combine {
            Some(BinaryOp::Add) => self.sum(&placed.statement, truth)?,
            Some(_) => return None,
            None if self.is_temporary(target) => {
                let mut new = self.value(value)?;
                if let Some((truth, &old)) = truth.zip(self.temporaries.get(&target.array)) {
                    new = self.select(truth, new, old);
                }
                self.temporaries.insert(target.array, new);
            }
            None if truth.is_none() => {
                self.goes_along(target)?;
                let value = self.value(value)?;
                self.push(NarrowStep::Store(target.clone(), value.step));
            }
            None => return None,
        }
        Some(())
    }

    fn sum(&mut self, statement: &Statement, truth: Option<Value>) -> Option<()> {
        let (target, running) = (statement.target.clone(), reduction(statement)?.running);
        let ExprKind::Binary(BinaryOp::Add, _, a, b) = &statement.value.kind else { return None };
        let term = [(a, b), (b, a)].into_iter().find(|pair| std::ptr::eq(&**pair.0, running))?.1;
        // Its steps are not used, and so are dropped.
        let range = self.value(term)?.range;
        if term.ty.bytes() == 8 {
            let most = i64::from(i32::MAX) / i64::try_from(range.0.abs().max(range.1.abs()).max(1)).ok()?;
            self.result.most_iterations = Some(self.result.most_iterations.unwrap_or(most).min(most));
            (most >= LEAST_TERMS).then_some(())?;
        }
        let step = match (&widened(term).kind, truth) {
            (_, None) if let Some(bytes) = self.distance_of_bytes(term) => {
                NarrowStep::AddDistances(target, bytes)
            }
            (ExprKind::Binary(BinaryOp::Mul, _, a, b), _) => {
                let (a, b) = (self.value(a)?.signed()?, self.value(b)?.signed()?);
                let a = truth
                    .map_or(a.step, |truth| self.push(NarrowStep::Packed(PackedOp::Mul, a.step, truth.step)));
                NarrowStep::AddProducts(target, a, b.step)
            }
            _ => {
                let (term, factor) = (self.value(term)?.signed()?, truth.unwrap_or_else(|| self.constant(1)));
                NarrowStep::AddProducts(target, term.step, factor.step)
            }
        };
        self.push(step);
        Some(())
    }

    /// The `a` and `b` of `abs(a - b)`.
    fn distance_of_bytes(&self, term: &Expr) -> Option<[Access; 2]> {
        let ExprKind::Unary(UnaryOp::Abs, difference) = &widened(term).kind else { return None };
        let ExprKind::Binary(BinaryOp::Sub, _, a, b) = &difference.kind else { return None };
        let [a, b] = [a, b].map(|operand| match &operand.kind {
            ExprKind::Convert(byte) if let (ExprKind::Load(access), Type::U8) = (&byte.kind, byte.ty) => {
                (moves(access, self.depth) && !self.is_temporary(access)).then(|| access.clone())
            }
            _ => None,
        });
        Some([a?, b?])
    }

    fn load(&mut self, expr: &Expr, access: &Access) -> Option<Value> {
        if self.is_temporary(access) {
            return self.temporaries.get(&access.array).copied();
        } else if !self.is_conditional {
            self.surely_read.insert(access.clone());
        }
        let home = self.plan.homes.get(&access.array);
        let step = match home {
            Some(Home::Register { .. }) => NarrowStep::Uniform(expr.clone()),
            _ if !self.surely_read.contains(access) => return None,
            None if !moves(access, self.depth) => NarrowStep::Uniform(expr.clone()),
            _ => self.goes_along(access).map(|()| NarrowStep::Load(access.clone()))?,
        };
        Some(Value::of_type(self.push(step), expr.ty))
    }

    /// Requires consecutive elements of the loop's one size.
    fn goes_along(&mut self, access: &Access) -> Option<()> {
        let bytes = self.plan.nest.arrays[access.array].element.bytes();
        let is_dense = bytes_apart(&self.plan.nest, access, level(self.depth)) == Some(bytes.into());
        let is_alike = [0, bytes].contains(&std::mem::replace(&mut self.result.element_bytes, bytes));
        (bytes < 4 && is_dense && is_alike).then_some(())
    }

    fn is_temporary(&self, access: &Access) -> bool {
        matches!(self.plan.homes.get(&access.array), Some(&Home::Register { depth }) if depth > self.depth)
    }

    fn push(&mut self, step: NarrowStep) -> usize {
        self.result.steps.push(step);
        self.result.steps.len() - 1
    }
}

/// Without the conversions around it that keep its low 32 bits.
fn widened(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Convert(inner) if expr.ty.bytes() >= 4 && inner.ty.bytes() >= 4 => widened(inner),
        _ => expr,
    }
}
