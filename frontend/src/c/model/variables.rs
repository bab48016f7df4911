//! Where each variable lives, and what is known of its value.

use std::collections::BTreeSet;
use std::rc::Rc;

use cranelift_entity::EntityRef;
use nestwise_ir::{self as ir, BinaryOp};

use super::Modeller;
use super::choices::Choice;
use crate::build::Modelled;
use crate::build::entry::Source;
use crate::build::expressions::{operations, reads_memory, unfused};
use crate::build::value::{Base, Index, Number, Pointer, Value};
use crate::c::liveness::Point;
use crate::c::syntax::ast::{Expr, ExprKind, Variable};
use crate::c::syntax::types::Type;

/// An integer expression with more operations is read back from its variable rather than repeated.
const LONGEST_REPEATED: usize = 16;

#[derive(Clone)]
pub struct Binding<'a> {
    pub ty: Type<'a>,
    /// A pointer variable has none: it exists only as what is known of it.
    pub storage: Option<Pointer>,
    pub known: Option<Value>,
    /// In place of `known`, after a branch on data.
    pub choice: Option<Rc<Choice>>,
}

impl<'t, 'a> Modeller<'t, 'a> {
    /// Stands for the result of the function that is being inlined, or of the standalone one.
    pub(super) fn result_variable(&self) -> Variable {
        Variable::new(self.source.program.variables.len() + self.source.calls.len())
    }

    pub(super) fn is_reachable(&self, variable: Variable) -> bool {
        self.source.bindings.contains_key(&variable) || self.source.is_visible(variable)
    }

    pub(super) fn bind_outer_variables(&mut self, assigned: BTreeSet<Variable>) -> Modelled<()> {
        if self.source.region.standalone && self.source.region.function.result.number().is_some() {
            let result = self.result_variable();
            self.bind(
                result,
                self.source.region.function.result.clone(),
                Some(Base::Copy(result).into()),
                true,
            )?;
        }
        for variable in assigned {
            if !self.source.is_visible(variable) {
                continue;
            }
            let info = &self.source.program.variables[variable];
            let (read, kept) =
                (self.source.is_live(variable, Point::Before), self.source.is_live(variable, Point::After));
            let resident = self.source.is_resident(variable);
            let storage = match info.ty {
                Type::Pointer(_) if info.exposed => {
                    return Err(self.declined(
                        format!("it changes the pointer `{}`, whose address is taken", info.name),
                        None,
                    ));
                }
                Type::Pointer(_) => None,
                _ if resident => Some(self.address_of_outer(variable)?),
                _ if read || kept => Some(Base::Copy(variable).into()),
                _ => Some(self.new_local(info.name)),
            };
            self.bind(variable, info.ty.clone(), storage, kept)?;
            if resident && matches!(info.ty, Type::Pointer(_)) {
                let address = self.address_of_outer(variable)?;
                let value = self.load(address, &info.ty)?;
                self.remember(variable, Some(value));
            } else if read && !resident && info.ty.number().is_none_or(|ty| !ty.is_float()) {
                let value = self.value_on_entry(variable)?;
                self.remember(variable, Some(value));
            }
        }
        Ok(())
    }

    pub(super) fn bind(
        &mut self,
        variable: Variable,
        ty: Type<'a>,
        storage: Option<Pointer>,
        kept: bool,
    ) -> Modelled<()> {
        if let Some((storage, ty)) = storage.as_ref().zip(ty.number())
            && !self.lessons.untracked.contains(&variable)
        {
            let cell = self.element(storage, ty)?;
            self.cells.insert(cell.array, kept);
        }
        self.source.bindings.insert(variable, Binding { ty, storage, known: None, choice: None });
        Ok(())
    }

    /// Gives a variable new storage of the nest's own, with no value yet.
    pub(super) fn declare(&mut self, variable: Variable, ty: &Type<'a>) -> Modelled<()> {
        let storage =
            (!matches!(ty, Type::Pointer(_))).then(|| self.new_local(self.source.variable_name(variable)));
        self.bind(variable, ty.clone(), storage, false)
    }

