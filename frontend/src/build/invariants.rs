//! Values that the host computes or loads on entry.
//!
//! A load is made on entry only under a condition that proves the original would make it. Where that
//! condition may miss a load that the original does make, the nest assumes that it did not miss.

use std::collections::BTreeSet;

use nestwise_ir::{Affine, Atom, BinaryOp, Comparison, Cond, Expr, ExprKind, Param, Type};

use super::context::{Scope, cond_any};
use super::entry::{Source, Values, test, visit_atoms};
use super::integers::plain;
use super::poly::{Poly, affine_varies};
use super::value::{Base, Pointer, Table, bytes};
use super::{Builder, Language, Modelled};

/// The inequalities that the condition of one load may have.
const LARGEST_CONDITION: usize = 64;

impl<L: Language> Builder<L> {
    pub fn is_invariant(&self, expr: &Expr) -> bool {
        let mut invariant = true;
        expr.visit(&mut |expr| invariant &= !matches!(expr.kind, ExprKind::Load(_) | ExprKind::Call(..)));
        visit_atoms(expr, &mut |atom| invariant &= !matches!(atom, Atom::Counter(_) | Atom::Load(_)));
        invariant
    }

    pub fn is_computed(&self, param: Param) -> bool {
        matches!(self.values.source(param), Source::Computed(_))
    }

    /// Named after the current expression.
    pub fn computed(&mut self, expr: Expr) -> Param {
        match expr {
            Expr { kind: ExprKind::Param(param), .. } => param,
            Expr { ty, .. } => self.values.intern(Source::Computed(expr), ty, |_| self.source.quote()),
        }
    }

    fn named(&mut self, expr: Expr, name: impl FnOnce(&Values) -> String) -> Param {
        match expr {
            Expr { kind: ExprKind::Param(param), .. } => param,
            Expr { ty, .. } => self.values.intern(Source::Computed(expr), ty, name),
        }
    }

    pub fn invariant_param(&mut self, poly: &Poly) -> Param {
        self.named(self.poly_expr(poly, Type::I64), |values| {
            let term = |(monomial, factor): (&Vec<Atom>, i128)| {
                let name = |atom: &Atom| match atom {
                    Atom::Param(param) => values.name(*param).to_owned(),
                    Atom::Max(a, b)
                        if let ([(Atom::Param(param), 1)], 0, Some(least)) =
                            (a.terms(), a.offset(), b.as_constant()) =>
                    {
                        format!("max({}, {least})", values.name(*param))
                    }
                    _ => "(...)".to_owned(),
                };
                let factor = (factor != 1 || monomial.is_empty()).then(|| factor.to_string());
                factor.into_iter().chain(monomial.iter().map(name)).collect::<Vec<_>>().join("*")
            };
            poly.terms().map(term).collect::<Vec<_>>().join(" + ")
        })
    }

    /// An invariant truth value as a condition.
    pub fn flag(&mut self, truth: Expr) -> Cond {
        Cond::less(0, self.computed(truth))
    }

    pub fn offset_address(&self, base: Param, offset: &Poly) -> Expr {
        plain(BinaryOp::Add, self.values.expr(base), self.poly_expr(offset, Type::U64))
    }

    /// The address, if the host can compute it. The pointer's needs are the caller's concern.
    pub fn address(&self, pointer: &Pointer) -> Option<Expr> {
        let offset = Some(pointer.offset()).filter(|offset| !offset.varies())?;
        let base = match &pointer.base {
            Base::Entry(base) => self.values.expr(*base),
            Base::Row(Table::Built(rows), row) if !affine_varies(row) => {
                let rows = rows
                    .iter()
                    .enumerate()
                    .rev()
                    .map(|(at, &address)| (at as i64, self.values.expr(address)));
                let choose = |later: (i64, Expr), (at, address): (i64, Expr)| {
                    (at, Expr::select(test(Cond::at_most(row.clone(), at)), address, later.1))
                };
                rows.reduce(choose)?.1
            }
            _ => return None,
        };
        Some(plain(BinaryOp::Add, base, self.poly_expr(&offset, Type::U64)))
    }

    pub fn address_param(&mut self, pointer: &Pointer) -> Option<Param> {
        let address = self.address(pointer).filter(|_| pointer.needs.is_empty())?;
        Some(self.computed(address))
    }

