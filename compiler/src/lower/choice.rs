//! `test ? a : b`, as a blend where both arms are harmless and cheap, and else under branches.

use nestwise_ir::{Access, BinaryOp, Expr, ExprKind, MathFunction, Storage, Type};

use super::Lowering;
use super::lanes::Active;
use crate::lir::{Instr, Op, Reg, Shape};

/// In simple operations: what repays a test of whether any lane needs it, and what a division or a call is worth.
pub const WORTH_SKIPPING: usize = 12;
const SLOW_OPERATION: usize = 8;

impl Lowering<'_> {
    pub(super) fn choose(&mut self, test: &Expr, arms: [&Expr; 2], is_seldom: bool, active: &Active) -> Reg {
        // Macros such as `MIN` repeat in their arms what they compare.
        let known = self.compared.len();
        if let ExprKind::Compare(_, a, b) = &test.kind
            && !self.plan.keeps_calls
        {
            for operand in [&**a, &**b] {
                let value = self.expr(operand, active);
                self.compared.push((operand.clone(), value));
            }
        }
        let truth = self.truth(test, active);
        let result = match self.b.as_constant(truth) {
            Some(constant) => self.expr(arms[usize::from(constant == 0)], active),
            None if is_seldom
                && self.is_harmless(arms[0], active, false)
                && (active.lanes.is_none() || !self.b.is_scalar(truth)) =>
            {
                self.choose_seldom(truth, arms, active)
            }
            None => {
                let opposite = self.opposite(truth);
                let (then, otherwise) =
                    (self.arm(arms[0], truth, active), self.arm(arms[1], opposite, active));
                self.b.select(truth, then, otherwise)
            }
        };
        self.compared.truncate(known);
        result
    }

    /// If the test of a choice around it has computed it.
    pub(super) fn compared_value(&self, expr: &Expr) -> Option<Reg> {
        self.compared.iter().rfind(|(known, _)| known == expr).map(|(_, value)| *value)
    }

    /// Its value, wherever the truth value holds.
    fn arm(&mut self, arm: &Expr, truth: Reg, active: &Active) -> Reg {
        let is_vector = !self.b.is_scalar(truth);
        if !is_vector || self.effort(arm) < WORTH_SKIPPING {
            if self.is_harmless(arm, active, false) {
                let speculating = self.speculating(active, truth);
                return self.expr(arm, &speculating);
            }
            let masked = is_vector.then(|| self.narrowed(active, truth));
            if let Some(masked) = masked.filter(|_| self.is_harmless(arm, active, true)) {
                return self.expr(arm, &masked);
            }
        }
        let ty = arm.ty.promoted();
        let zero = self.zero(active.lanes.map_or(Shape::Scalar(ty), |lanes| Shape::Vector(ty, lanes.count)));
        let result = self.b.variable(zero);
        self.where_true(truth, active, |this, active| {
            let value = this.expr(arm, active);
            let [value, _] = this.b.alike([value, result]);
            this.b.assign(result, value);
        });
        self.b.snapshot(result)
    }

    /// Branches around the first arm, which only reads what has been loaded. The second is what was tested.
    fn choose_seldom(&mut self, truth: Reg, [rare, usual]: [&Expr; 2], active: &Active) -> Reg {
        let usual = self.expr(usual, active);
        let context = self.speculating(active, truth);
        let (result, used) = (self.b.variable(usual), context.used.unwrap_or(truth));
        let cond = if self.b.is_scalar(used) {
            used
        } else {
            self.b.pure(Shape::Scalar(Type::I32), Op::MaskBits(used))
        };
        self.b.open_aside();
        let value = self.expr(rare, &context);
        let value = self.b.select(truth, value, usual);
        self.b.assign(result, value);
        let then = self.b.close();
        self.b.emit(Instr::If { cond, then, otherwise: Vec::new() });
        self.b.snapshot(result)
    }

    /// Whether evaluating it needlessly cannot fault or set `errno`, if need be `under_mask` of no lanes.
    pub(super) fn is_harmless(&self, expr: &Expr, active: &Active, under_mask: bool) -> bool {
        let direct = |access: &Access| !access.subscripts.iter().any(|index| index.is_indirect());
        let has_rows =
            |access: &Access| matches!(self.plan.nest.arrays[access.array].storage, Storage::Rows(_));
        let is_itself_harmless = match &expr.kind {
            _ if self.compared_value(expr).is_some() => return true,
            ExprKind::Load(access) if self.is_in_register(access) => true,
            ExprKind::Load(access) => {
                let masked = under_mask && active.moves(access) && direct(access) && !has_rows(access);
                masked || (self.b.has_loaded(access, active.mask) && direct(access))
            }
            ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, _, divisor) => {
                expr.ty.is_float() || matches!(divisor.kind, ExprKind::Constant(bits) if bits as i64 > 0)
            }
            ExprKind::Call(..) => false,
            _ => true,
        };
        is_itself_harmless
            && expr.operands().iter().all(|operand| self.is_harmless(operand, active, under_mask))
    }

    /// The floating-point work that is left to do for it, in simple operations.
    pub(super) fn effort(&self, expr: &Expr) -> usize {
        let own = match &expr.kind {
            _ if self.compared_value(expr).is_some() => return 0,
            _ if !expr.ty.is_float() => 0,
            ExprKind::Binary(BinaryOp::Div, ..) | ExprKind::Call(MathFunction::Sqrt, ..) => SLOW_OPERATION,
            ExprKind::Select(test, then, otherwise) => {
                let is_new = |arm: &&Expr| !test.operands().contains(arm);
                let arms = [&**then, &**otherwise].into_iter().filter(is_new);
                return 2 + self.effort(test) + arms.map(|arm| self.effort(arm)).sum::<usize>();
            }
            ExprKind::Binary(..) | ExprKind::Unary(..) | ExprKind::Convert(_) | ExprKind::Call(..) => 1,
            _ => 0,
        };
        own + expr.operands().iter().map(|operand| self.effort(operand)).sum::<usize>()
    }
}
