//! Selections in a vector loop: the lanes look whether anything would change, and only then take turns.

use nestwise_ir::{Access, Statement};
use nestwise_transforms::{Item, ordered_terms};

use super::bounds::statements;
use super::lanes::{Active, Copy};
use super::{Lowering, Place};
use crate::lir::Reg;

impl Lowering<'_> {
    pub(super) fn selection(&mut self, members: &[Item], place: &Place, copy: &Copy) {
        let all = statements(members);
        let members: Vec<Statement> =
            all.iter().map(|placed| self.statement_in_copy(&placed.statement, place, copy)).collect();
        self.where_all(
            &super::statement::tests(all[0], place, copy),
            &Active::of(place),
            &mut |this, active| {
                if let ([sum], Some(terms)) = (&members[..], ordered_terms(&members[0])) {
                    return this.conditionally(sum, active, &|this, sum, active| {
                        this.sum_in_order(sum, &terms, active)
                    });
                }
                let changes = this.would_change(&members, active);
                this.where_true(changes, active, |this, _| {
                    let read = members
                        .iter()
                        .flat_map(Statement::loads)
                        .filter_map(|access| Some((access.clone(), *this.held.get(access)?)));
                    let (names, vectors): (Vec<Access>, Vec<Reg>) =
                        read.filter(|entry| !this.b.is_scalar(entry.1)).unzip();
                    let outside = this.held.clone();
                    this.each_lane(&vectors, active, &mut |this, scalars| {
                        this.held.extend(names.iter().cloned().zip(scalars.iter().copied()));
                        if members.len() > 1 {
                            this.held.remove(&members[0].target);
                        }
                        members.iter().for_each(|member| {
                            this.conditionally(member, &Active::SCALAR, &Self::assignment)
                        });
                    });
                    this.held = outside;
                });
            },
        );
    }

    fn would_change(&mut self, members: &[Statement], active: &Active) -> Reg {
        let Statement { when, target, value, .. } = &members[0];
        if let Some(test) = when.as_ref().or((members.len() > 1).then_some(value)) {
            return self.truth(test, active);
        }
        let (new, old) = (self.expr(value, active), self.read(target, active));
        self.b.bits_differ(new, old)
    }
}
