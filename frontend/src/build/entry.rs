//! What the host computes on entry to a nest. The expressions are the IR's, over the values of one table.

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;
use indexmap::IndexMap;
use nestwise_ir::{Affine, Atom, Cond, Expr, ExprKind, Param, Type};

use super::Variable;

/// A pointer is a `U64`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Variable(Variable),
    Address(Variable),
    /// A value that the code around the entry gives this name.
    Given(&'static str),
    /// The length of the array that a variable gives after so many `*`.
    Length(Variable, usize),
    /// The bytes that the host compiler knows a pointer to have after it, or -1.
    Room {
        pointer: Variable,
        at_run_time: bool,
    },
    /// What is at an address, or 0 if none of its loads is made.
    Memory(Expr, Type),
    /// 1 if a load of that `Memory` value is made, else 0.
    Loaded(Param),
    Computed(Expr),
}

#[derive(Clone, Debug, Default)]
pub struct Values {
    /// With a type, and a name for messages.
    table: IndexMap<Source, (Type, String)>,
    /// In order: each `Memory` value, and a condition under which the original is sure to read it.
    pub loads: Vec<(Param, Cond)>,
}

/// How to fill a nest's frame, and what to do after it has run.
#[derive(Clone, Debug)]
pub struct Entry {
    pub values: Values,
    pub params: Vec<Param>,
    pub addresses: Vec<Address>,
    /// The pointer variables that the nest moves, and where they end.
    pub exits: Vec<(Variable, Expr)>,
    /// An `I64` estimate of the statement instances.
    pub work: Expr,
}

#[derive(Clone, Debug)]
pub enum Address {
    At(Expr),
    /// A copy, so that the variable itself can stay in a register.
    Copy {
        variable: Variable,
        ty: Type,
        read: bool,
        written_back: bool,
    },
    /// A table of these pointers.
    Table(Vec<Param>),
    Unused,
}

impl Values {
    pub fn intern(&mut self, source: Source, ty: Type, name: impl FnOnce(&Values) -> String) -> Param {
        let index = self.table.get_index_of(&source).unwrap_or_else(|| {
            let name = name(self);
            self.table.insert_full(source, (ty, name)).0
        });
        Param::new(index)
    }

    pub fn source(&self, param: Param) -> &Source {
        self.table.get_index(param.index()).expect("a parameter of this table").0
    }

    pub fn ty(&self, param: Param) -> Type {
        self.table[param.index()].0
    }

    pub fn name(&self, param: Param) -> &str {
        &self.table[param.index()].1
    }

    pub fn expr(&self, param: Param) -> Expr {
        Expr { ty: self.ty(param), kind: ExprKind::Param(param) }
    }

    /// Adds the values that `expr` is computed from, at any remove.
    pub fn collect(&self, expr: &Expr, found: &mut BTreeSet<Param>) {
        let mut direct = Vec::new();
        visit_atoms(expr, &mut |atom| direct.extend(if let Atom::Param(p) = atom { Some(*p) } else { None }));
        for param in direct {
            if found.insert(param) {
                match self.source(param) {
                    Source::Memory(inner, _) | Source::Computed(inner) => self.collect(inner, found),
                    Source::Loaded(memory) => self.collect(&self.expr(*memory), found),
                    _ => {}
                }
            }
        }
    }

    /// All that these expressions need, with what decides on their loads.
    pub fn needed<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> BTreeSet<Param> {
        let mut found = BTreeSet::new();
        exprs.into_iter().for_each(|expr| self.collect(expr, &mut found));
        loop {
            let before = found.len();
            for (memory, cond) in &self.loads {
                if found.contains(memory) {
                    self.collect(&test(cond.clone()), &mut found);
                }
            }
            if found.len() == before {
                return found;
            }
        }
    }
}

impl Entry {
    /// Everything that the frame and the exits are computed from.
    pub fn expressions(&self) -> Vec<Expr> {
        let mut exprs: Vec<Expr> = self.params.iter().map(|&param| self.values.expr(param)).collect();
        for address in &self.addresses {
            match address {
                Address::At(expr) => exprs.push(expr.clone()),
                Address::Table(rows) => exprs.extend(rows.iter().map(|&row| self.values.expr(row))),
                Address::Copy { .. } | Address::Unused => {}
            }
        }
        exprs.extend(self.exits.iter().map(|exit| exit.1.clone()));
        exprs
    }
}

pub fn test(cond: Cond) -> Expr {
    match cond.as_constant() {
        Some(holds) => Expr::integer(Type::I32, i64::from(holds)),
        None => Expr { ty: Type::I32, kind: ExprKind::Test(cond) },
    }
}

pub fn index(ty: Type, value: Affine) -> Expr {
    match value.as_constant() {
        Some(constant) => Expr::integer(ty, constant),
        None => Expr { ty, kind: ExprKind::Index(value) },
    }
}

/// Visits the atoms in an expression; a parameter counts as one.
pub fn visit_atoms(expr: &Expr, visitor: &mut dyn FnMut(&Atom)) {
    expr.visit(&mut |expr| match &expr.kind {
        ExprKind::Param(param) => visitor(&Atom::Param(*param)),
        ExprKind::Index(value) => value.visit(&mut |atom| visitor(atom)),
        ExprKind::Test(cond) => cond.visit(&mut |side| side.visit(&mut |atom| visitor(atom))),
        _ => {}
    });
}
