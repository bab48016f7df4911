//! C's arithmetic and conversions, on both forms of a number.

use std::collections::BTreeMap;

use nestwise_ir::{Affine, Atom, BinaryOp, Comparison, Cond, Expr, ExprKind, Permissions, Type, UnaryOp};

use super::context::{cond_any, type_range};
use super::entry::{index, test};
use super::poly::{Monomial, Poly, affine_varies, varies};
use super::value::{Index, Number};
use super::{Builder, Language};
use crate::arithmetic::{self, fold};

/// Below this, a remainder by a constant is a lattice to the optimizer; from it on, a periodic edge.
const LEAST_PERIOD: i64 = 8;

pub fn plain(op: BinaryOp, a: Expr, b: Expr) -> Expr {
    match (op, arithmetic::constant(&a), arithmetic::constant(&b)) {
        _ if a.ty.is_float() => fold(Expr::binary(op, Permissions::default(), a, b)),
        (BinaryOp::Add, Some(0), _) | (BinaryOp::Mul, Some(1), _) => b,
        (BinaryOp::Add, _, Some(0)) | (BinaryOp::Mul, _, Some(1)) => a,
        _ => fold(Expr::binary(op, Permissions::default(), a, b)),
    }
}

pub fn converted(expr: Expr, ty: Type) -> Expr {
    fold(expr.convert(ty))
}

/// A choice between affine values, as a minimum or maximum where it is one.
fn select(cond: &Cond, then: Affine, otherwise: Affine) -> Affine {
    if let Cond::NonNegative(margin) = cond {
        let lead = then.clone() - otherwise.clone();
        if matches!((margin.clone() - lead.clone()).as_constant(), Some(0 | -1)) {
            return then.greater(otherwise);
        }
        if matches!((margin.clone() + lead).as_constant(), Some(0 | -1)) {
            return then.lesser(otherwise);
        }
    }
    Affine::select(cond.clone(), then, otherwise)
}

impl<L: Language> Builder<L> {
    /// Completes a number: an invariant integer always has an index, and an affine one a simple expression.
    pub fn number(&mut self, expr: Expr, mut known: Option<Index>) -> Number {
        let mut expr = fold(expr);
        if expr.ty.is_float() {
            return Number { expr, index: None };
        }
        if let Some(word) = arithmetic::constant(&expr) {
            let exact = expr.ty != Type::U64 || word as i64 >= 0;
            known = Some(Index { exact, ..Index::exact(i128::from(word as i64)) });
        } else if let ExprKind::Test(cond) = &expr.kind {
            known = Some(Index::exact(&Affine::select(cond.clone(), 1.into(), 0.into())));
        }
        known = known.filter(|known| known.poly.is_tame());
        match &known {
            None if self.is_invariant(&expr) && arithmetic::constant(&expr).is_none() => {
                known = Some(Index::exact(self.computed(expr.clone())));
            }
            Some(_) if matches!(expr.kind, ExprKind::Test(_)) => {}
            Some(known) if known.needs.is_empty() && !known.poly.is_indirect() && known.poly.varies() => {
                expr = self.narrow_affine(&known.poly).map_or(expr.clone(), |value| index(expr.ty, value));
            }
            _ => {}
        }
        Number { expr, index: known }
    }

    pub fn integer(&mut self, ty: Type, value: i64) -> Number {
        self.number(Expr::integer(ty, value), None)
    }

    /// The guard bounds the parameters in an affine value, which 64-bit data need not survive.
    fn narrow_affine(&mut self, poly: &Poly) -> Option<Affine> {
        let wide = |atom: &Atom| matches!(atom, Atom::Param(param) if self.values.ty(*param).bytes() == 8);
        if poly.degree() > 1 || poly.any(wide) { None } else { self.affine(poly) }
    }

    pub fn affine(&mut self, poly: &Poly) -> Option<Affine> {
        let term = |(monomial, factor): (&Monomial, i128)| match &monomial[..] {
            [] => Affine::from(factor as i64),
            [atom] => Affine::from(atom.clone()) * factor as i64,
            _ => Affine::from(self.invariant_param(&Poly::term(monomial.clone(), 1))) * factor as i64,
        };
        poly.is_affine().then(|| poly.terms().map(term).fold(Affine::default(), |sum, term| sum + term))
    }

