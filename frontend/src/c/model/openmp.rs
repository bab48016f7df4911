//! OpenMP constructs. Each clause is honoured, or the nest is declined.

use nestwise_ir::{self as ir, Affine, Cond};

use super::Modeller;
use super::accumulation::only_accumulates;
use crate::build::Modelled;
use crate::build::entry::Source;
use crate::build::value::{Index, Value};
use crate::c::share::{self, Share};
use crate::c::syntax::ast::{ExprKind, Stmt, Syntax, Variable};
use crate::c::syntax::pragma::OpenMp;
use crate::c::syntax::types::Type;

impl<'a> Modeller<'_, 'a> {
    /// An OpenMP construct, as a team of one thread runs it.
    pub(super) fn construct(&mut self, stmt: &Stmt<'a>, pragma: &OpenMp<'a>) -> Modelled<()> {
        self.check_clauses(stmt, pragma)?;
        let needs_team = (pragma.shares_work || pragma.standalone) && !pragma.parallel;
        if needs_team && self.source.replicated.is_none() && self.share_of(stmt).is_none() {
            let obstacle = Share::of(self.source.program, stmt).err();
            let (more, remedy) = obstacle.unwrap_or(("", "use `omp parallel for`"));
            let reason =
                format!("`omp {}` belongs to a team that starts outside the nest{more}", pragma.name);
            return Err(self.declined(reason, Some(remedy)));
        }
        let assigned = self.source.assigned_in([Syntax::Stmt(stmt)]);
        let changes = |variable: &&Variable| {
            assigned.contains(variable) || !self.source.program.variables[**variable].ty.is_scalar()
        };
        if let Some(&variable) = pragma.first_private.iter().find(changes) {
            let name = self.source.variable_name(variable);
            return Err(self.declined(
                format!("the firstprivate `{name}` may change, differently in each thread"),
                None,
            ));
        }
        let (replicated, reductions) = (self.source.replicated, self.source.reductions.len());
        if pragma.parallel || pragma.shares_work {
            self.source.replicated = (!pragma.shares_work).then_some(self.locals.len());
        }
        self.source.reductions.extend(pragma.reductions.iter().map(|reduction| reduction.1));
        let mut originals = Vec::new();
        for variable in self.privatized(stmt, pragma) {
            originals.push((variable, self.source.bindings.remove(&variable)));
            self.declare(variable, &self.source.program.variables[variable].ty)?;
        }
        self.bare_statement(stmt)?;
        for (variable, original) in originals.into_iter().rev() {
            self.source.bindings.remove(&variable);
            self.source.bindings.extend(original.map(|binding| (variable, binding)));
        }
        self.source.replicated = replicated;
        self.source.reductions.truncate(reductions);
        Ok(())
    }

    pub(super) fn share_of(&self, stmt: &Stmt<'a>) -> Option<Share> {
        self.source.region.share.filter(|_| std::ptr::eq(stmt, &self.source.region.statements[0]))
    }

    /// In place of the loop's own start. Gives the number of iterations.
    pub(super) fn start_share(&mut self, Share { counter, least, .. }: Share) -> Modelled<Affine> {
        let info = &self.source.program.variables[counter];
        self.declare(counter, &info.ty)?;
        let ty = info.ty.number().unwrap_or(ir::Type::I64);
        let first = self.values.intern(Source::Given(share::FIRST), ty, |_| format!("first {}", info.name));
        if let Some(least) = least.filter(|least| i32::try_from(*least).is_ok()) {
            let is_in_range = Cond::at_most(least, first);
            self.assume(&is_in_range)?;
            self.context.learn(&is_in_range);
        }
        let first = self.number(self.values.expr(first), Some(Index::exact(first)));
        self.write(counter, Value::Number(first))?;
        Ok(self.values.intern(Source::Given(share::COUNT), ir::Type::I64, |_| "share".into()).into())
    }

    fn check_clauses(&mut self, stmt: &Stmt<'a>, pragma: &OpenMp<'a>) -> Modelled<()> {
        let program = self.source.program;
        if let Some(word) = pragma.unmodelled {
            let reason = format!("OpenMP's `{word}` controls threads, has a side effect or is not modelled");
            return Err(self.declined(reason, None));
        }
        if pragma.reads.iter().any(|&read| matches!(program.variables[read].ty, Type::Opaque(..))) {
            return Err(self.declined("an OpenMP clause has a variable that is not modelled".into(), None));
        }
        if let Some(condition) = pragma.condition.as_ref().filter(|_| pragma.parallel) {
            if !std::ptr::eq(stmt, &self.source.region.statements[0]) {
                return Err(self.declined("OpenMP's `if` may switch threads off within it".into(), None));
            }
            self.source.precondition = Some(condition.clone());
        }
        if let Some(variable) = self.thread_local_in(stmt).filter(|_| pragma.parallel) {
            let name = self.source.variable_name(variable);
            return Err(self.declined(format!("each thread of the team has its own `{name}`"), None));
        }
        for &(operator, variable) in &pragma.reductions {
            if !only_accumulates(program, stmt, operator, variable) {
                let name = self.source.variable_name(variable);
                let reason =
                    format!("`reduction({operator}: {name})` has other uses of `{name}` than to accumulate");
                return Err(self.declined(reason, None));
            }
        }
        Ok(())
    }

    fn thread_local_in(&self, stmt: &Stmt<'a>) -> Option<Variable> {
        let mut found = None;
        for code in self.source.program.with_callees(Syntax::Stmt(stmt)) {
            code.walk(&mut |node| {
                if let Some(&ExprKind::Variable(variable)) = node.expr_kind() {
                    found =
                        found.or(self.source.program.variables[variable].thread_local.then_some(variable));
                }
                true
            });
        }
        found
    }

    /// The variables whose originals the construct leaves as they were.
    fn privatized(&self, stmt: &Stmt<'a>, pragma: &OpenMp<'a>) -> Vec<Variable> {
        let mut private = pragma.private.clone();
        if pragma.shares_work && !pragma.simd {
            let loops = std::iter::successors(stmt.as_loop(), |outer| outer.body.unbraced().as_loop());
            private.extend(
                self.source
                    .assigned_in(loops.take(pragma.loops).flat_map(|inner| &inner.init).map(Syntax::Stmt)),
            );
        }
        private.retain(|variable| !pragma.last_private.contains(variable));
        private
    }
}
