//! Keeps lanes and operands whose results are not used from raising floating-point exceptions.
//!
//! Arithmetic on a quiet NaN raises nothing and gives a quiet NaN, so one blend silences a whole chain of
//! operations. Comparisons and conversions to integers do object to NaNs, and get zeros instead.

use nestwise_ir::Expr;

use super::Lowering;
use super::lanes::Active;
use crate::lir::Reg;

impl Lowering<'_> {
    /// Does arithmetic with a NaN among the operands wherever the result is not used.
    pub(super) fn silently<const N: usize>(
        &mut self,
        mut operands: [Reg; N],
        active: &Active,
        compute: impl FnOnce(&mut Self, [Reg; N]) -> Reg,
    ) -> Reg {
        let Some(used) = self.uncertain_use(&operands, active) else { return compute(self, operands) };
        if !operands.iter().any(|&operand| self.silenced.contains(&(operand, used))) {
            // A vector that changes seldom is blended seldom.
            let cost = |at: &usize| {
                let operand = operands[*at];
                (self.b.is_scalar(operand), self.b.is_variable(operand), self.b.scope_of(operand))
            };
            let at = (0..N).min_by_key(cost).unwrap_or(0);
            operands[at] = self.or_else(used, operands[at], f64::NAN);
        }
        let result = compute(self, operands);
        self.silenced.insert((result, used));
        result
    }

    /// The operands, with zeros wherever the result is not used.
    pub(super) fn ordinary<const N: usize>(&mut self, operands: [Reg; N], active: &Active) -> [Reg; N] {
        let Some(used) = self.uncertain_use(&operands, active) else { return operands };
        operands.map(|operand| {
            if self.b.is_scalar(operand) && !active.is_speculative {
                operand
            } else {
                self.or_else(used, operand, 0.0)
            }
        })
    }

    /// Where the result of an operation on these floats is used, unless that is wherever it is computed.
    fn uncertain_use(&self, operands: &[Reg], active: &Active) -> Option<Reg> {
        let is_uniform = operands.iter().all(|&operand| self.b.is_scalar(operand));
        active
            .used
            .filter(|_| self.b.element(operands[0]).is_float() && (active.is_speculative || !is_uniform))
    }

    pub(super) fn or_else(&mut self, used: Reg, value: Reg, filler: f64) -> Reg {
        let filler = self.expr(&Expr::float(self.b.element(value), filler), &Active::SCALAR);
        self.b.select(used, value, filler)
    }
}