    /// The polynomial, wrapped into `ty`.
    pub fn poly_expr(&self, poly: &Poly, ty: Type) -> Expr {
        let wide = ty.promoted();
        let leaf = |atom: &Atom| match atom {
            Atom::Param(param) => self.values.expr(*param).convert(wide),
            _ => index(wide, atom.clone().into()),
        };
        let terms = poly.terms().map(|(monomial, factor)| {
            let times = |product, atom| plain(BinaryOp::Mul, product, leaf(atom));
            monomial.iter().fold(Expr::integer(wide, factor as i64), times)
        });
        converted(terms.fold(Expr::integer(wide, 0), |sum, term| plain(BinaryOp::Add, sum, term)), ty)
    }

    /// The index with what it takes for it not to have wrapped.
    pub fn exact(&mut self, number: &Number) -> Option<Index> {
        let known = number.index.as_ref()?;
        if known.exact {
            return Some(known.clone());
        }
        if known.poly.degree() > 1 && self.is_invariant(&number.expr) {
            return Some(Index::exact(self.computed(number.expr.clone())));
        }
        let need = self.fits(&known.poly, number.expr.ty)?;
        Some(with_need(Index { exact: true, ..known.clone() }, need))
    }

    /// That `poly` is within the range of `ty`. The guard keeps all affine values far below 2^63.
    pub fn fits(&mut self, poly: &Poly, ty: Type) -> Option<Cond> {
        let (least, greatest) = type_range(ty);
        let cond = match (self.affine(poly), ty) {
            (_, Type::I64) => Cond::TRUE,
            (Some(value), Type::U64) => Cond::non_negative(value),
            (Some(value), _) => {
                Cond::all([Cond::at_most(least as i64, value.clone()), Cond::at_most(value, greatest as i64)])
            }
            (None, _) if self.in_trial => Cond::TRUE,
            (None, _) => {
                let float = |value: i128| Expr::float(Type::F64, value.min(1 << 52) as f64);
                let above = Expr::compare(Comparison::Ge, self.float_extreme(poly, false)?, float(least));
                let below = Expr::compare(Comparison::Le, self.float_extreme(poly, true)?, float(greatest));
                self.flag(Expr::select(above, below, Expr::integer(Type::I32, 0)))
            }
        };
        Some(self.simplify(&cond)).filter(|cond| cond.as_constant() != Some(false))
    }

    /// A bound on a polynomial that is not affine, as a `double`, which cannot overflow.
    fn float_extreme(&mut self, poly: &Poly, upper: bool) -> Option<Expr> {
        let mut sum = Expr::float(Type::F64, 0.0);
        for (monomial, factor) in poly.terms() {
            let mut corners = vec![Expr::float(Type::F64, factor as f64)];
            for atom in monomial {
                let sides = if varies(atom) { &[false, true][..] } else { &[true] };
                let mut next = Vec::new();
                for &side in sides {
                    let end =
                        converted(index(Type::I64, self.extreme(&atom.clone().into(), side)?), Type::F64);
                    next.extend(
                        corners.iter().map(|corner| plain(BinaryOp::Mul, corner.clone(), end.clone())),
                    );
                }
                corners = Some(next).filter(|next| next.len() <= 4)?;
            }
            let op = if upper { BinaryOp::Max } else { BinaryOp::Min };
            sum = plain(BinaryOp::Add, sum, corners.into_iter().reduce(|a, b| plain(op, a, b))?);
        }
        Some(sum)
    }

    pub fn convert(&mut self, number: Number, to: Type) -> Number {
        let from = number.expr.ty;
        if from == to {
            return number;
        }
        let known = if to.bytes() > from.bytes() { self.exact(&number) } else { number.index.clone() };
        let (old, new) = (type_range(from), type_range(to));
        let keeps_value = new.0 <= old.0 && old.1 <= new.1;
        let known = known.map(|known| Index { exact: known.exact && keeps_value, ..known });
        self.number(number.expr.convert(to), known)
    }

