//! Values. Integers and floats meet only through C's own conversions, or a guarded cast.

use super::{Generator, Scalar};
use crate::program::Expr;

const EXACT: [&str; 4] = ["($0 + $1)", "($0 * $1)", "($0 * $1)", "($0 - $1)"];
const EITHER: [&str; 6] =
    ["(-($0))", "MIN($0, $1)", "MAX($0, $1)", "($0 <= $1 ? $0 : $1)", "($0 / 3)", "($0 * 2 + $1)"];
const FLOAT: [&str; 25] = [
    "($0 > $1 ? $0 / (fabs($1) + 1) / (fabs($0) + 2) : $1)",
    "MIN(sqrt(fabs($0)), MAX($0 * 3, $1 / 5))",
    "($0 < 0 || ($1 > 0.5 && $0 != 1) ? $1 : -1)",
    "($0 / (fabs($1) + 1))",
    "($0 / $1)",
    "fabs($0)",
    "fabsf($0)",
    "sqrt(fabs($0))",
    "sqrtf($0)",
    "floor($0 * 4)",
    "ceilf($0 * 4)",
    "trunc($0 * 4)",
    "round($0 * 4)",
    "fmin($0, 0.5)",
    "fmaxf($0, -0.25f)",
    // The reference has no built-ins by default, and so would not put the constant last as compilers do.
    "__builtin_fmax(0.0, $0)",
    "fma($0, $1, 0.25)",
    // gcc holds that `sin` never sets `errno`, so whether an infinity does is up to its optimizer.
    "sin(tanh($0))",
    "tanhf($0)",
    "log($0)",
    "pow(fabs($0), 0.75)",
    "square($0)",
    "larger($0, $1)",
    "replaceable($0)",
    "(float)$0",
];
const INTEGER: [&str; 25] = [
    "($0 / 7)",
    "((unsigned)$0 % 1000)",
    "(((unsigned char)$0 + 2 * (unsigned char)$1) / 3)",
    "($0 & $1)",
    "($0 | $1)",
    "($0 ^ $1)",
    "(~$0)",
    "(!$0)",
    "($0 >> 3)",
    "($0 >> ($1 & 7))",
    "((unsigned)$0 << ($1 & 15))",
    "($0 % 5)",
    "($0 / 4)",
    "($0 % 8)",
    "($0 / (($1 & 7) + 1))",
    "($1 > 0 ? $0 / $1 : 7)",
    "abs((short)$0)",
    "(unsigned char)$0",
    "(signed char)$0",
    "(unsigned short)$0",
    "(unsigned)$0",
    "(long)$0",
    "(_Bool)$0",
    "clamp($0, -5, 90)",
    "mix($0, $1)",
];

impl Generator {
    pub(super) fn value(&mut self, is_float: bool) -> Expr {
        let depth = if self.style.licensed { 1 } else { self.pick(&[0, 1, 1, 1, 2, 2, 3]) };
        self.expression(is_float, depth)
    }

    pub(super) fn data_condition(&mut self) -> Expr {
        let is_float = self.element().is_float();
        let comparison = self.pick(&["<", ">", "<", ">", "<=", ">=", "==", "!="]);
        let test =
            Expr::new(false, format!("($0 {comparison} $1)"), [self.leaf(is_float), self.leaf(is_float)]);
        match self.below(10) {
            0 => Expr::new(false, self.pick(&["($0 && $1)", "($0 || $1)"]), [test, self.data_condition()]),
            1 => Expr::new(false, format!("({} && $0)", self.affine_condition()), [test]),
            2 => Expr::new(false, "(!$0)", [test]),
            _ => test,
        }
    }

    fn expression(&mut self, is_float: bool, depth: usize) -> Expr {
        if depth == 0 {
            return self.leaf(is_float);
        }
        let form = if !self.style.licensed && self.chance(2.0 * self.style.oddity) {
            self.below(10)
        } else {
            usize::MAX
        };
        let text = match (form, is_float) {
            (0 | 1, _) => self.pick(&EITHER).into(),
            (2..=5, true) => match self.pick(&FLOAT) {
                call if self.style.orders_errors
                    && ["sqrtf", "log", "pow"].iter().any(|name| call.starts_with(name)) =>
                {
                    "fabs($0)".into()
                }
                text => text.into(),
            },
            (2..=5, false) => self.pick(&INTEGER).into(),
            (6, _) => format!("({} ? $0 : $1)", self.affine_condition()),
            (7, _) => {
                let [a, b] = [(); 2].map(|()| self.expression(is_float, depth - 1));
                return Expr::new(is_float, "($2 ? $0 : $1)", [a, b, self.data_condition()]);
            }
            (8 | 9, true) => {
                let text = self.pick(&["((double)$0 / 64)", "((float)$0 / 64)", "(0.01f * $0)"]);
                return Expr::new(true, text, [self.expression(false, depth - 1)]);
            }
            (8, false) => return self.data_condition(),
            (9, false) => {
                let text = format!(
                    "($0 > 0 && $0 < 2 ? ({})($0 * 60) : 3)",
                    self.pick(&["int", "long", "unsigned", "short"])
                );
                return Expr::new(false, text, [self.expression(true, depth - 1)]);
            }
            _ => self.pick(&EXACT).to_string(),
        };
        let operands = (0..1 + usize::from(text.contains("$1"))).map(|_| {
            let depth = if self.chance(0.3) { 0 } else { depth - 1 };
            self.expression(is_float, depth)
        });
        let operands: Vec<Expr> = operands.collect();
        Expr::new(is_float, text, operands)
    }

    fn leaf(&mut self, is_float: bool) -> Expr {
        let of_kind = |known: &[Scalar]| -> Vec<String> {
            known
                .iter()
                .filter(|scalar| scalar.is_float == is_float)
                .map(|scalar| scalar.name.clone())
                .collect()
        };
        let (scalars, stored) = (of_kind(&self.scalars), of_kind(&self.stored));
        let text = match (self.below(12), is_float) {
            (0, true) => "alpha".into(),
            _ if self.style.licensed => self.load(is_float).name,
            (0, false) if !self.counters.is_empty() => self.pick(&self.counters.clone()).name,
            (1, true) => self.pick(&["0.5f", "0.25f", "0.1f", "0.3", "1.0f", "0.0f"]).into(),
            (1, false) => self.pick(&["1", "3", "7", "255", "40000", "3000000000u", "step"]).into(),
            (2..=4, _) if !scalars.is_empty() => self.pick(&scalars),
            (5 | 6, _) if !stored.is_empty() => self.pick(&stored),
            (7, _) if self.odd() => self.protected_load(is_float).unwrap_or_else(|| self.load(is_float).name),
            _ => self.load(is_float).name,
        };
        Expr::new(is_float, text, [])
    }
}
