//! Linear scan over intervals with holes. When no register is free, the intervals that are used least
//! often for their length give way.

use cranelift_entity::EntityRef;

use super::intervals::Intervals;
use super::{Assignment, in_order_of_preference};
use crate::wide::mir::{Program, REGISTERS, Var};

pub fn assign(program: &Program, intervals: &Intervals) -> Assignment {
    let mut assignment = Assignment::with_capacity(program.vars.len());
    // For each register, the intervals in it that have not ended.
    let mut occupants: Vec<Vec<Var>> = (0..REGISTERS).map(|register| vec![Var::new(register)]).collect();
    (0..REGISTERS).for_each(|register| assignment[Var::new(register)] = Some(register as u8));
    let mut order: Vec<(u32, Var)> = intervals
        .vars()
        .filter(|var| !var.is_register())
        .map(|var| (intervals.of[var].spans[0].start, var))
        .collect();
    order.sort_unstable();
    for (start, var) in order {
        let interval = &intervals.of[var];
        let allowed = program.vars[var].class.allocatable(program.evex);
        let overlaps = |other: &Var| intervals.of[*other].overlaps(interval);
        let hints = interval.partners.iter().filter_map(|&(partner, _)| assignment[partner].map(usize::from));
        let candidates = hints.chain(in_order_of_preference(allowed));
        let mut unavailable = 0u64;
        let free = candidates.into_iter().find(|&register| {
            let untried = unavailable & 1 << register == 0;
            unavailable |= 1 << register;
            untried && {
                let others = &mut occupants[register];
                others.retain(|&other| intervals.of[other].spans.last().is_some_and(|span| span.end > start));
                !others.iter().any(overlaps)
            }
        });
        let register = free.or_else(|| {
            let loss = |register: usize| {
                let in_the_way = occupants[register].iter().filter(|other| overlaps(other));
                in_the_way.map(|&other| intervals.of[other].density()).fold(0.0, f32::max)
            };
            let losses = in_order_of_preference(allowed).map(|register| (register, loss(register)));
            let (register, least) = losses.min_by(|a, b| a.1.total_cmp(&b.1))?;
            (least < interval.density()).then(|| {
                occupants[register]
                    .extract_if(.., |other| overlaps(other))
                    .for_each(|other| assignment[other] = None);
                register
            })
        });
        if let Some(register) = register {
            occupants[register].push(var);
            assignment[var] = Some(register as u8);
        }
    }
    assignment
}
