//! Pointers, and the loads and stores made through them.

use cranelift_entity::EntityRef;
use nestwise_ir::{self as ir, Access, Affine, Array, Atom, BinaryOp, Cond, Statement};

use super::context::Scope;
use super::draft::Step;
use super::integers::{converted, plain};
use super::poly::{Poly, affine_varies};
use super::value::{Base, Dimension, Index, Number, Place, Pointer, Table, Value, bytes};
use super::{DraftCounter, LocalInfo, Modelled, Modeller};
use crate::entry::{Source, test};
use crate::limits;
use crate::syntax::ast::{Expr, ExprKind, Syntax};
use crate::syntax::types::{Length, Record, Type};

const POINTER_BYTES: i128 = 8;
const AFFINE_REMEDY: &str = "index by loop counters, by values that the nest does not change, or by an index array that it always reads";

impl<'t, 'a> Modeller<'t, 'a> {
    pub(super) fn new_local(&mut self, name: &str) -> Pointer {
        self.locals.push(LocalInfo {
            name: name.to_owned(),
            variable: None,
            fresh_in: self.context.innermost_counter(),
        });
        Base::Local(self.locals.len() - 1).into()
    }

    /// Stands for a value that a trial does not know.
    pub(super) fn placeholder(&mut self) -> Poly {
        self.counters.push(DraftCounter::default()).into()
    }

