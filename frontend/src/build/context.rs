//! The loops and conditions around the current point, and what can be proved from them.

use nestwise_ir::{Affine, Atom, Cond, Counter, Expr, Param, Type};

use super::draft::Step;
use super::poly::{Poly, affine_varies, varies};
use super::{Builder, Language, Modelled};

/// The steps that one proof may take.
const PROOF_STEPS: usize = 64;

#[derive(Default)]
pub struct Context {
    pub scopes: Vec<Scope>,
    /// None is negative here.
    facts: Vec<Poly>,
    /// Assumptions about invariants that have been made on the way here.
    pub assumed: Vec<Cond>,
    /// Read on the way here: a value in memory, and the address of the struct or scalar that holds it.
    pub loaded: Vec<(Param, Expr)>,
    /// Tables of pointers that have been read on the way here.
    pub tables: Vec<Param>,
    /// For each check anywhere before: that it holds in the first iteration of the loops around it.
    pub survived: Vec<Cond>,
}

#[derive(Clone)]
pub enum Scope {
    /// `last` is missing when the step, and so the trip count, may not have been loaded yet.
    Loop {
        counter: Counter,
        entered: Cond,
        first: Affine,
        last: Option<Affine>,
    },
    If(Cond),
    /// An operand of `?:`, `&&` or `||` under a condition on counters.
    Operand(Cond),
    /// Under a condition on data.
    Data,
}

pub fn type_range(ty: Type) -> (i128, i128) {
    let bits = 8 * ty.bytes();
    if ty.is_unsigned() { (0, (1 << bits) - 1) } else { (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) }
}

pub fn cond_any(cond: &Cond, test: impl Fn(&Affine) -> bool) -> bool {
    let mut found = false;
    cond.visit(&mut |side| found |= test(side));
    found
}

impl Context {
    pub fn under_data_condition(&self) -> bool {
        self.scopes.iter().any(|scope| matches!(scope, Scope::Data))
    }

    pub fn innermost_counter(&self) -> Option<Counter> {
        self.scopes
            .iter()
            .rev()
            .find_map(|s| if let Scope::Loop { counter, .. } = s { Some(*counter) } else { None })
    }

    pub fn learn(&mut self, cond: &Cond) {
        learn(&mut self.facts, cond);
    }
}

fn learn(facts: &mut Vec<Poly>, cond: &Cond) {
    match cond {
        Cond::NonNegative(value) => facts.push(value.into()),
        Cond::All(parts) => parts.iter().for_each(|part| learn(facts, part)),
        Cond::Any(_) => {}
    }
}

impl<L: Language> Builder<L> {
    /// Models something inside `scope`, and gives its steps apart.
    pub fn within<T>(
        &mut self,
        scope: Scope,
        inside: impl FnOnce(&mut Self) -> Modelled<T>,
    ) -> Modelled<(T, Vec<Step>)> {
        let context = &mut self.context;
        let lengths =
            (context.facts.len(), context.assumed.len(), context.loaded.len(), context.tables.len());
        match &scope {
            Scope::If(cond) | Scope::Operand(cond) | Scope::Loop { entered: cond, .. } => context.learn(cond),
            Scope::Data => {}
        }
        context.scopes.push(scope);
        let result = self.capture(inside);
        let context = &mut self.context;
        context.scopes.pop();
        context.facts.truncate(lengths.0);
        context.assumed.truncate(lengths.1);
        context.loaded.truncate(lengths.2);
        context.tables.truncate(lengths.3);
        result
    }

    pub fn capture<T>(&mut self, inside: impl FnOnce(&mut Self) -> Modelled<T>) -> Modelled<(T, Vec<Step>)> {
        let outer = std::mem::take(&mut self.steps);
        let result = inside(self);
        let steps = std::mem::replace(&mut self.steps, outer);
        Ok((result?, steps))
    }