    pub(super) fn remember(&mut self, variable: Variable, known: Option<Value>) {
        let tracked = !self.lessons.untracked.contains(&variable);
        if let Some(binding) = self.source.bindings.get_mut(&variable) {
            (binding.known, binding.choice) = (known.filter(|_| tracked), None);
        }
    }

    fn hidden(&self, variable: Variable) -> Box<crate::Declined> {
        let name = self.source.variable_name(variable);
        self.declined(
            format!("`{name}` cannot be named where the nest starts"),
            Some("declare it before the nest"),
        )
    }

    fn address_of_outer(&mut self, variable: Variable) -> Modelled<Pointer> {
        if !self.source.is_visible(variable) || self.source.region.standalone {
            return Err(self.hidden(variable));
        }
        let name = self.source.variable_name(variable);
        if self.source.is_copied_into_tasks(variable) {
            return Err(self.declined(
                format!("it shares `{name}` with OpenMP tasks"),
                Some("work on a copy that no task names"),
            ));
        }
        Ok(Base::Entry(self.values.intern(Source::Address(variable), ir::Type::U64, |_| name.to_owned()))
            .into())
    }

    fn value_on_entry(&mut self, variable: Variable) -> Modelled<Value> {
        let info = &self.source.program.variables[variable];
        if !self.source.is_visible(variable) || self.source.region.standalone && info.file_scope {
            return Err(self.hidden(variable));
        }
        let ty = info.ty.number().unwrap_or(ir::Type::U64);
        let param = self.values.intern(Source::Variable(variable), ty, |_| info.name.to_owned());
        Ok(match info.ty {
            Type::Pointer(_) => Value::Pointer(Base::Entry(param).into()),
            _ => Value::Number(self.number(self.values.expr(param), Some(Index::exact(param)))),
        })
    }

    pub(super) fn storage_of(&mut self, variable: Variable) -> Modelled<Pointer> {
        match self.source.bindings.get(&variable) {
            Some(Binding { storage: Some(storage), .. }) => Ok(storage.clone()),
            Some(_) => Err(self.blocked("takes the address of a pointer that changes in the nest", None)),
            None => self.address_of_outer(variable),
        }
    }

    pub(super) fn read(&mut self, variable: Variable) -> Modelled<Value> {
        if let Some(Binding { known: Some(known), .. }) = self.source.bindings.get(&variable) {
            return Ok(known.clone());
        }
        if let Some(constant) = self.constant_value(variable) {
            return Ok(constant);
        }
        match self.source.bindings.get(&variable).cloned() {
            Some(_) if self.source.search.is_some() && !self.in_trial => Err(self.carries(variable)),
            Some(Binding { storage: Some(storage), ty, .. }) => match ty.number() {
                Some(ty) => Ok(Value::Number(Number {
                    expr: ir::Expr::load(ty, self.element(&storage, ty)?),
                    index: None,
                })),
                None => self.load(storage, &ty),
            },
            Some(_) => {
                self.lessons.has_choices = true;
                let name = self.source.variable_name(variable);
                Err(self.declined(
                    format!("the pointer `{name}` does not move by a fixed step"),
                    Some("compute it from the loop counters"),
                ))
            }
            None => {
                let info = &self.source.program.variables[variable];
                if let Type::Opaque(..) = info.ty {
                    return Err(self.unmodelled(&info.ty));
                }
                if info.ty.is_scalar() && (!self.source.is_resident(variable) || info.is_const()) {
                    return self.product_value(variable).map_or_else(|| self.value_on_entry(variable), Ok);
                }
                let address = self.address_of_outer(variable)?;
                self.load(address, &info.ty)
            }
        }
    }

