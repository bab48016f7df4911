//! C's types in memory: sizes, members, copies and initializers.

use nestwise_ir as ir;

use super::Modeller;
use super::complex::places_of_parts;
use crate::build::Modelled;
use crate::build::entry::Source;
use crate::build::memory::AFFINE_REMEDY;
use crate::build::poly::Poly;
use crate::build::value::{Index, Number, Pointer, Value};
use crate::c::syntax::ast::{Expr, ExprKind, Syntax};
use crate::c::syntax::types::{Length, Record, Type};
use crate::limits;

impl<'t, 'a> Modeller<'t, 'a> {
    pub(super) fn unmodelled(&self, ty: &Type) -> Box<crate::Declined> {
        let what =
            if let Type::Opaque(what, _) = ty.element() { what } else { "a type that is not modelled" };
        self.blocked(&format!("involves {what}"), None)
    }

    pub(super) fn size_of(&mut self, ty: &Type<'a>) -> Modelled<Poly> {
        if let Type::Array(element, length) = ty {
            return Ok(self.length(length)? * self.size_of(element)?);
        }
        if let Type::Record(record) = ty {
            self.source.records.entry(*record).or_default();
        }
        let layout = ty.layout(&self.source.program.records);
        Ok(i128::from(layout.ok_or_else(|| self.blocked("involves a type of unknown size", None))?.bytes)
            .into())
    }

    pub(super) fn length(&mut self, length: &Length<'a>) -> Modelled<Poly> {
        let length = match length {
            Length::Fixed(length) => return Ok(i128::from(*length).into()),
            Length::Variable(length) => length,
            Length::Unknown => return Err(self.blocked("involves an array of unknown length", None)),
        };
        let changed = Syntax::Expr(&length.expr).any(&mut |node| match node.expr_kind() {
            Some(ExprKind::Variable(variable)) => {
                !self.source.program.variables[*variable].is_fixed() || !self.is_reachable(*variable)
            }
            kind => matches!(kind, Some(ExprKind::Deref(_) | ExprKind::Call(..))),
        });
        if !changed {
            let number = self.number_of(&length.expr)?;
            if let Some(known) = self.exact(&number).filter(|known| !known.poly.varies()) {
                self.assume_all(&known.needs)?;
                return Ok(known.poly);
            }
        }
        match length.witness.get() {
            Some(&(variable, stars))
                if self.source.is_visible(variable) && !self.source.region.standalone =>
            {
                let name = |_: &_| self.source.program.quote(length.expr.tokens.clone());
                Ok(self.values.intern(Source::Length(variable, stars), ir::Type::I64, name).into())
            }
            _ => Err(self.blocked("involves an array whose length changes in the nest", None)),
        }
    }

    /// `pointer + count`, for a pointer to `pointee`.
    pub(super) fn advance(
        &mut self,
        pointer: Pointer,
        count: Number,
        pointee: &Type<'a>,
    ) -> Modelled<Pointer> {
        // Addresses wrap at 64 bits too, so a wider index need not be exact.
        let known = if count.expr.ty.bytes() == 8 { count.index } else { self.exact(&count) };
        let known = match known {
            Some(known) => known,
            None if self.in_trial => Index::exact(self.placeholder()),
            None => {
                self.lessons.has_choices = true;
                return Err(self.blocked("has a subscript that is not affine", Some(AFFINE_REMEDY)));
            }
        };
        let mut pointer = pointer.advanced(known.poly, self.size_of(pointee)?);
        pointer.needs.extend(known.needs);
        Ok(pointer)
    }

    pub(super) fn member(&mut self, whole: Pointer, record: Record, field: usize) -> Modelled<Pointer> {
        let info = &self.source.program.records[record];
        if info.overlaid {
            return Err(self.blocked("is a member of a union", None));
        }
        let offset =
            info.fields[field].offset.ok_or_else(|| self.blocked("has an offset that is not known", None))?;
        self.source.records.entry(record).or_default().insert(field);
        Ok(whole.at_member(info.layout.map_or(0, |layout| layout.bytes), offset))
    }

    /// The value of the object at `pointer`.
    pub(super) fn load(&mut self, pointer: Pointer, ty: &Type<'a>) -> Modelled<Value> {
        match ty {
            Type::Array(element, _) => Ok(Value::Pointer(pointer.decayed(self.size_of(element)?))),
            Type::Record(_) => Ok(Value::Record(pointer)),
            Type::Complex(part) => self.load_complex(pointer, *part),
            Type::Pointer(_) => self.load_pointer(pointer).map(Value::Pointer),
            _ => self.number_at(&pointer, ty.number().ok_or_else(|| self.unmodelled(ty))?).map(Value::Number),
        }
    }

    fn number_at(&mut self, pointer: &Pointer, ty: ir::Type) -> Modelled<Number> {
        self.table_entry(pointer, ty).map_or_else(|| self.load_number(pointer, ty), Ok)
    }

