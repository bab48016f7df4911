//! Calls: to the math library, to a few built-ins, and to small functions of the same file.

use nestwise_ir::{self as ir, BinaryOp, Comparison, MathFunction};

use super::draft::sets_errno;
use super::integers::converted;
use super::value::{Number, Value};
use super::variables::operations;
use super::{Modelled, Modeller};
use crate::syntax::ast::{Body, Definition, Expr, ExprKind, Stmt, StmtKind, Syntax};
use crate::syntax::types::Type;
use crate::{arithmetic, limits};

/// A longer argument is computed once into a variable, rather than wherever the callee uses it.
const LONGEST_SUBSTITUTED: usize = 8;

impl<'t, 'a> Modeller<'t, 'a> {
    pub(super) fn call(
        &mut self,
        call: &Expr<'a>,
        callee: &Expr<'a>,
        arguments: &[Expr<'a>],
    ) -> Modelled<Value> {
        let ExprKind::Function(name) = callee.kind else {
            return Err(
                self.blocked("calls through a pointer", Some("call a function of the same file by name"))
            );
        };
        if self.program.function_named.contains_key(name) {
            return self.inline(call, name, arguments);
        }
        let builtin = name.strip_prefix("__builtin_").or((!self.region.options.no_builtins).then_some(name));
        match builtin.map(|name| self.builtin(name, &call.ty, arguments)).transpose()?.flatten() {
            Some(value) => Ok(value),
            None => Err(self.declined(
                format!("it calls `{name}`, whose effects are not known"),
                Some("move the call out of the loop, or define the function in this file"),
            )),
        }
    }

    fn builtin(&mut self, name: &str, result: &Type<'a>, arguments: &[Expr<'a>]) -> Modelled<Option<Value>> {
        use ir::Type::{F32, F64, I32, I64};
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
            ("nan" | "nanf", Some(ty), [text]) if self.program.quote(text.tokens.clone()) == "\"\"" => {
                self.number(ir::Expr::float(ty, f64::NAN), None)
            }
            ("expect", Some(I64), [x, _]) => self.number_as(x, I64)?,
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
            ("assume_aligned", None, [pointer, ..]) => return self.value(pointer).map(Some),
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
        let arguments: Vec<Number> =
            arguments.iter().map(|x| self.number_as(x, ty)).collect::<Modelled<_>>()?;
        let constants: Vec<_> =
            arguments.iter().map(|x| Some(arithmetic::float(ty, arithmetic::constant(&x.expr)?))).collect();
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
            _ => {}
        }
        let foldable = !self.region.standalone && arguments.iter().all(|x| self.is_host_constant(&x.expr));
        let arguments = arguments.into_iter().map(|x| x.expr).collect();
        let mut expr = ir::Expr { ty, kind: ir::ExprKind::Call(function, self.permissions(), arguments) };
        // They also fold a call on constants, with their own rounding, so the host must compute it.
        if foldable {
            let param = self.computed(expr);
            expr = self.values.expr(param);
        }
        Ok(Number { expr, index: None })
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
        let size = super::poly::Poly::from(i128::from(ty.bytes()));
        let Some(bytes) = self.number_as(bytes, ir::Type::U64)?.index else { return Ok(None) };
        let Some(count) = bytes.poly.divide_exactly(&size) else { return Ok(None) };
        self.assume_all(&bytes.needs)?;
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

    fn inlinable(&self, name: &str, arguments: usize) -> Modelled<(&'t Definition<'a>, &'t Body<'a>)> {
        let refused = |why: &str| {
            self.declined(format!("it calls `{name}`, which {why}"), Some("move the call out of the loop"))
        };
        let (definition, body) =
            self.program.body_of(name).ok_or_else(|| refused("is too long or is not understood"))?;
        let active = |function: &Definition| function.name == name;
        match () {
            () if definition.tokens.len() > limits::INLINED_TOKENS => Err(refused("is too long to inline")),
            () if active(self.region.function) || self.calls.iter().any(|call| active(call)) => {
                Err(refused("is recursive"))
            }
            () if self.calls.len() >= limits::INLINING_DEPTH => Err(refused("is too many calls deep")),
            () if definition.weak => Err(refused("another definition may replace")),
            () if definition.mode.off.is_some() => Err(refused("must be left as it is")),
            () if body.parameters.len() != arguments || !body.prototyped && arguments > 0 => {
                Err(refused("has no prototype that fits the call"))
            }
            () => Ok((definition, body)),
        }
    }