    pub(super) fn place_type(&self, array: Array) -> ir::Type {
        let (Place::Element(_, ty) | Place::Indices { ty, .. }) = &self.places[array.index()];
        *ty
    }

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
            self.records.entry(*record).or_default();
        }
        let layout = ty.layout(&self.program.records);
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
                !self.program.variables[*variable].is_fixed() || !self.is_reachable(*variable)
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
            Some(&(variable, stars)) if self.is_visible(variable) && !self.region.standalone => {
                let name = |_: &_| self.program.quote(length.expr.tokens.clone());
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
            None => return Err(self.blocked("has a subscript that is not affine", Some(AFFINE_REMEDY))),
        };
        let mut pointer = pointer.advanced(known.poly, self.size_of(pointee)?);
        pointer.needs.extend(known.needs);
        Ok(pointer)
    }

    pub(super) fn member(&mut self, whole: Pointer, record: Record, field: usize) -> Modelled<Pointer> {
        let info = &self.program.records[record];
        if info.overlaid {
            return Err(self.blocked("is a member of a union", None));
        }
        let offset =
            info.fields[field].offset.ok_or_else(|| self.blocked("has an offset that is not known", None))?;
        self.records.entry(record).or_default().insert(field);
        Ok(whole.at_member(info.layout.map_or(0, |layout| layout.bytes), offset))
    }

    /// `a - b` in bytes.
    pub(super) fn distance(&mut self, a: &Pointer, b: &Pointer) -> Modelled<Index> {
        let mut poly = a.offset() - b.offset();
        match (&a.base, &b.base) {
            (a, b) if a == b => {}
            (Base::Entry(a), Base::Entry(b)) => {
                let apart = plain(BinaryOp::Sub, self.values.expr(*a), self.values.expr(*b));
                poly = poly + self.computed(converted(apart, ir::Type::I64));
            }
            _ => return Err(self.blocked("compares pointers into different arrays", None)),
        }
        Ok(Index { poly, exact: true, needs: [&a.needs[..], &b.needs].concat() })
    }

    pub(super) fn select_pointer(
        &mut self,
        cond: &Cond,
        then: &Pointer,
        otherwise: &Pointer,
    ) -> Option<Pointer> {
        let base = match (&then.base, &otherwise.base) {
            (a, b) if a == b => a.clone(),
            (Base::Row(a, then), Base::Row(b, otherwise)) if a == b => {
                let row = self.select_poly(cond, &then.into(), &otherwise.into())?;
                Base::Row(a.clone(), self.affine(&row)?)
            }
            _ => return self.select_buffer(cond, then, otherwise),
        };
        if then.member != otherwise.member || !then.needs.is_empty() || !otherwise.needs.is_empty() {
            return None;
        }
        let longer = if then.dimensions.len() < otherwise.dimensions.len() { otherwise } else { then };
        let mut dimensions = longer.dimensions.clone();
        for (at, dimension) in dimensions.iter_mut().enumerate() {
            let index = |pointer: &Pointer| match pointer.dimensions.get(at) {
                Some(own) => (own.stride == dimension.stride).then(|| own.index.clone()),
                None => Some(Poly::default()),
            };
            dimension.index = self.select_poly(cond, &index(then)?, &index(otherwise)?)?;
        }
        Some(Pointer { base, dimensions, member: then.member, needs: Vec::new() })
    }

    fn select_buffer(&mut self, cond: &Cond, then: &Pointer, otherwise: &Pointer) -> Option<Pointer> {
        let (a, b) = (self.address_param(then)?, self.address_param(otherwise)?);
        let chosen = ir::Expr::select(test(cond.clone()), self.values.expr(a), self.values.expr(b));
        if self.is_invariant(&chosen) {
            return Some(Base::Entry(self.computed(chosen)).into());
        }
        let row = Affine::select(cond.clone(), i64::from(a > b).into(), i64::from(a < b).into());
        Some(Base::Row(Table::Built(vec![a.min(b), a.max(b)]), row).into())
    }

    pub(super) fn written_key(pointer: &Pointer) -> (Base, i64) {
        let base = match &pointer.base {
            Base::Row(table, _) => Base::Row(table.clone(), Affine::default()),
            base => base.clone(),
        };
        (base, pointer.member_offset())
    }

    pub(super) fn is_written(&self, pointer: &Pointer) -> bool {
        self.lessons.written.contains(&Self::written_key(pointer))
    }

    pub(super) fn element(&mut self, pointer: &Pointer, ty: ir::Type) -> Modelled<Access> {
        self.assume_all(&pointer.needs)?;
        let offset = pointer.offset();
        if !self.in_trial && (offset.split().is_none() || !offset.is_tame()) {
            return Err(self.blocked("has a subscript that is not affine", Some(AFFINE_REMEDY)));
        }
        if let Base::Local(_) = pointer.base {
            self.stay_in_rows(pointer)?;
        }
        Ok(self.access(Place::Element(Pointer { needs: Vec::new(), ..pointer.clone() }, ty), Vec::new()))
    }

    /// No guard looks at an array of the nest's own, so its rows must be known not to overflow.
    fn stay_in_rows(&mut self, pointer: &Pointer) -> Modelled<()> {
        let strange = |dimension: &Dimension| !dimension.declared || !dimension.index.is_affine();
        if !self.in_trial && pointer.dimensions.iter().any(strange) {
            return Err(
                self.blocked("reshapes an array that is declared in the nest", Some("declare it outside"))
            );
        }
        let (outer, inner) = pointer.around_member();
        for pair in outer.windows(2).chain(inner.windows(2)) {
            let length =
                pair[0].stride.divide_exactly(&pair[1].stride).and_then(|length| self.affine(&length));
            if let Some((length, index)) = length.zip(self.affine(&pair[1].index)) {
                self.assume(&Cond::all([Cond::non_negative(index.clone()), Cond::less(index, length)]))?;
            }
        }
        Ok(())
    }

    /// The value of the object at `pointer`.
    pub(super) fn load(&mut self, pointer: Pointer, ty: &Type<'a>) -> Modelled<Value> {
        match ty {
            Type::Array(element, _) => Ok(Value::Pointer(pointer.decayed(self.size_of(element)?))),
            Type::Record(_) => Ok(Value::Record(pointer)),
            Type::Pointer(_) => self.load_pointer(pointer).map(Value::Pointer),
            _ => {
                self.load_number(&pointer, ty.number().ok_or_else(|| self.unmodelled(ty))?).map(Value::Number)
            }
        }
    }

    fn load_number(&mut self, pointer: &Pointer, ty: ir::Type) -> Modelled<Number> {
        if let Some(constant) = self.table_entry(pointer, ty) {
            return Ok(constant);
        }
        // An element of a float array may be the same memory as an array that is written in place.
        let scalar = pointer.around_member().1.is_empty();
        if (scalar || !ty.is_float())
            && let Some(memory) = self.load_on_entry(pointer, ty)?
        {
            return Ok(self.number(self.values.expr(memory), Some(Index::exact(memory))));
        }
        let expr = ir::Expr::load(ty, self.element(pointer, ty)?);
        let known = if ty.is_float() { None } else { self.indirect(pointer, ty) };
        Ok(Number { expr, index: known })
    }

    /// An element of an index array.
    fn indirect(&mut self, pointer: &Pointer, ty: ir::Type) -> Option<Index> {
        let Base::Entry(base) = pointer.base else { return None };
        let conditional =
            self.context.scopes.iter().any(|scope| matches!(scope, Scope::Data | Scope::Operand(_)));
        if conditional || self.is_written(pointer) {
            return None;
        }
        let (outer, inner) = pointer.around_member();
        let selects_records = bytes(outer).varies();
        let stride =
            if selects_records { outer.last()?.stride.as_constant()? } else { i128::from(ty.bytes()) };
        let moving = bytes(if selects_records { outer } else { inner });
        let moving =
            moving.filter(|monomial, _| monomial.len() < 2 || monomial.iter().any(super::poly::varies));
        let address = Some(pointer.offset() - moving.clone()).filter(|address| !address.varies())?;
        let (by_rows, along_row) = (
            moving.filter(|monomial, _| monomial.len() > 1),
            moving.filter(|monomial, _| monomial.len() < 2),
        );
        let (mut subscripts, mut row) =
            (vec![self.affine(&along_row.divide_exactly(&stride.into())?)?], None);
        if !by_rows.is_zero() {
            let (counter, bytes) = self.row_of_indices(&by_rows, &subscripts[0])?;
            subscripts.insert(0, counter.into());
            row = Some(self.invariant_param(&bytes));
        }
        let access =
            self.access(Place::Indices { base, address, row, stride: stride as i64, ty }, subscripts);
        Some(Index::exact(Atom::Load(Box::new(access))))
    }

    /// The counter that picks a row and the row's length, if the guard may inspect the indices as a rectangle.
    fn row_of_indices(&self, by_rows: &Poly, column: &Affine) -> Option<(ir::Counter, Poly)> {
        let is_fixed_loop = |scope: &Scope| match scope {
            Scope::Loop { first, last: Some(last), .. } => !affine_varies(first) && !affine_varies(last),
            _ => false,
        };
        let mut factors = by_rows.split()?.0;
        let (Atom::Counter(counter), bytes) = factors.pop_first()? else { return None };
        let is_rectangle = factors.is_empty() && column.is_linear() && !column.mentions(counter);
        (is_rectangle && self.context.scopes.iter().all(is_fixed_loop)).then_some((counter, bytes))
    }

    fn load_pointer(&mut self, pointer: Pointer) -> Modelled<Pointer> {
        let row = self.row(&pointer);
        if let Some((table, row)) = row.filter(|(table, _)| self.lessons.tables.contains(table)) {
            if self.context.under_data_condition() && !self.context.tables.contains(&table) && !self.in_trial
            {
                return Err(self.blocked("reads a table of pointers only under a condition on data", None));
            }
            self.assume_all(&pointer.needs)?;
            self.context.tables.push(table);
            return Ok(Base::Row(Table::Memory(table), row).into());
        }
        match self.load_on_entry(&pointer, ir::Type::U64)? {
            Some(memory) => Ok(Base::Entry(memory).into()),
            None if self.in_trial => Ok(self.new_local("")),
            None if self.address(&pointer).is_some() => Err(self.blocked(
                "is a pointer that is read only under a condition",
                Some("copy it to a local variable before the loop"),
            )),
            None => Err(self
                .blocked("is a pointer that differs between iterations and is not a row of one table", None)),
        }
    }

    /// The table of pointers that `pointer` points into, and the row.
    fn row(&mut self, pointer: &Pointer) -> Option<(ir::Param, Affine)> {
        let Base::Entry(base) = pointer.base else { return None };
        let inside = bytes(pointer.around_member().1);
        let start = Some(pointer.offset() - inside.clone()).filter(|start| !start.varies())?;
        let row = self.affine(&inside.divide_exactly(&POINTER_BYTES.into())?)?;
        let table = self.computed(self.offset_address(base, &start));
        if inside.varies() {
            self.lessons.tables.insert(table);
        }
        Some((table, row))
    }

    /// `value` has the type of the object. Gives the value of the assignment.
    pub(super) fn store(&mut self, pointer: &Pointer, value: Value, ty: &Type<'a>) -> Modelled<Value> {
        match value {
            Value::Number(number) => {
                let ty = number.expr.ty;
                let target = self.store_number(pointer, number.expr)?;
                Ok(Value::Number(Number { expr: ir::Expr::load(ty, target), index: number.index }))
            }
            Value::Record(source) => {
                for ((to, ty), (from, _)) in
                    self.leaves(pointer.clone(), ty)?.into_iter().zip(self.leaves(source, ty)?)
                {
                    let value = self.load_number(&from, ty)?;
                    self.store_number(&to, value.expr)?;
                }
                Ok(Value::Record(pointer.clone()))
            }
            Value::Pointer(_) => Err(self.blocked("stores a pointer in memory", None)),
            Value::Void => Err(self.unmodelled(ty)),
        }
    }

    pub(super) fn store_number(&mut self, pointer: &Pointer, value: ir::Expr) -> Modelled<Access> {
        if self.replicated.is_some_and(|own| !matches!(pointer.base, Base::Local(local) if local >= own)) {
            return Err(
                self.blocked("is run by every thread of an OpenMP team", Some("put it under `omp for`"))
            );
        }
        if matches!(pointer.base, Base::Entry(_) | Base::Row(..)) {
            self.lessons.written.insert(Self::written_key(pointer));
        }
        if let Base::Row(Table::Built(rows), _) = &pointer.base {
            self.lessons.written.extend(rows.iter().map(|&row| (Base::Entry(row), pointer.member_offset())));
        }
        let target = self.element(pointer, value.ty)?;
        self.steps.push(Step::Assign(Statement {
            when: None,
            target: target.clone(),
            value,
            line: self.line(),
        }));
        Ok(target)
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
                return Err(self.blocked("copies a large struct", Some("pass a pointer to it")));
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
                let fields = self.program.records[*record].fields.iter().enumerate();
                return fields
                    .map(|(at, field)| Ok((self.member(whole.clone(), *record, at)?, field.ty.clone())))
                    .collect();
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
