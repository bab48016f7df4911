//! Calls to the C library and to built-ins, as the host compiler makes them.

use nestwise_ir::{self as ir, BinaryOp, Comparison, Cond, MathFunction};

use super::Modeller;
use crate::build::Language;
use crate::build::Modelled;
use crate::build::draft::sets_errno;
use crate::build::entry::Source;
use crate::build::expressions::unfused;
use crate::build::integers::converted;
use crate::build::poly::Poly;
use crate::build::value::{Base, Number, Pointer, Value};
use crate::c::syntax::ast::{Expr, ExprKind};
use crate::c::syntax::symbols::SystemDefinition;
use crate::c::syntax::types::Type;
use crate::{Family, arithmetic};

impl<'a> Modeller<'_, 'a> {
    pub(super) fn builtin(
        &mut self,
        name: &str,
        result: &Type<'a>,
        arguments: &[Expr<'a>],
    ) -> Modelled<Option<Value>> {
        use ir::Type::{F32, F64, I32, I64};
        if let Some(value) = self.complex_call(name, result, arguments)? {
            return Ok(Some(value));
        }
        let number = match (name, result.number(), arguments) {
            ("fabs", Some(ty @ F64), [x])
            | ("fabsf", Some(ty @ F32), [x])
            | ("abs", Some(ty @ I32), [x])
            | ("labs" | "llabs", Some(ty @ I64), [x]) => {
                let x = self.number_as(x, ty)?;
                self.absolute(x)
            }
            ("inf" | "inff" | "huge_val" | "huge_valf", Some(ty), []) => {
                self.number(ir::Expr::float(ty, f64::INFINITY), None)
            }
            ("nan" | "nanf", Some(ty), [text])
                if self.source.program.quote(text.tokens.clone()) == "\"\"" =>
            {
                self.number(ir::Expr::float(ty, f64::NAN), None)
            }
            ("expect", Some(I64), [x, hint]) if !hint.has_effect() => self.number_as(x, I64)?,
            ("isnan" | "isfinite", Some(I32), [x]) if x.ty.number().is_some_and(ir::Type::is_float) => {
                let x = self.number_of(x)?;
                let infinity = self.number(ir::Expr::float(x.expr.ty, f64::INFINITY), None);
                let truth = match (name, self.absolute(x.clone())) {
                    ("isnan", _) => self.compare(Comparison::Ne, x.clone(), x)?,
                    (_, magnitude) => self.compare(Comparison::Lt, magnitude, infinity)?,
                };
                self.number(truth, None)
            }
            ("lround" | "lroundf" | "lrint" | "lrintf", Some(I64), [_]) => {
                let Some((function, ty)) = MathFunction::from_symbol(&name[1..]) else { return Ok(None) };
                let whole = self.math(function, ty, arguments)?;
                self.convert(whole, I64)
            }
            ("assume_aligned", None, [pointer, hints @ ..]) if !hints.iter().any(Expr::has_effect) => {
                return self.value(pointer).map(Some);
            }
            ("memset" | "memcpy", None, [target, source, bytes]) => {
                return self.fill(name, target, source, bytes);
            }
            (_, result, _) => match MathFunction::from_symbol(name) {
                Some((function, ty)) if result == Some(ty) && arguments.len() == function.arity() => {
                    self.math(function, ty, arguments)?
                }
                _ => return Ok(None),
            },
        };
        Ok(Some(Value::Number(number)))
    }

    fn math(&mut self, function: MathFunction, ty: ir::Type, arguments: &[Expr<'a>]) -> Modelled<Number> {
        let (written, family) = (arguments, self.source.region.options.family);
        let mut arguments: Vec<Number> =
            written.iter().map(|x| self.number_as(x, ty)).collect::<Modelled<_>>()?;
        let constants: Vec<_> =
            arguments.iter().map(|x| Some(ty.float_value(arithmetic::constant(&x.expr)?))).collect();
        // Compilers turn these powers into arithmetic, whose last bit may differ from the library's.
        let one = self.number(ir::Expr::float(ty, 1.0), None);
        match (function, &arguments[..], &constants[..]) {
            (MathFunction::Pow, [x, _], [_, Some(1.0)]) => return Ok(x.clone()),
            (MathFunction::Pow, [x, _], [_, Some(2.0)]) => {
                let square = self.binary(BinaryOp::Mul, x.clone(), x.clone());
                return Ok(unfused(square));
            }
            (MathFunction::Pow, [x, _], [_, Some(-1.0)]) => {
                return Ok(self.binary(BinaryOp::Div, one, x.clone()));
            }
            (MathFunction::Pow, _, &[base, exponent]) if self.is_rewritten_power(base, exponent) => {
                return Err(self.blocked(
                    "is a power that the compiler may compute in its own way",
                    Some("write `exp2` or `sqrt`"),
                ));
            }
            (MathFunction::Pow, [_, exponent], [_, None]) => self.assume_plain_power(&exponent.expr)?,
            (MathFunction::Sin | MathFunction::Cos, ..) => self.require_no_sincos(function)?,
            // Of two zeros, the IR gives the second. Compilers give a constant, then in gcc's case a local
            // variable, and else the first.
            (MathFunction::Fmin | MathFunction::Fmax, ..) => {
                let rank = |at: usize| {
                    let is_local = matches!(written[at].kind, ExprKind::Variable(variable) if !self.source.is_resident(variable));
                    (constants[at].is_some(), family == Family::Gcc && is_local)
                };
                if rank(0) >= rank(1) {
                    arguments.swap(0, 1);
                }
            }
            _ => {}
        }
        let foldable =
            !self.source.region.standalone && arguments.iter().all(|x| self.is_host_constant(&x.expr));
        let arguments = arguments.into_iter().map(|x| x.expr).collect();
        let mut expr =
            ir::Expr { ty, kind: ir::ExprKind::Call(function, self.source.permissions(), arguments) };
        // They also fold a call on constants, with their own rounding, so the host must compute it.
        if foldable {
            let may_fail = sets_errno(&expr);
            let param = self.computed(expr);
            expr = self.values.expr(param);
            if may_fail {
                self.assume_no_error(function, &expr)?;
            }
        }
        Ok(Number { expr, index: None })
    }

    /// Only the original sets `errno` in its turn among the other calls. A result shows whether its call may have failed.
    fn assume_no_error(&mut self, function: MathFunction, result: &ir::Expr) -> Modelled<()> {
        let (ty, [_, may_underflow]) = (result.ty, function.errors());
        let (least, greatest) = match ty {
            ir::Type::F32 => (f32::MIN_POSITIVE.into(), f32::MAX.into()),
            _ => (f64::MIN_POSITIVE, f64::MAX),
        };
        let size = ir::Expr { ty, kind: ir::ExprKind::Unary(ir::UnaryOp::Abs, Box::new(result.clone())) };
        let bounds = [(Comparison::Le, greatest), (Comparison::Ge, if may_underflow { least } else { 0.0 })];
        for (comparison, bound) in bounds {
            let holds = self.flag(ir::Expr::compare(comparison, size.clone(), ir::Expr::float(ty, bound)));
            self.assume(&holds)?;
        }
        Ok(())
    }

    /// Compilers join a sine and a cosine into `sincos`, whose last bits are not theirs.
    fn require_no_sincos(&mut self, function: MathFunction) -> Modelled<()> {
        self.source.trigonometry[usize::from(function == MathFunction::Cos)] = true;
        let (region, allowed) = (self.source.region, self.source.permissions());
        let joins = !region.standalone && (region.options.family == Family::Gcc || allowed.ignore_errno);
        if joins && self.source.trigonometry == [true; 2] && !allowed.contract && !allowed.approximate {
            return Err(self.blocked(
                "may become part of a `sincos`, whose last bits differ",
                Some("let last bits differ, with `-ffp-contract=fast -march=native`"),
            ));
        }
        Ok(())
    }

    /// The host may learn an exponent by inlining, so the original takes those that it would rewrite.
    fn assume_plain_power(&mut self, exponent: &ir::Expr) -> Modelled<()> {
        let is_free = self.source.region.standalone || self.source.permissions().approximate;
        if is_free || !self.is_invariant(exponent) {
            return Ok(());
        }
        let root = self.is_rewritten_power(None, Some(0.5)).then_some(0.5);
        for rewritten in [2.0, -1.0].into_iter().chain(root) {
            let value = ir::Expr::float(exponent.ty, rewritten);
            let is_equal = self.computed(ir::Expr::compare(Comparison::Eq, exponent.clone(), value));
            self.assume(&Cond::equal(is_equal, 0))?;
        }
        Ok(())
    }

    fn is_rewritten_power(&self, base: Option<f64>, exponent: Option<f64>) -> bool {
        let options = self.source.region.options;
        let is_rewritten = match (base, exponent) {
            (Some(base), None) => {
                options.family == Family::Clang && (base == 10.0 || base.log2().fract() == 0.0)
            }
            (None, Some(exponent)) => exponent == 0.5 && options.permissions.ignore_errno,
            _ => false,
        };
        is_rewritten && !self.source.permissions().approximate
    }

    fn is_host_constant(&self, expr: &ir::Expr) -> bool {
        let mut inputs = std::collections::BTreeSet::new();
        self.values.collect(expr, &mut inputs);
        self.is_invariant(expr) && inputs.into_iter().all(|input| self.is_computed(input))
    }

    /// `memset` to zero and `memcpy`, over whole elements, as loops.
    fn fill(
        &mut self,
        name: &str,
        target: &Expr<'a>,
        source: &Expr<'a>,
        bytes: &Expr<'a>,
    ) -> Modelled<Option<Value>> {
        let element = |pointer: &Expr| pointer.ty.pointee().map(Type::element).and_then(Type::number);
        let Some(ty) = element(target) else { return Ok(None) };
        let zeroes = name == "memset" && matches!(source.kind, ExprKind::Integer(0));
        if !zeroes && (name != "memcpy" || element(source) != Some(ty)) {
            return Ok(None);
        }
        let (target, source) = (self.pointer_of(target)?, self.pointer_of(source)?);
        let size = Poly::from(i128::from(ty.bytes()));
        let Some(bytes) = self.number_as(bytes, ir::Type::U64)?.index else { return Ok(None) };
        let Some(count) = bytes.poly.divide_exactly(&size) else { return Ok(None) };
        self.assume_all(&bytes.needs)?;
        if let Some(SystemDefinition::Fortified { at_run_time }) =
            self.source.program.symbol(name).system_definition
        {
            self.assume_room(&target, &bytes.poly, at_run_time)?;
        }
        self.counted_loop(&count, |modeller, index| {
            let value = match zeroes {
                true => converted(ir::Expr::integer(ir::Type::I32, 0), ty),
                false => ir::Expr::load(
                    ty,
                    modeller.element(&source.clone().advanced(index.clone(), size.clone()), ty)?,
                ),
            };
            modeller.store_number(&target.clone().advanced(index, size.clone()), value).map(drop)
        })?;
        Ok(Some(Value::Pointer(target)))
    }

    /// Leaves it to the original to fail a check of `_FORTIFY_SOURCE`.
    fn assume_room(&mut self, target: &Pointer, bytes: &Poly, at_run_time: bool) -> Modelled<()> {
        let source = match target.base {
            Base::Entry(base) => Some(self.values.source(base).clone()),
            _ => None,
        };
        let declared = |variable| self.source.program.variables[variable].ty.clone();
        let fits = |modeller: &mut Self, room: Poly| {
            modeller.affine(&(room - target.offset() - bytes.clone())).map(Cond::non_negative)
        };
        let local = self.source.bindings.values().find(|binding| {
            matches!(target.base, Base::Local(_))
                && binding.storage.as_ref().is_some_and(|own| own.base == target.base)
        });
        let cond = match (source, local.map(|binding| binding.ty.clone())) {
            (Some(Source::Variable(pointer)), _) => {
                let name = format!("the room at {}", self.source.variable_name(pointer));
                let room = self.values.intern(Source::Room { pointer, at_run_time }, ir::Type::I64, |_| name);
                let is_unknown = Cond::less(room, 0);
                Some(Cond::any(
                    [is_unknown].into_iter().chain(fits(self, nestwise_ir::Atom::Param(room).into())),
                ))
            }
            (Some(Source::Address(variable)), _) => {
                let room = self.size_of(&declared(variable))?;
                fits(self, room)
            }
            (_, Some(ty)) => {
                let room = self.size_of(&ty)?;
                fits(self, room)
            }
            _ => None,
        };
        match cond.filter(|cond| self.simplify(cond).as_constant() != Some(false)) {
            Some(cond) => self.assume(&cond),
            None => Err(self.blocked("is checked by `_FORTIFY_SOURCE`", Some("write it as a loop"))),
        }
    }
}