    /// What is at `pointer`, as a value read on entry, if the nest leaves it alone and it is safe to read.
    pub fn load_on_entry(&mut self, pointer: &Pointer, ty: Type) -> Modelled<Option<Param>> {
        let (Base::Entry(base), Some(address)) = (&pointer.base, self.address(pointer)) else {
            return Ok(None);
        };
        if self.source.is_standalone() || self.is_written(pointer) {
            return Ok(None);
        }
        self.assume_all(&pointer.needs)?;
        let memory = self.values.intern(Source::Memory(address.clone(), ty), ty, |_| self.source.quote());
        if self.in_trial || self.context.loaded.iter().any(|loaded| loaded.0 == memory) {
            return Ok(Some(memory));
        }
        let (outer, inner) = pointer.around_member();
        let holder = match pointer.member {
            Some(_) if inner.is_empty() => self.offset_address(*base, &bytes(outer)),
            _ => address.clone(),
        };
        let variable =
            if let Source::Address(variable) = self.values.source(*base) { Some(*variable) } else { None };
        let sibling = self.context.loaded.iter().find(|loaded| loaded.1 == holder).map(|loaded| loaded.0);
        let (cond, complete) = match sibling {
            _ if variable.is_some() && pointer.dimensions.is_empty() => (Cond::TRUE, true),
            Some(sibling) => (self.was_loaded(sibling), true),
            None => match self.reached(&address) {
                Some(reached) => reached,
                None => return Ok(None),
            },
        };
        self.values.loads.push((memory, cond));
        if !complete {
            let loaded = self.was_loaded(memory);
            self.assume(&loaded)?;
        }
        self.context.loaded.push((memory, holder));
        if variable.is_none_or(|variable| self.source.may_change_unseen(variable)) {
            self.watched.insert(memory);
        }
        Ok(Some(memory))
    }

    pub fn was_loaded(&mut self, memory: Param) -> Cond {
        let name = |values: &Values| format!("{} was read", values.name(memory));
        Cond::less(0, self.values.intern(Source::Loaded(memory), Type::I32, name))
    }

    /// The address of a value read on entry, or null if it was not read.
    pub fn watched_address(&mut self, memory: Param) -> Expr {
        let Source::Memory(address, _) = self.values.source(memory).clone() else {
            return self.values.expr(memory);
        };
        Expr::select(test(self.was_loaded(memory)), address, Expr::integer(Type::U64, 0))
    }

    /// An invariant condition under which the current point is reached, and whether it covers every case.
    fn reached(&mut self, address: &Expr) -> Option<(Cond, bool)> {
        let (mut cond, mut complete) = (Cond::TRUE, true);
        for scope in self.context.scopes.iter().rev() {
            cond = match scope {
                Scope::Data => return None,
                Scope::If(outer) | Scope::Operand(outer) => Cond::all([outer.clone(), cond]),
                Scope::Loop { counter, entered, first, last } => {
                    if cond_any(&cond, |side| side.mentions(*counter)) {
                        complete = false;
                        let middle = last.as_ref().map(|last| (first.clone() + last.clone()).div_floor(2));
                        let samples = [first].into_iter().chain(last).chain(&middle);
                        cond = Cond::any(
                            samples.map(|sample| cond.map(&mut |side| side.substitute(*counter, sample))),
                        );
                    }
                    Cond::all([entered.clone(), cond])
                }
            };
            let mut inequalities = 0;
            cond.visit(&mut |_| inequalities += 1);
            if inequalities > LARGEST_CONDITION {
                return None;
            }
        }
        if cond_any(&cond, affine_varies) || cond.as_constant() == Some(false) {
            return None;
        }
        complete &= self.context.survived.is_empty();
        let assumed = self.context.assumed.iter().filter(|assumed| !self.awaits_load(assumed));
        let mut parts: Vec<Cond> = assumed.chain(&self.context.survived).cloned().chain([cond]).collect();
        let whole = test(Cond::all(parts.clone()));
        // The host takes a `U64` with its top bit set as negative; the guard refuses it only later.
        visit_atoms(&whole, &mut |atom| match atom {
            Atom::Param(param) if self.values.ty(*param) == Type::U64 => {
                parts.push(Cond::non_negative(Affine::from(*param)));
            }
            _ => {}
        });
        let mut inputs = BTreeSet::new();
        [&whole, address].into_iter().for_each(|expr| self.values.collect(expr, &mut inputs));
        for input in inputs {
            if matches!(self.values.source(input), Source::Memory(..)) {
                complete &= self.context.loaded.iter().any(|loaded| loaded.0 == input);
                parts.push(self.was_loaded(input));
            }
        }
        Some((Cond::all(parts), complete))
    }

    /// A loop assumes things of its steps before its body reads them. Nothing on the way here relies on those.
    fn awaits_load(&self, assumption: &Cond) -> bool {
        let mut inputs = BTreeSet::new();
        self.values.collect(&test(assumption.clone()), &mut inputs);
        let is_unread = |input: Param| self.values.loads.iter().all(|load| load.0 != input);
        inputs
            .into_iter()
            .any(|input| matches!(self.values.source(input), Source::Memory(..)) && is_unread(input))
    }

    pub fn is_null(&mut self, pointer: &Pointer) -> Option<Cond> {
        let address = self.address(pointer).filter(|_| pointer.needs.is_empty())?;
        Some(!self.flag(Expr::compare(Comparison::Ne, address, Expr::integer(Type::U64, 0))))
    }
}