    /// Whether a sum or product in `ty` cannot have wrapped, since that would be undefined.
    pub fn never_wraps(&self, ty: Type) -> bool {
        !ty.is_unsigned() && !self.source.signed_wraps()
    }

    /// The operands have the type of the result.
    pub fn binary(&mut self, op: BinaryOp, a: Number, b: Number) -> Number {
        let float = a.expr.ty.is_float();
        let known = if float { None } else { self.binary_index(op, &a, &b) };
        let permissions = if float { self.source.permissions() } else { Permissions::default() };
        self.number(Expr::binary(op, permissions, a.expr, b.expr), known)
    }

    fn binary_index(&mut self, op: BinaryOp, a: &Number, b: &Number) -> Option<Index> {
        let ty = a.expr.ty;
        let (x, y) = (a.index.as_ref()?, b.index.as_ref()?);
        let constant = arithmetic::constant(&b.expr).map(|word| word as i64);
        let power = constant.filter(|count| (0..30).contains(count)).map(|count| 1i64 << count);
        let ring = |poly: Poly, exact: bool| {
            Some(Index { poly, exact: exact && x.exact && y.exact, needs: [&x.needs[..], &y.needs].concat() })
        };
        let (exact, left, right) = (self.never_wraps(ty), x.poly.clone(), y.poly.clone());
        match op {
            BinaryOp::Add => ring(left + right, exact),
            BinaryOp::Sub => ring(left - right, exact),
            BinaryOp::Mul => ring(left * right, exact),
            // Compilers define a shift into the sign bit, so a shift may wrap.
            BinaryOp::Shl if x.poly.varies() => ring(left * i128::from(power?), false),
            BinaryOp::Shr => self.floored(a, |value| Some(value.div_floor(power?))),
            BinaryOp::And if x.poly.varies() => {
                let modulus =
                    constant?.checked_add(1).filter(|m| *m < 1 << 30 && m.count_ones() == 1 && *m > 0)?;
                Some(Index {
                    poly: (&self.affine(&left)?.modulo(modulus)).into(),
                    exact: true,
                    needs: x.needs.clone(),
                })
            }
            BinaryOp::Div | BinaryOp::Rem => {
                if let Some(digit) = self.digit(op, &left, &right) {
                    let mut needs = [&x.needs[..], &y.needs].concat();
                    for operand in [x, y].into_iter().filter(|operand| !operand.exact) {
                        needs.push(self.fits(&operand.poly, ty)?);
                    }
                    return Some(Index { needs, ..digit });
                }
                if let Some(quotient) = (op == BinaryOp::Div).then(|| self.whole_quotient(a, b)).flatten() {
                    return Some(quotient);
                }
                let divisor = constant.filter(|divisor| (1..1 << 30).contains(divisor));
                if op == BinaryOp::Rem && divisor.is_none_or(|divisor| divisor >= LEAST_PERIOD) {
                    return self.periodic(a, b).or_else(|| self.truncated(op, a, divisor?));
                }
                self.truncated(op, a, divisor?)
            }
            _ => None,
        }
    }

    /// The number of a group, as in `(row * columns + start) / size` where `start` steps by `size`.
    /// The guard checks that the groups also divide the other terms.
    fn whole_quotient(&mut self, a: &Number, b: &Number) -> Option<Index> {
        let size = &b.index.as_ref()?.poly;
        let (moving, rest) =
            a.index.as_ref()?.poly.split().filter(|_| size.degree() > 0 && !size.varies())?;
        moving.values().find(|step| step.divide_exactly(size).is_some())?;
        let (dividend, divisor) = (self.exact(a)?, self.exact(b).filter(|divisor| divisor.poly == *size)?);
        let mut needs = [dividend.needs, divisor.needs, vec![Cond::less(0, self.affine(size)?)]].concat();
        let mut poly = Poly::default();
        for (unit, factor) in
            moving.into_iter().map(|(atom, step)| (atom.into(), step)).chain([(Poly::from(1), rest)])
        {
            let (mut whole, left) = factor.divide(size);
            if !left.is_zero() {
                left.as_constant().is_none().then_some(())?;
                let [left, size] = [&left, size].map(|poly| self.poly_expr(poly, Type::I64));
                let remainder = plain(BinaryOp::Rem, left.clone(), size.clone());
                needs.push(self.flag(Expr::compare(Comparison::Eq, remainder, Expr::integer(Type::I64, 0))));
                whole = whole + self.computed(plain(BinaryOp::Div, left, size));
            }
            poly = poly + whole * unit;
        }
        (!self.source.is_standalone()).then_some(Index { poly, exact: true, needs })
    }

