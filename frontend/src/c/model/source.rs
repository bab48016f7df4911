//! Where the modeller stands in the C, and what the language says there.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use nestwise_ir::Permissions;

use super::Region;
use super::incumbents::Incumbent;
use super::search::Resumption;
use super::search_shape::Search;
use super::variables::Binding;
use crate::build::value::Base;
use crate::build::{Language, Variable};
use crate::c::liveness::Point;
use crate::c::syntax::ast::{Definition, ExprKind, Program, Scopes, Syntax};
use crate::c::syntax::pragma::Mode;
use crate::c::syntax::types::{Record, Type};

pub(super) struct CSource<'t, 'a> {
    pub region: Region<'t, 'a>,
    pub program: &'t Program<'a>,
    /// The tokens being modelled.
    pub at: Range<usize>,
    pub bindings: BTreeMap<Variable, Binding<'a>>,
    /// The structs whose layout the nest relies on, with the fields that it uses.
    pub records: BTreeMap<Record, BTreeSet<usize>>,
    pub precondition: Option<String>,
    /// Of a check that may end the program.
    pub check_line: Option<u32>,
    /// The tests whose outcome is given here, by their tokens.
    pub decided: Vec<(Range<usize>, bool)>,
    /// Of the loops around.
    pub incumbents: Vec<Incumbent>,
    /// Those that the nest leaves as numbers, since data decides their values.
    pub stored_pointers: BTreeSet<Variable>,
    /// What an iteration does, if the region is a search.
    pub search: Option<Rc<Search<'t, 'a>>>,
    pub resumption: Option<Resumption>,
    /// The functions being inlined.
    pub calls: Vec<&'t Definition<'a>>,
    /// The call that is a whole statement or right side, so that the order of its effects is defined.
    pub sequenced_call: Option<Range<usize>>,
    pub reductions: Vec<Variable>,
    /// Whether it calls a sine, and whether a cosine.
    pub trigonometry: [bool; 2],
    /// Every thread of a team runs this code; only locals from this index on are their own.
    pub replicated: Option<usize>,
}

impl<'t, 'a> CSource<'t, 'a> {
    pub fn new(region: Region<'t, 'a>) -> Self {
        CSource {
            region,
            program: region.program,
            at: region.statements[0].tokens.clone(),
            bindings: BTreeMap::new(),
            records: BTreeMap::new(),
            precondition: None,
            check_line: None,
            decided: Vec::new(),
            incumbents: Vec::new(),
            stored_pointers: BTreeSet::new(),
            search: None,
            resumption: None,
            calls: Vec::new(),
            sequenced_call: None,
            reductions: Vec::new(),
            trigonometry: [false; 2],
            replicated: None,
        }
    }

    fn mode(&self) -> Mode {
        let mut mode = self.region.function.mode;
        self.calls.iter().for_each(|callee| mode.merge(callee.mode));
        mode
    }

    pub fn has_plain_complex_products(&self) -> bool {
        self.region.options.plain_complex_products && !self.mode().strict
    }