    /// Has the guard check `cond` at this point, unless it is known.
    pub fn assume(&mut self, cond: &Cond) -> Modelled<()> {
        if self.in_trial {
            return Ok(());
        }
        let cond = self.simplify(cond);
        match cond.as_constant() {
            Some(true) => {}
            Some(false) => return Err(self.blocked("relies on an integer wrapping around", None)),
            None => {
                self.context.learn(&cond);
                if !cond_any(&cond, affine_varies) {
                    self.context.assumed.push(cond.clone());
                }
                self.steps.push(Step::Assume(cond));
            }
        }
        Ok(())
    }

    /// The program ends here unless `cond` holds. So what it reads later need not exist then.
    pub fn require(&mut self, cond: &Cond) -> Modelled<()> {
        let cond = self.simplify(cond);
        let always_fails = cond.as_constant() == Some(false) && !self.in_trial;
        let is_in_branch = self.context.scopes.iter().any(|scope| matches!(scope, Scope::If(_)));
        if always_fails && (!is_in_branch || self.context.under_data_condition()) {
            return Err(self.blocked("always ends the program", None));
        }
        let at_first = |inner: Cond, scope: &Scope| match scope {
            Scope::If(outer) | Scope::Operand(outer) => Cond::any([!outer.clone(), inner]),
            Scope::Loop { counter, entered, first, .. } => {
                Cond::any([!entered.clone(), inner.map(&mut |side| side.substitute(*counter, first))])
            }
            Scope::Data => inner,
        };
        let survived = self.context.scopes.iter().rev().fold(cond.clone(), at_first);
        if !self.in_trial && !cond_any(&survived, affine_varies) && survived != Cond::TRUE {
            self.context.survived.push(survived);
        }
        if always_fails {
            self.steps.push(Step::Assume(cond));
            return Ok(());
        }
        self.assume(&cond)
    }

    pub fn assume_all(&mut self, needs: &[Cond]) -> Modelled<()> {
        needs.iter().try_for_each(|need| self.assume(need))
    }

    /// Decides the inequalities that are sure to hold or to fail here.
    pub fn simplify(&self, cond: &Cond) -> Cond {
        cond.rewrite(&mut |value| match Poly::from(value) {
            poly if self.proves(&poly) => Cond::TRUE,
            poly if self.proves(&(-poly.clone() - 1)) => Cond::FALSE,
            _ => Cond::non_negative(value.clone()),
        })
    }

    /// Whether `goal` is sure not to be negative here.
    pub fn proves(&self, goal: &Poly) -> bool {
        Proof { builder: self, extra: Vec::new(), steps: PROOF_STEPS }.non_negative(goal.clone())
    }

    /// An invariant bound on `value` here: from above, or from below.
    pub fn extreme(&self, value: &Affine, upper: bool) -> Option<Affine> {
        let Some((atom, factor)) = value.terms().iter().rfind(|term| varies(&term.0)) else {
            return Some(value.clone());
        };
        let upwards = upper == (*factor > 0);
        let both = |a, b| self.extreme(a, upwards).zip(self.extreme(b, upwards));
        let bound = match atom {
            Atom::Counter(counter) => self.counter_bound(*counter, upwards)?,
            Atom::Div(dividend, divisor) => self.extreme(dividend, upwards)?.div_floor(*divisor),
            Atom::Min(a, b) => both(a, b).map(|(a, b)| a.lesser(b))?,
            Atom::Max(a, b) => both(a, b).map(|(a, b)| a.greater(b))?,
            Atom::Select(_, a, b) => {
                both(a, b).map(|(a, b)| if upwards { a.greater(b) } else { a.lesser(b) })?
            }
            Atom::Param(_) | Atom::Load(_) => return None,
        };
        if !(Poly::from(&bound) * i128::from(*factor)).is_tame() {
            return None;
        }
        self.extreme(&(value.clone() + (bound - atom.clone()) * *factor), upper)
    }