    fn floored(&mut self, a: &Number, apply: impl FnOnce(Affine) -> Option<Affine>) -> Option<Index> {
        let known = self.exact(a)?;
        let fixed_and_wide = !known.poly.varies()
            && (known.poly.degree() > 1 || a.expr.ty.bytes() == 8 && self.in_data(&known));
        let value = self.affine(&known.poly).filter(|_| !fixed_and_wide)?;
        Some(Index { poly: (&apply(value)?).into(), ..known })
    }

    /// Whether it comes from an invariant with no structure worth keeping.
    fn in_data(&self, known: &Index) -> bool {
        known.poly.any(|atom| matches!(atom, Atom::Param(param) if self.is_computed(*param)))
    }

    /// C's `/` and `%` by a positive constant.
    fn truncated(&mut self, op: BinaryOp, a: &Number, divisor: i64) -> Option<Index> {
        let apply = |value: Affine| {
            if op == BinaryOp::Div { value.div_floor(divisor) } else { value.modulo(divisor) }
        };
        let known = self.exact(a)?;
        let dividend = self.affine(&known.poly)?;
        let sign =
            if a.expr.ty.is_unsigned() { Cond::TRUE } else { self.simplify(&Cond::non_negative(dividend)) };
        if !known.poly.varies() && sign.as_constant() != Some(false) {
            return Some(with_need(self.floored(a, |value| Some(apply(value)))?, sign));
        }
        self.floored(a, |value| Some(Affine::select(sign, apply(value.clone()), -apply(-value))))
    }

    /// `x % n` for an `x` that stays within a period or two of `0..n`.
    fn periodic(&mut self, a: &Number, b: &Number) -> Option<Index> {
        let (dividend, divisor) = (self.exact(a)?, self.exact(b)?);
        let (x, n) = (self.affine(&dividend.poly)?, self.affine(&divisor.poly)?);
        if !affine_varies(&x) || affine_varies(&n) {
            return None;
        }
        let periods = match n.terms().first() {
            None => {
                (2..=3).find(|periods| self.proves(&Poly::from(&(n.clone() * *periods - x.clone() - 1))))?
            }
            Some((atom, unit)) => {
                let factor =
                    |value: &Affine| Poly::from(value).factor(std::slice::from_ref(atom)) as i64 / unit;
                let reach = if self.in_trial { 1 } else { factor(&self.extreme(&x, true)?) };
                (1..=2).contains(&reach).then_some(if factor(&x) > 0 { 3 } else { 2 })?
            }
        };
        let above = self.simplify(&Cond::less(-n.clone(), x.clone()));
        if n.as_constant().is_some() && above != Cond::TRUE {
            return None;
        }
        let mut value = x.clone() - n.clone() * (periods - 1);
        for period in (1..periods).rev() {
            let inside = self.simplify(&Cond::less(x.clone(), n.clone() * period));
            value = Affine::select(inside, x.clone() - n.clone() * (period - 1), value);
        }
        let range = Cond::all([above, self.simplify(&Cond::less(x, n * periods))]);
        let needs = [dividend.needs, divisor.needs].concat();
        Some(with_need(Index { poly: (&value).into(), exact: true, needs }, range))
    }

    pub fn negate(&mut self, a: Number) -> Number {
        let ty = a.expr.ty;
        let exact = self.never_wraps(ty);
        let known = a.index.map(|known| Index { poly: -known.poly, exact: known.exact && exact, ..known });
        self.number(Expr { ty, kind: ExprKind::Unary(UnaryOp::Neg, Box::new(a.expr)) }, known)
    }