    pub fn variable_name(&self, variable: Variable) -> &'a str {
        self.program.variables.get(variable).map_or("result", |info| info.name)
    }

    /// Whether something other than its name, or another thread, may read or write it.
    pub fn is_resident(&self, variable: Variable) -> bool {
        let Some(info) = self.program.variables.get(variable) else { return false };
        let own_directive = self.region.share.and(self.region.statements[0].openmp.as_ref());
        if own_directive.is_some_and(|pragma| pragma.privatizes(variable)) && !self.callees_name(variable) {
            return info.exposed;
        }
        let shared = self.region.team.first().is_some_and(|team| info.declared_at <= team.tokens.start)
            && !self.region.team.iter().any(|stmt| {
                let counts = |inner: &crate::c::syntax::ast::Loop| {
                    inner.step.iter().any(|step| self.assigned_in([Syntax::Expr(step)]).contains(&variable))
                };
                stmt.openmp.as_ref().is_some_and(|pragma| pragma.privatizes(variable))
                    || stmt.as_loop().is_some_and(counts)
            });
        !info.automatic || info.exposed || shared && info.assigned
    }

    fn callees_name(&self, variable: Variable) -> bool {
        let code = self.program.with_callees(Syntax::Stmt(&self.region.statements[0]));
        code.into_iter().skip(1).any(|callee| callee.mentions(variable))
    }

    /// gcc gives a task the value of a shared scalar, unless something takes the scalar's address.
    pub fn is_copied_into_tasks(&self, variable: Variable) -> bool {
        let info = &self.program.variables[variable];
        let mut is_task_with_it = |node: Syntax| {
            matches!(node, Syntax::Stmt(stmt) if stmt.openmp.as_ref().is_some_and(|pragma| pragma.detached))
                && node.mentions(variable)
        };
        info.automatic
            && info.ty.is_scalar()
            && !info.exposed
            && Syntax::Stmt(&self.region.body.block).any(&mut is_task_with_it)
    }

    pub fn is_live(&self, variable: Variable, point: Point) -> bool {
        let statements = self.region.statements;
        let stmt = if point == Point::Before { &statements[0] } else { &statements[statements.len() - 1] };
        match self.program.variables.get(variable) {
            None => point == Point::After,
            Some(_) if self.region.standalone => point == Point::Before,
            Some(_) => self.is_resident(variable) || self.region.liveness.is_live(variable, point, stmt),
        }
    }

    /// The scalars that this code assigns by name, with the globals that its callees do.
    pub fn assigned_in<'s>(&self, code: impl IntoIterator<Item = Syntax<'s, 'a>>) -> BTreeSet<Variable>
    where
        'a: 's,
    {
        let mut assigned = BTreeSet::new();
        for own in code {
            for (at, code) in self.program.with_callees(own).into_iter().enumerate() {
                code.walk(&mut |node| {
                    if let Some(ExprKind::Assign(_, target, _)) = node.expr_kind()
                        && let ExprKind::Variable(variable) = target.kind
                    {
                        let info = &self.program.variables[variable];
                        if info.ty.is_scalar() && (at == 0 || !info.automatic) {
                            assigned.insert(variable);
                        }
                    }
                    true
                });
            }
        }
        assigned
    }

    /// Whether its name means it at the start of the region, where the entry code stands.
    pub fn is_visible(&self, variable: Variable) -> bool {
        let info = &self.program.variables[variable];
        self.is_in_scope(&self.region.body.names, info.name, info.declared_at, info.file_scope)
    }

    pub fn is_in_scope(&self, all: &Scopes, name: &str, declared_at: usize, file_scope: bool) -> bool {
        let start = self.region.statements[0].tokens.start;
        let scopes = all.get(name).into_iter().flatten();
        let innermost = scopes.filter(|scope| scope.contains(&start)).map(|scope| scope.start).max();
        declared_at <= start && innermost == (!file_scope).then_some(declared_at)
    }
}

impl Language for CSource<'_, '_> {
    fn line(&self) -> u32 {
        self.program.line(self.at.start)
    }

    fn quote(&self) -> String {
        self.program.quote(self.at.clone())
    }

    fn permissions(&self) -> Permissions {
        if self.mode().strict { Permissions::default() } else { self.region.options.permissions }
    }

    fn signed_wraps(&self) -> bool {
        self.region.options.signed_wraps || self.mode().signed_wraps
    }

    fn is_standalone(&self) -> bool {
        self.region.standalone
    }

    fn variable_name(&self, variable: Variable) -> &str {
        CSource::variable_name(self, variable)
    }

    fn liveness(&self, variable: Variable) -> (bool, bool) {
        (self.is_live(variable, Point::Before), self.is_live(variable, Point::After))
    }

    fn may_change_unseen(&self, variable: Variable) -> bool {
        let info = &self.program.variables[variable];
        !info.is_const()
            && (self.is_resident(variable) || !matches!(info.ty, Type::Record(_) | Type::Complex(_)))
    }

    fn field_name(&self, record_bytes: i64, offset: i64) -> Option<&str> {
        let records = self.records.keys().map(|&record| &self.program.records[record]);
        let of_that_size =
            records.filter(|info| info.layout.is_some_and(|layout| layout.bytes == record_bytes));
        of_that_size
            .flat_map(|info| &info.fields)
            .find(|field| field.offset == Some(offset))
            .map(|field| field.name)
    }

    fn forbids_store(&self, base: &Base) -> Option<(&'static str, &'static str)> {
        let is_shared =
            self.replicated.is_some_and(|own| !matches!(base, Base::Local(local) if *local >= own));
        is_shared.then_some(("is run by every thread of an OpenMP team", "put it under `omp for`"))
    }
}