    /// The loop's own bound, tightened by conditions that differ from it by a constant.
    fn counter_bound(&self, counter: Counter, upper: bool) -> Option<Affine> {
        let (first, last) = self.counters[counter].bounds.as_ref()?;
        let slack = if upper { last.clone() - counter } else { Affine::from(counter) - first.clone() };
        let gains =
            self.context.facts.iter().filter_map(|fact| (Poly::from(&slack) - fact.clone()).as_constant());
        let gain = gains.max().unwrap_or(0).max(0) as i64;
        Some(if upper { last.clone() - gain } else { first.clone() + gain })
    }
}

/// Fourier-Motzkin elimination of one atom at a time, innermost first.
struct Proof<'m, L> {
    builder: &'m Builder<L>,
    extra: Vec<Poly>,
    steps: usize,
}

impl<L: Language> Proof<'_, L> {
    fn facts(&self) -> impl Iterator<Item = &Poly> {
        self.builder.context.facts.iter().chain(&self.extra)
    }

    fn non_negative(&mut self, goal: Poly) -> bool {
        if let Some(constant) = goal.as_constant() {
            return constant >= 0;
        }
        if self.steps == 0 || goal.degree() > 1 || goal.terms().any(|(_, factor)| factor.abs() > 1 << 80) {
            return false;
        }
        self.steps -= 1;
        let same_terms = |fact: &Poly| {
            fact.terms().filter(|t| !t.0.is_empty()).eq(goal.terms().filter(|t| !t.0.is_empty()))
        };
        if self.facts().any(|fact| fact.factor(&[]) <= goal.factor(&[]) && same_terms(fact)) {
            return true;
        }
        let Some((monomial, factor)) = goal.terms().last() else { return false };
        let atom = &monomial[0];
        let rest = goal.clone() - Poly::term(monomial.clone(), factor);
        let with = |value: &Affine| rest.clone() + Poly::from(value) * factor;
        match atom {
            Atom::Min(a, b) | Atom::Max(a, b) if matches!(atom, Atom::Min(..)) == (factor > 0) => {
                self.non_negative(with(a)) && self.non_negative(with(b))
            }
            Atom::Min(a, b) | Atom::Max(a, b) => self.non_negative(with(a)) || self.non_negative(with(b)),
            Atom::Select(cond, a, b) => self.given(cond, with(a)) && self.given(&!Cond::clone(cond), with(b)),
            Atom::Div(dividend, divisor) => {
                let (divisor, lost) =
                    (i128::from(*divisor), i128::from(if factor > 0 { divisor - 1 } else { 0 }));
                self.non_negative(rest * divisor + (Poly::from(&**dividend) - lost) * factor + (divisor - 1))
            }
            Atom::Param(_) | Atom::Counter(_) | Atom::Load(_) => {
                let later = |other: &Atom| matches!(other, Atom::Param(_) | Atom::Counter(_)) && other > atom;
                let usable =
                    |fact: &&Poly| fact.factor(monomial).signum() == factor.signum() && !fact.any(later);
                let mut bounds: Vec<Poly> = self.facts().filter(usable).cloned().collect();
                bounds.extend(self.type_bound(atom, factor > 0));
                bounds.into_iter().any(|fact| {
                    let scale = fact.factor(monomial).abs();
                    self.non_negative(goal.clone() * scale - fact * factor.abs() + (scale - 1))
                })
            }
        }
    }

    fn given(&mut self, cond: &Cond, goal: Poly) -> bool {
        let length = self.extra.len();
        learn(&mut self.extra, cond);
        let proved = self.non_negative(goal);
        self.extra.truncate(length);
        proved
    }

    fn type_bound(&self, atom: &Atom, lower: bool) -> Option<Poly> {
        let ty = match atom {
            Atom::Param(param) => self.builder.values.ty(*param),
            Atom::Load(access) => self.builder.place_type(access.array),
            _ => return None,
        };
        let (least, greatest) = type_range(ty);
        Some(if lower { Poly::from(atom.clone()) - least } else { Poly::from(greatest) - atom.clone() })
    }
}
