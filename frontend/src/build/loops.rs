//! Loops over a counter that goes up by one.

use nestwise_ir::{Affine, Cond, Counter};

use super::context::Scope;
use super::draft::Step;
use super::poly::Poly;
use super::{Builder, DraftCounter, Language, Modelled};
use crate::limits;

pub struct Bounds {
    pub last: Affine,
    pub entered: Cond,
    /// The trip count is a parameter, computed from a step that is known only at run time.
    pub stepped: bool,
    /// Holds in every iteration, as that a `short` counter has not wrapped.
    pub throughout: Cond,
}

impl Bounds {
    /// From 0.
    pub fn up_to(count: Affine) -> Bounds {
        Bounds {
            entered: Cond::less(0, count.clone()),
            last: count - 1,
            stepped: false,
            throughout: Cond::TRUE,
        }
    }
}

impl<L: Language> Builder<L> {
    /// A loop from 0 up to `count`, which the source only implies.
    pub fn counted_loop(
        &mut self,
        count: &Poly,
        body: impl Fn(&mut Self, Poly) -> Modelled<()>,
    ) -> Modelled<()> {
        let counter = self.new_counter()?;
        self.counters[counter] =
            DraftCounter { name: "element".to_owned(), source_step: 1, ..DraftCounter::default() };
        let radices = self.radices(counter, count).unwrap_or_else(|| vec![count.clone()]);
        self.enter_digits(counter, &radices, &mut |builder, passed| body(builder, passed + counter))
    }

    pub fn new_counter(&mut self) -> Modelled<Counter> {
        if self.context.scopes.iter().filter(|scope| matches!(scope, Scope::Loop { .. })).count()
            >= limits::LOOP_DEPTH
        {
            return Err(self.too_large(&format!("is more than {} loops deep", limits::LOOP_DEPTH)));
        }
        Ok(self.counters.push(DraftCounter::default()))
    }

    pub fn enter_loop(
        &mut self,
        counter: Counter,
        first: Affine,
        bounds: &Bounds,
        body: impl FnOnce(&mut Self) -> Modelled<()>,
    ) -> Modelled<()> {
        let last = bounds.last.clone();
        self.counters[counter].bounds = Some((first.clone(), last.clone()));
        let most_trips = self.extreme(&(last.clone() - first.clone() + 1), true);
        let sampled = Some(last.clone()).filter(|_| !bounds.stepped);
        let scope =
            Scope::Loop { counter, entered: bounds.entered.clone(), first: first.clone(), last: sampled };
        let ((), body) = self.within(scope, |builder| {
            builder.context.learn(&Cond::all([
                Cond::at_most(first.clone(), counter),
                Cond::at_most(counter, last.clone()),
                bounds.throughout.clone(),
            ]));
            body(builder)
        })?;
        self.steps.push(Step::Loop { counter, first, last, most_trips, body });
        Ok(())
    }
}