    /// `value` has the variable's type. Gives the value of the assignment.
    pub(super) fn write(&mut self, variable: Variable, value: Value) -> Modelled<Value> {
        let Some(Binding { ty, storage, .. }) = self.source.bindings.get(&variable).cloned() else {
            let ty = &self.source.program.variables[variable].ty;
            let address =
                if ty.is_scalar() { Err(self.hidden(variable)) } else { self.address_of_outer(variable) }?;
            return self.store(&address, value, ty);
        };
        let known = match (value, storage) {
            // A search stores nothing, so what an expression loads stays as it is.
            (Value::Number(number), _) if self.source.search.is_some() => Value::Number(unfused(number)),
            (Value::Number(mut number), Some(storage)) => {
                if self.source.reductions.contains(&variable) {
                    let cell = ir::Expr::load(number.expr.ty, self.element(&storage, number.expr.ty)?);
                    allow_reordering(&mut number.expr, &cell);
                }
                let cell = ir::Expr::load(number.expr.ty, self.store_number(&storage, number.expr.clone())?);
                if number.expr.ty.is_float()
                    || reads_memory(&number.expr)
                    || operations(&number.expr) > LONGEST_REPEATED
                {
                    number.expr = cell;
                }
                Value::Number(number)
            }
            (value, Some(storage)) => return self.store(&storage, value, &ty),
            (value, None) => value,
        };
        self.remember(variable, Some(known.clone()));
        Ok(known)
    }

    pub(super) fn define(&mut self, variable: Variable, initializer: Option<&Expr<'a>>) -> Modelled<()> {
        let info = &self.source.program.variables[variable];
        if !(info.automatic || info.is_const() && initializer.is_some()) {
            return Ok(());
        }
        if let Type::Opaque(..) = info.ty.element() {
            return Err(self.unmodelled(&info.ty));
        }
        self.declare(variable, &info.ty)?;
        let Some(initializer) = initializer else { return Ok(()) };
        if matches!(initializer.kind, ExprKind::List(_)) {
            let storage = self.storage_of(variable)?;
            if let Base::Local(local) = storage.base {
                self.locals[local].variable = Some(variable);
            }
            return self.initialize(storage, &info.ty, Some(initializer));
        }
        self.assigning_each_way(&info.ty, initializer, &|modeller| {
            modeller.sequence_call(initializer);
            let value = modeller.converted_value(initializer, &info.ty)?;
            modeller.source.at = initializer.tokens.clone();
            modeller.write(variable, value).map(drop)
        })?;
        if self.constant_value(variable).is_some() {
            self.remember(variable, None);
        }
        Ok(())
    }

    pub(super) fn pointer_exits(&mut self) -> Modelled<Vec<(Variable, ir::Expr)>> {
        let mut exits = Vec::new();
        for (variable, binding) in self.source.bindings.clone() {
            let outer = self.source.program.variables.is_valid(variable) && self.source.is_visible(variable);
            let is_stored = binding.storage.is_some() || self.source.stored_pointers.contains(&variable);
            if is_stored || !outer || !self.source.is_live(variable, Point::After) {
                continue;
            }
            let end = if let Some(Value::Pointer(end)) = &binding.known { Some(end) } else { None };
            let Some((end, address)) = end.and_then(|end| Some((end, self.address(end)?))) else {
                let name = self.source.variable_name(variable);
                let reason =
                    format!("the pointer `{name}` is used after the nest, where its value is not known");
                return Err(self.declined(reason, Some("declare it inside the loop")));
            };
            self.assume_all(&end.needs)?;
            exits.push((variable, address));
        }
        Ok(exits)
    }
}

/// Marks the sums or products that lead from the top of `value` down to the accumulator.
fn allow_reordering(value: &mut ir::Expr, accumulator: &ir::Expr) -> bool {
    if value == accumulator {
        return true;
    }
    let float = value.ty.is_float();
    let ir::ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), permissions, a, b) =
        &mut value.kind
    else {
        return false;
    };
    let found = allow_reordering(a, accumulator) || *op != BinaryOp::Sub && allow_reordering(b, accumulator);
    permissions.reassociate |= found && float;
    found
}
