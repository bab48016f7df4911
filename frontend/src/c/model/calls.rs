//! Which function a call reaches, and inlining the small ones of the same file.

use nestwise_ir::MathFunction;

use super::Modeller;
use crate::build::Modelled;
use crate::build::draft::sets_errno;
use crate::build::expressions::operations;
use crate::build::expressions::unfused;
use crate::build::value::Value;
use crate::c::syntax::ast::{Body, Definition, Expr, ExprKind, Stmt, StmtKind, Syntax};
use crate::c::syntax::symbols::SystemDefinition;
use crate::c::syntax::types::Type;
use crate::limits;

/// A longer argument is computed once into a variable, rather than wherever the callee uses it.
const LONGEST_SUBSTITUTED: usize = 8;

const MAGNITUDES: [&str; 5] = ["fabs", "fabsf", "abs", "labs", "llabs"];
/// Beside the math library's, those that compilers expand even where the program defines them.
const OTHER_BUILTINS: [&str; 13] = [
    "fabs", "fabsf", "abs", "labs", "llabs", "memset", "memcpy", "creal", "crealf", "cimag", "cimagf",
    "conj", "conjf",
];

impl<'t, 'a> Modeller<'t, 'a> {
    pub(super) fn call(
        &mut self,
        call: &Expr<'a>,
        callee: &Expr<'a>,
        arguments: &[Expr<'a>],
    ) -> Modelled<Value> {
        let ExprKind::Function(name) = callee.kind else {
            return Err(self.blocked(
                "calls through a pointer",
                Some("call a `static` function of the same file by name"),
            ));
        };
        let symbol = self.source.program.symbol(name);
        if symbol.redirected {
            return Err(
                self.declined(format!("it calls `{name}`, which may stand for another function"), None)
            );
        }
        if self.source.program.function_named.contains_key(name) {
            return self.inline(call, name, arguments);
        }
        let is_the_librarys = !self.source.region.options.no_builtins
            && !symbol.internal
            && symbol.system_definition != Some(SystemDefinition::Other);
        let builtin = name.strip_prefix("__builtin_").or(is_the_librarys.then_some(name));
        let builtin = builtin.filter(|name| !self.source.program.function_named.contains_key(name));
        match builtin.map(|name| self.builtin(name, &call.ty, arguments)).transpose()?.flatten() {
            Some(value) => Ok(value),
            None => Err(self.declined(
                format!("it calls `{name}`, whose effects are not known"),
                Some("move the call out of the loop, or define the function `static` in this file"),
            )),
        }
    }

    fn inlinable(&self, name: &str, arguments: usize) -> Modelled<(&'t Definition<'a>, &'t Body<'a>)> {
        let refused = |why: &str| {
            self.declined(format!("it calls `{name}`, which {why}"), Some("move the call out of the loop"))
        };
        let (definition, body) =
            self.source.program.body_of(name).ok_or_else(|| refused("is too long or is not understood"))?;
        let symbol = self.source.program.symbol(name);
        let has_builtin_name = MathFunction::from_symbol(name).is_some() || OTHER_BUILTINS.contains(&name);
        let active = |function: &Definition| function.name == name;
        match () {
            () if definition.tokens.len() > limits::INLINED_TOKENS => Err(refused("is too long to inline")),
            () if active(self.source.region.function)
                || self.source.calls.iter().any(|call| active(call)) =>
            {
                Err(refused("is recursive"))
            }
            () if self.source.calls.len() >= limits::INLINING_DEPTH => Err(refused("is too many calls deep")),
            () if symbol.is_replaceable(self.source.region.options) => Err(self.declined(
                format!("it calls `{name}`, which another definition may replace"),
                Some("make the function `static`, and not `weak`"),
            )),
            () if has_builtin_name && !symbol.internal && !self.source.region.options.no_builtins => {
                Err(refused("the compiler may take for the C library's"))
            }
            () if definition.mode.off.is_some() => Err(refused("must be left as it is")),
            () if body.parameters.len() != arguments || !body.prototyped && arguments > 0 => {
                Err(refused("has no prototype that fits the call"))
            }
            () => Ok((definition, body)),
        }
    }

    fn inline(&mut self, call: &Expr<'a>, name: &str, arguments: &[Expr<'a>]) -> Modelled<Value> {
        let (definition, body) = self.inlinable(name, arguments.len())?;
        self.require_effects_in(std::slice::from_ref(&body.block), definition.tokens.clone())?;
        if self.source.sequenced_call.as_ref() != Some(&call.tokens) && self.has_effects(body, 0) {
            let complaint = "has side effects whose order in the expression is the compiler's choice";
            return Err(self.blocked(complaint, Some("make the call a statement of its own")));
        }
        let program = self.source.program;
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
        self.source.calls.push(definition);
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
        self.source.calls.pop();
        self.source
            .bindings
            .retain(|variable, _| !body.variables.contains(&cranelift_entity::EntityRef::index(*variable)));
        self.source.at = call.tokens.clone();
        Ok(value)
    }

    fn run_callee(&mut self, definition: &Definition<'a>, body: &Body<'a>) -> Modelled<Value> {
        let result = self.result_variable();
        if let Type::Void = definition.result {
            self.source.bindings.remove(&result);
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
        self.source.bindings.remove(&result);
        value
    }

    /// Whether it assigns nothing, and calls nothing but `abs` and `fabs`.
    pub(super) fn is_pure(&self, expr: &Expr<'a>) -> bool {
        !Syntax::Expr(expr).any(&mut |node| match node.expr_kind() {
            Some(ExprKind::Call(callee, _)) => !matches!(callee.kind, ExprKind::Function(name)
                if MAGNITUDES.contains(&name.trim_start_matches("__builtin_")) && self.source.program.body_of(name).is_none()),
            kind => matches!(kind, Some(ExprKind::Assign(..) | ExprKind::Statements(_))),
        })
    }

    /// Whether it may write anything but its own variables.
    fn has_effects(&self, body: &Body<'a>, depth: usize) -> bool {
        let own = |target: &Expr| {
            target.root_variable().is_some_and(|v| self.source.program.variables[v].automatic)
        };
        Syntax::Stmt(&body.block).any(&mut |node| match node.expr_kind() {
            Some(ExprKind::Assign(_, target, _)) => !own(target),
            Some(ExprKind::Function(name)) => match self.source.program.body_of(name) {
                Some((_, callee)) => depth >= 2 || self.has_effects(callee, depth + 1),
                None => name.contains("mem"),
            },
            _ => false,
        })
    }
}
