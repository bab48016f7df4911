//! Pointers, and the loads and stores made through them.

use cranelift_entity::EntityRef;
use nestwise_ir::{self as ir, Access, Affine, Array, Atom, BinaryOp, Cond, Statement};

use super::context::Scope;
use super::draft::Step;
use super::entry::test;
use super::integers::{converted, plain};
use super::poly::{Poly, affine_varies};
use super::value::{Base, Dimension, Index, Number, Place, Pointer, Table, bytes};
use super::{Builder, DraftCounter, Language, LocalInfo, Modelled};

const POINTER_BYTES: i128 = 8;
pub const AFFINE_REMEDY: &str = "index by loop counters, by values that the nest does not change, or by an index array that it always reads";

impl<L: Language> Builder<L> {
    pub(super) fn element_of(&self, access: &Access) -> Option<(&Pointer, ir::Type)> {
        match &self.places[access.array.index()] {
            Place::Element(pointer, ty) => Some((pointer, *ty)),
            Place::Indices { .. } => None,
        }
    }

    pub(super) fn is_fresh_in(&self, base: &Base, counter: ir::Counter) -> bool {
        matches!(base, Base::Local(local) if self.locals[*local].fresh_in == Some(counter))
    }

    pub fn new_local(&mut self, name: &str) -> Pointer {
        self.locals.push(LocalInfo {
            name: name.to_owned(),
            variable: None,
            fresh_in: self.context.innermost_counter(),
        });
        Base::Local(self.locals.len() - 1).into()
    }

    /// Stands for a value that a trial does not know.
    pub fn placeholder(&mut self) -> Poly {
        self.counters.push(DraftCounter::default()).into()
    }

    pub fn place_type(&self, array: Array) -> ir::Type {
        let (Place::Element(_, ty) | Place::Indices { ty, .. }) = &self.places[array.index()];
        *ty
    }

    /// `a - b` in bytes.
    pub fn distance(&mut self, a: &Pointer, b: &Pointer) -> Modelled<Index> {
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

    pub fn select_pointer(&mut self, cond: &Cond, then: &Pointer, otherwise: &Pointer) -> Option<Pointer> {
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

    pub fn written_key(pointer: &Pointer) -> (Base, i64) {
        let base = match &pointer.base {
            Base::Row(table, _) => Base::Row(table.clone(), Affine::default()),
            base => base.clone(),
        };
        (base, pointer.member_offset())
    }

    pub fn is_written(&self, pointer: &Pointer) -> bool {
        self.lessons.written.contains(&Self::written_key(pointer))
    }

    /// Whether it may load what a store at `pointer` changes, for all that the guard keeps apart.
    pub fn may_read(&self, expr: &ir::Expr, pointer: &Pointer) -> bool {
        let takes_turns = |pointer: &Pointer| matches!(pointer.base, Base::Row(Table::Built(_), _));
        let mut found = false;
        expr.visit(&mut |part| {
            if let ir::ExprKind::Load(access) = &part.kind
                && let Place::Element(read, ty) = &self.places[access.array.index()]
            {
                let is_same_base = Self::written_key(read).0 == Self::written_key(pointer).0;
                let is_next_member = read.offset() - pointer.offset() == i128::from(ty.bytes()).into();
                found |= takes_turns(read) || takes_turns(pointer) || is_same_base && !is_next_member;
            }
        });
        found
    }

    pub fn element(&mut self, pointer: &Pointer, ty: ir::Type) -> Modelled<Access> {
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

    pub fn load_number(&mut self, pointer: &Pointer, ty: ir::Type) -> Modelled<Number> {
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

    pub fn load_pointer(&mut self, pointer: Pointer) -> Modelled<Pointer> {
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

    pub fn store_number(&mut self, pointer: &Pointer, value: ir::Expr) -> Modelled<Access> {
        if let Some((complaint, remedy)) = self.source.forbids_store(&pointer.base) {
            return Err(self.blocked(complaint, Some(remedy)));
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
            line: self.source.line(),
        }));
        Ok(target)
    }
}