    /// `value` has the type of the object. Gives the value of the assignment.
    pub(super) fn store(&mut self, pointer: &Pointer, value: Value, ty: &Type<'a>) -> Modelled<Value> {
        match value {
            Value::Number(number) => {
                let ty = number.expr.ty;
                let target = self.store_number(pointer, number.expr)?;
                Ok(Value::Number(Number { expr: ir::Expr::load(ty, target), index: number.index }))
            }
            Value::Complex(parts) => self.store_complex(pointer.clone(), *parts),
            Value::Record(source) => {
                for ((to, ty), (from, _)) in
                    self.leaves(pointer.clone(), ty)?.into_iter().zip(self.leaves(source, ty)?)
                {
                    let value = self.number_at(&from, ty)?;
                    self.store_number(&to, value.expr)?;
                }
                Ok(Value::Record(pointer.clone()))
            }
            Value::Pointer(_) => Err(self.blocked("stores a pointer in memory", None)),
            Value::Void => Err(self.unmodelled(ty)),
        }
    }

    /// The numbers that a small struct or array is made of, in order.
    pub(super) fn leaves(&mut self, whole: Pointer, ty: &Type<'a>) -> Modelled<Vec<(Pointer, ir::Type)>> {
        let mut leaves = Vec::new();
        if let Some(number) = ty.number() {
            return Ok(vec![(whole, number)]);
        }
        for (part, ty) in self.parts(whole, ty, None)? {
            leaves.extend(self.leaves(part, &ty)?);
            if leaves.len() > limits::COPIED_NUMBERS {
                return Err(self.blocked(
                    "copies a large struct",
                    Some("copy its members in a loop, or pass a pointer to it"),
                ));
            }
        }
        Ok(leaves)
    }

    /// The members of a struct, or the elements of an array; `listed` is the length if the type has none.
    fn parts(
        &mut self,
        whole: Pointer,
        ty: &Type<'a>,
        listed: Option<usize>,
    ) -> Modelled<Vec<(Pointer, Type<'a>)>> {
        let (element, length) = match (ty, listed) {
            (Type::Record(record), _) => {
                let fields = self.source.program.records[*record].fields.iter().enumerate();
                return fields
                    .map(|(at, field)| Ok((self.member(whole.clone(), *record, at)?, field.ty.clone())))
                    .collect();
            }
            (Type::Complex(part), None) => {
                return Ok(places_of_parts(whole, *part).map(|place| (place, Type::Number(*part))).into());
            }
            (Type::Array(element, Length::Fixed(length)), _) => (element, *length as usize),
            (Type::Array(element, Length::Unknown), Some(listed)) => (element, listed),
            _ => return Err(self.blocked("copies something other than numbers", None)),
        };
        if length > limits::COPIED_NUMBERS {
            return Err(self.blocked("fills or copies a large array", None));
        }
        let stride = self.size_of(element)?;
        let at = |index: usize| {
            whole.clone().decayed(stride.clone()).advanced((index as i128).into(), stride.clone())
        };
        Ok((0..length).map(|index| (at(index), Type::clone(element))).collect())
    }

    /// Without an initializer, writes zeros.
    pub(super) fn initialize(
        &mut self,
        whole: Pointer,
        ty: &Type<'a>,
        value: Option<&Expr<'a>>,
    ) -> Modelled<()> {
        let items = match value.map(|value| (value, &value.kind)) {
            Some((_, ExprKind::List(items))) if ty.is_scalar() => {
                return self.initialize(whole, ty, items.first());
            }
            Some((_, ExprKind::List(items))) => &items[..],
            Some((_, ExprKind::Integer(0))) | None => &[],
            Some((value, _)) => {
                let value = self.converted_value(value, ty)?;
                return self.store(&whole, value, ty).map(drop);
            }
        };
        let zeros = items.iter().all(|item| matches!(item.kind, ExprKind::Integer(0)));
        match ty {
            Type::Bool | Type::Number(_) => {
                let ty = ty.number().ok_or_else(|| self.unmodelled(ty))?;
                self.store_number(&whole, ir::Expr { ty, kind: ir::ExprKind::Constant(0) }).map(drop)
            }
            Type::Complex(part) if zeros => {
                self.store_complex(whole, [0.0; 2].map(|zero| ir::Expr::float(*part, zero))).map(drop)
            }
            Type::Array(element, length @ Length::Fixed(count)) if zeros && !self.has_components(*count) => {
                let (count, stride) = (self.length(length)?, self.size_of(element)?);
                self.counted_loop(&count, |modeller, index| {
                    modeller.initialize(
                        whole.clone().decayed(stride.clone()).advanced(index, stride.clone()),
                        element,
                        None,
                    )
                })
            }
            _ => {
                let parts = self.parts(whole, ty, Some(items.len()))?;
                let braced = |(item, part): (&Expr, &(Pointer, Type))| {
                    part.1.is_scalar()
                        || part.1.is_complex()
                        || matches!(item.kind, ExprKind::List(_))
                        || matches!(item.ty, Type::Record(_))
                };
                if !zeros && (items.len() > parts.len() || !items.iter().zip(&parts).all(braced)) {
                    return Err(
                        self.blocked("leaves out inner braces", Some("brace each inner array or struct"))
                    );
                }
                let mut items = items.iter();
                parts.into_iter().try_for_each(|(part, ty)| self.initialize(part, &ty, items.next()))
            }
        }
    }
}
