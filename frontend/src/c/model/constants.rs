//! What the initializer of a variable that never changes says about its value.

use nestwise_ir as ir;

use super::Modeller;
use crate::arithmetic;
use crate::build::Modelled;
use crate::build::entry::Source;
use crate::build::value::{Base, Number, Pointer, Value};
use crate::c::syntax::ast::{Expr, ExprKind, Syntax, Variable, VariableInfo};
use crate::c::syntax::types::Type;

impl<'t, 'a> Modeller<'t, 'a> {
    /// The value of a number that is initialized with a constant.
    pub(super) fn constant_value(&mut self, variable: Variable) -> Option<Value> {
        let info = self.fixed_number(variable)?;
        self.constant(info.initializer.as_deref()?, &info.ty, variable).map(Value::Number)
    }

    /// The value of an integer declared as a product, such as `int plane = nx * ny`, in terms of its factors.
    /// As one unknown it would fit no shape that `(k * ny + j) * nx` has.
    pub(super) fn product_value(&mut self, variable: Variable) -> Option<Value> {
        let info = self.fixed_number(variable).filter(|info| info.automatic)?;
        let is_fixed_integer = |other: &VariableInfo| other.ty.number().is_some_and(|ty| !ty.is_float());
        let number = self.evaluated(info.initializer.as_deref()?, &info.ty, variable, is_fixed_integer)?;
        let is_product = number.index.as_ref().is_some_and(|known| known.poly.degree() > 1);
        is_product.then_some(Value::Number(number))
    }

    /// An element of a `const` array, at constant subscripts.
    pub(super) fn table_entry(&mut self, pointer: &Pointer, ty: ir::Type) -> Option<Number> {
        let table = match pointer.base {
            Base::Entry(base) if let Source::Address(variable) = self.values.source(base) => Some(*variable),
            Base::Local(local) => self.locals[local].variable,
            _ => None,
        };
        let table = table.filter(|&table| pointer.member.is_none() && self.is_table(table))?;
        let info = &self.source.program.variables[table];
        let (mut item, mut item_type) = (info.initializer.as_deref()?, &info.ty);
        for dimension in &pointer.dimensions {
            let (ExprKind::List(items), Type::Array(element, _)) = (&item.kind, item_type) else {
                return None;
            };
            let is_braced = |item: &Expr| matches!(item.kind, ExprKind::List(_)) != element.is_scalar();
            if !dimension.declared
                || !items.iter().all(is_braced)
                || self.size_of(element).ok()? != dimension.stride
            {
                return None;
            }
            (item, item_type) = (items.get(usize::try_from(dimension.index.as_constant()?).ok()?)?, element);
        }
        (item_type.number() == Some(ty)).then(|| self.constant(item, item_type, table))?
    }

    fn fixed_number(&self, variable: Variable) -> Option<&'t VariableInfo<'a>> {
        self.source
            .program
            .variables
            .get(variable)
            .filter(|info| info.is_fixed() && info.ty.number().is_some())
    }

    fn constant(&mut self, initializer: &Expr<'a>, ty: &Type<'a>, of: Variable) -> Option<Number> {
        let number = self.evaluated(initializer, ty, of, |other| other.initializer.is_some())?;
        arithmetic::constant(&number.expr).map(|_| number)
    }

    /// The initializer's value, if it reads only earlier variables that are fixed and `usable`, and assumes nothing.
    fn evaluated(
        &mut self,
        initializer: &Expr<'a>,
        ty: &Type<'a>,
        of: Variable,
        usable: impl Fn(&VariableInfo) -> bool,
    ) -> Option<Number> {
        let is_open = Syntax::Expr(initializer).any(&mut |node| match node.expr_kind() {
            Some(&ExprKind::Variable(other)) => {
                let info = &self.source.program.variables[other];
                other >= of || !info.is_fixed() || !usable(info)
            }
            Some(ExprKind::Call(..) | ExprKind::Deref(_) | ExprKind::Assign(..) | ExprKind::Member(..)) => {
                true
            }
            kind => kind.is_none(),
        });
        let at = self.source.at.clone();
        let value: Option<Modelled<_>> =
            (!is_open).then(|| self.capture(|modeller| modeller.converted_value(initializer, ty)));
        self.source.at = at;
        match value?.ok()? {
            (Value::Number(number), steps) if steps.is_empty() => Some(number),
            _ => None,
        }
    }
}