    fn inline(&mut self, call: &Expr<'a>, name: &str, arguments: &[Expr<'a>]) -> Modelled<Value> {
        let (definition, body) = self.inlinable(name, arguments.len())?;
        if self.sequenced_call.as_ref() != Some(&call.tokens) && self.has_effects(body, 0) {
            let complaint = "has side effects whose order in the expression is the compiler's choice";
            return Err(self.blocked(complaint, Some("make the call a statement of its own")));
        }
        let program = self.program;
        let typed = body.parameters.iter().map(|&parameter| (parameter, &program.variables[parameter].ty));
        let values: Vec<_> = arguments
            .iter()
            .zip(typed.clone())
            .map(|(x, (_, ty))| self.converted_value(x, ty))
            .collect::<Modelled<_>>()?;
        let acts = |node: Syntax| match node.expr_kind() {
            Some(ExprKind::Function(name)) => {
                program.function_named.contains_key(name) || name.contains("mem")
            }
            kind => matches!(kind, Some(ExprKind::Assign(..) | ExprKind::Address(_))),
        };
        let inert = !Syntax::Stmt(&body.block).any(&mut |node| acts(node));
        self.calls.push(definition);
        for ((parameter, ty), value) in typed.zip(values) {
            self.declare(parameter, ty)?;
            match value {
                Value::Number(x)
                    if inert && operations(&x.expr) <= LONGEST_SUBSTITUTED && !sets_errno(&x.expr) =>
                {
                    self.remember(parameter, Some(Value::Number(unfused(x))));
                }
                Value::Record(original) if inert => {
                    self.bind(parameter, ty.clone(), Some(original), false)?
                }
                value => drop(self.write(parameter, value)?),
            }
        }
        let value = self.run_callee(definition, body)?;
        self.calls.pop();
        self.bindings
            .retain(|variable, _| !body.variables.contains(&cranelift_entity::EntityRef::index(*variable)));
        self.at = call.tokens.clone();
        Ok(value)
    }

    fn run_callee(&mut self, definition: &Definition<'a>, body: &Body<'a>) -> Modelled<Value> {
        let result = self.result_variable();
        if let Type::Void = definition.result {
            self.bindings.remove(&result);
            return self.sequence(&[&body.block]).map(|()| Value::Void);
        }
        if let (Stmt { kind: StmtKind::Return(Some(value)), .. }, true) =
            (body.block.unbraced(), definition.result.is_scalar())
        {
            return Ok(match self.converted_value(value, &definition.result)? {
                Value::Number(number) => Value::Number(unfused(number)),
                value => value,
            });
        }
        self.declare(result, &definition.result)?;
        self.sequence(&[&body.block])?;
        let value = self.read(result);
        self.bindings.remove(&result);
        value
    }

    /// Whether it may write anything but its own variables.
    fn has_effects(&self, body: &Body<'a>, depth: usize) -> bool {
        let own = |target: &Expr| target.root_variable().is_some_and(|v| self.program.variables[v].automatic);
        Syntax::Stmt(&body.block).any(&mut |node| match node.expr_kind() {
            Some(ExprKind::Assign(_, target, _)) => !own(target),
            Some(ExprKind::Function(name)) => match self.program.body_of(name) {
                Some((_, callee)) => depth >= 2 || self.has_effects(callee, depth + 1),
                None => name.contains("mem"),
            },
            _ => false,
        })
    }
}

/// A product that crosses a call is in another expression than the sum it meets, so it may not fuse with it.
fn unfused(mut number: Number) -> Number {
    unfuse(&mut number.expr);
    number
}

pub fn unfuse(mut top: &mut ir::Expr) {
    while let ir::ExprKind::Unary(ir::UnaryOp::Neg, _) = top.kind {
        top = top.operands_mut().remove(0);
    }
    if let ir::ExprKind::Binary(BinaryOp::Mul, permissions, ..) = &mut top.kind {
        permissions.contract = false;
    }
}