    pub fn absolute(&mut self, a: Number) -> Number {
        let exact = self.never_wraps(a.expr.ty);
        let known = self
            .floored(&a, |value| Some(value.clone().greater(-value)))
            .map(|known| Index { exact, ..known });
        self.number(Expr { ty: a.expr.ty, kind: ExprKind::Unary(UnaryOp::Abs, Box::new(a.expr)) }, known)
    }

    /// 1 or 0; a `Test` if it depends only on counters and invariants. The operands have one type.
    pub fn compare(&mut self, comparison: Comparison, a: Number, b: Number) -> super::Modelled<Expr> {
        let data = fold(Expr::compare(comparison, a.expr.clone(), b.expr.clone()));
        if arithmetic::constant(&data).is_some() {
            return Ok(data);
        }
        let invariant = self.is_invariant(&data);
        if let Some((x, y)) = self.exact(&a).zip(self.exact(&b)) {
            let needs = [x.needs, y.needs].concat();
            let lead = x.poly - y.poly;
            let safe = match invariant {
                true => needs.is_empty() && a.expr.ty.bytes() < 8,
                false => !needs.iter().any(|need| cond_any(need, affine_varies)) || self.in_trial,
            };
            if let Some(lead) = self.affine(&lead).filter(|lead| safe && !lead.is_indirect()) {
                self.assume_all(&needs)?;
                return Ok(test(self.simplify(&relation(comparison, lead))));
            }
        }
        Ok(if invariant { test(self.flag(data)) } else { data })
    }

    /// `cond ? then : otherwise` for indices that are not read from arrays.
    pub fn select_index(&mut self, cond: &Cond, then: &Index, otherwise: &Index) -> Option<Index> {
        let unless = |cond: Cond, known: &Index| Cond::any([cond, Cond::all(known.needs.clone())]);
        let need = Cond::all([unless(!cond.clone(), then), unless(cond.clone(), otherwise)]);
        let poly = self.select_poly(cond, &then.poly, &otherwise.poly)?;
        Some(with_need(Index { poly, exact: then.exact && otherwise.exact, needs: Vec::new() }, need))
    }

    pub fn select_poly(&mut self, cond: &Cond, then: &Poly, otherwise: &Poly) -> Option<Poly> {
        if then == otherwise {
            return Some(then.clone());
        }
        if then.is_indirect() || otherwise.is_indirect() {
            return None;
        }
        if then.degree() < 2 && otherwise.degree() < 2 {
            return Some((&select(cond, self.affine(then)?, self.affine(otherwise)?)).into());
        }
        // One choice for each stride, so that the result can still be delinearized.
        let mut strides = BTreeMap::<Monomial, [Poly; 2]>::new();
        for (side, poly) in [then, otherwise].into_iter().enumerate() {
            for (monomial, factor) in poly.terms() {
                let (moving, fixed): (Monomial, Monomial) = monomial.iter().cloned().partition(varies);
                let sum = &mut strides.entry(fixed).or_default()[side];
                *sum = std::mem::take(sum) + Poly::term(moving, factor);
            }
        }
        let choose = |(stride, [a, b]): (Monomial, [Poly; 2])| {
            Some(Poly::from(&select(cond, self.affine(&a)?, self.affine(&b)?)) * Poly::term(stride, 1))
        };
        strides.into_iter().map(choose).sum()
    }
}

/// `lead` is the left operand less the right.
pub fn relation(comparison: Comparison, lead: Affine) -> Cond {
    match comparison {
        Comparison::Eq => Cond::equal(lead, 0),
        Comparison::Ne => !Cond::equal(lead, 0),
        Comparison::Lt => Cond::less(lead, 0),
        Comparison::Le => Cond::at_most(lead, 0),
        Comparison::Gt => Cond::less(0, lead),
        Comparison::Ge => Cond::non_negative(lead),
    }
}

pub fn with_need(mut known: Index, need: Cond) -> Index {
    if need != Cond::TRUE && !known.needs.contains(&need) {
        known.needs.push(need);
    }
    known
}
