//! Generates a loop as its steady versions, and a general one for the iterations at the edges.

use std::borrow::Cow;

use nestwise_ir::{Affine, Array, BinaryOp, Comparison, Cond, Type};
use nestwise_transforms::symbols::{level, offset};
use nestwise_transforms::{Group, Item, Marks, Placed, Refusal, Threads, linear};

use super::bounds::{Bounds, bounds, has_loop, map_statements, specialize, statements, unrolled};
use super::lanes::Active;
use super::{Lanes, Lowering, Place, steady};
use crate::lir::Reg;

/// The iterations of a loop that are to run here: at least one.
#[derive(Clone, Copy)]
pub struct Range<'a> {
    pub first: Reg,
    pub last: Reg,
    pub facts: &'a [Affine],
}

pub(super) struct Version {
    pub group: Group,
    /// Constraints on the counter and the outer ones, to be tested.
    pub assumes: Vec<Affine>,
}

/// A loop while its versions are generated.
#[derive(Clone)]
pub(super) struct Running<'a> {
    pub items: Vec<Item>,
    pub place: &'a Place,
    pub range: Range<'a>,
    pub counter: Reg,
    pub written: Vec<Array>,
    pub may_promote: bool,
}

impl Lowering<'_> {
    pub(super) fn whole_loop(&mut self, marks: Marks, items: &[Item], place: &Place) {
        let Some(Bounds { guards, rest, first, last, facts, surely_runs }) = bounds(items, place) else {
            self.refusal.get_or_insert(Refusal::Limit("a loop has no bounds in this order".into()));
            return;
        };
        let place = Place { facts: [&place.facts[..], &guards].concat(), ..place.clone() };
        let tested = |placed: &Placed| {
            Some(Placed {
                rest: if placed.rest == rest { Cond::TRUE } else { placed.rest.clone() },
                ..placed.clone()
            })
        };
        let items = map_statements(items, &tested);
        // Without threads too, a sum is split as it would be with them.
        let is_shared_out =
            self.target.threads || statements(&items).iter().any(|placed| placed.among_tasks.is_some());
        self.where_all(&[linear::all_hold(guards), rest.clone()], &Active::SCALAR, &mut |this, _| {
            let whole = Range { first: this.affine(&first), last: this.affine(&last), facts: &facts };
            let (range, is_part) = this.own_share(whole, marks, &items, &place);
            let runs = if surely_runs && !is_part {
                this.b.integer(Type::I32, 1)
            } else {
                this.b.compare(Comparison::Le, range.first, range.last)
            };
            this.when(runs, |this| match marks.threads {
                Threads::Parallel | Threads::Pipeline if is_shared_out && place.share.is_serial() => {
                    this.threaded(marks, &items, &place, range)
                }
                _ => this.iterations(marks, &items, &place, range),
            });
        });
    }

    /// How many iterations run together in the steady state.
    pub(super) fn group_width(&self, marks: Marks, items: &[Item], place: &Place) -> i64 {
        self.groups(marks, items, place).0.width()
    }

    /// The steady group and the general one.
    fn groups(&self, marks: Marks, items: &[Item], place: &Place) -> (Group, Group) {
        let jammed = place.jams.iter().map(|jam| jam.1).product();
        Group::of_loop(marks, items, place.depth, jammed, self.target.vector_unit())
    }

    pub(super) fn iterations(&mut self, marks: Marks, items: &[Item], place: &Place, range: Range) {
        let (depth, (steady, general)) = (place.depth, self.groups(marks, items, place));
        let items =
            &*if marks.is_vector() { Cow::Owned(unrolled(items, depth + 1)) } else { Cow::Borrowed(items) };
        let point = Affine::from(level(depth)) + offset(depth);
        let in_groups =
            |placed: &Placed| Some(placed.map(&mut |value| value.substitute(level(depth), &point)));
        // Other threads write between the iterations of a wavefront's inner loop.
        let is_shared = place.share.waits();
        let mut written: Vec<Array> = statements(if is_shared { &self.plan.body } else { items })
            .iter()
            .map(|placed| placed.statement.target.array)
            .collect();
        written.dedup();
        let running = Running {
            items: if marks.is_lockstep() { map_statements(items, &in_groups) } else { items.to_vec() },
            place,
            range,
            counter: self.b.variable(range.first),
            written,
            may_promote: !marks.is_vector()
                && !is_shared
                && marks.threads == Threads::One
                && !has_loop(items, &|inner| inner.threads != Threads::One),
        };
        if let [Item::Statement(placed, _)] = items
            && placed.statement.search_test().is_some()
            && place.widths().is_empty()
        {
            return self.search(&running, &placed.statement, steady);
        }
        let versions = running.versions(steady, general);
        let run = |this: &mut Self| {
            this.align_stores(&running, items, general);
            this.run_versions(&running, &versions, general)
        };
        match steady {
            Group::Vector { lanes, vectors } => {
                // Those that end under a mask have no narrow elements.
                if general == Group::Jam(1) && !is_shared {
                    self.run_narrow(&running);
                }
                self.with_partials(items, place, lanes, vectors, run)
            }
            _ if running.may_promote => self.with_promoted(items, place, &[], run),
            _ => run(self),
        }
    }

    fn run_versions(&mut self, running: &Running, versions: &[Version], general: Group) {
        let (counter, last) = (running.counter, running.range.last);
        let general = Version { group: general, assumes: Vec::new() };
        let starts_late = |version: &Version| {
            version.assumes.iter().any(|need| need.coefficient(level(running.place.depth)) > 0)
        };
        if versions.iter().any(starts_late) {
            return self.repeat(counter, last, 0, &running.written, |this| {
                this.dispatch(running, versions, &general)
            });
        } else if versions.is_empty() {
            return self.run_version(running, &general, last);
        }
        for version in versions {
            let (applies, end) = self.applies(running, version);
            self.when(applies, |this| this.run_version(running, version, end));
        }
        let done = self.b.compare(Comparison::Gt, counter, last);
        self.either(done, true, |_| {}, |this| this.run_version(running, &general, last));
    }

    /// Runs the first version that applies at the counter as far as it goes, or else one general group.
    fn dispatch(&mut self, running: &Running, versions: &[Version], general: &Version) {
        let Some((version, others)) = versions.split_first() else {
            self.with_fixed(running.counter, |this| this.run_group(running, general));
            let next = self.b.binary_with(BinaryOp::Add, running.counter, general.group.width());
            return self.b.assign(running.counter, next);
        };
        let (applies, end) = self.applies(running, version);
        self.either(
            applies,
            others.is_empty(),
            |this| this.run_version(running, version, end),
            |this| this.dispatch(running, others, general),
        );
    }

    /// Whether a version applies to the group at the counter, and the start of the last that it applies to.
    fn applies(&mut self, running: &Running, version: &Version) -> (Reg, Reg) {
        let symbol = level(running.place.depth);
        let mut end = self.b.binary_with(BinaryOp::Sub, running.range.last, version.group.width() - 1);
        let mut tests = Vec::new();
        for need in &version.assumes {
            if !need.mentions(symbol) {
                tests.push(self.cond(&Cond::non_negative(need.clone()), &Active::SCALAR));
                continue;
            }
            let bound = self.affine(&linear::bound(need, symbol));
            match need.coefficient(symbol) {
                ..0 => end = self.b.binary(BinaryOp::Min, end, bound),
                _ => tests.push(self.b.compare(Comparison::Ge, running.counter, bound)),
            }
        }
        let within = self.b.compare(Comparison::Le, running.counter, end);
        (tests.into_iter().fold(within, |all, test| self.b.binary(BinaryOp::And, all, test)), end)
    }

    fn run_version(&mut self, running: &Running, version: &Version, end: Reg) {
        let run = |this: &mut Self| {
            this.repeat(running.counter, end, version.group.width(), &running.written, |this| {
                this.run_group(running, version)
            });
        };
        if running.may_promote && !version.assumes.is_empty() && matches!(version.group, Group::Plain(_)) {
            let inside = running.inside(version);
            let items = specialize(&running.items, &inside.facts);
            self.with_promoted(&items, running.place, &inside.facts[running.place.facts.len()..], run);
        } else {
            run(self);
        }
    }

    pub(super) fn run_group(&mut self, running: &Running, version: &Version) {
        let (mut inside, counter) = (running.inside(version), running.counter);
        if let (Group::Masked { lanes }, Some(vector)) = (version.group, &mut inside.lanes) {
            let room = self.b.binary(BinaryOp::Sub, running.range.last, counter);
            (vector.live, vector.room) = (Some(self.lanes_from(room, -1, lanes)), Some(room));
        }
        let items = specialize(&running.items, &inside.facts);
        for step in 0..if let Group::Plain(count) = version.group { count } else { 1 } {
            let value = self.b.binary_with(BinaryOp::Add, counter, step);
            self.counters.push(value);
            if !matches!(version.group, Group::Masked { .. }) {
                self.prefetch(&items, &inside);
            }
            self.in_turn(&running.place.share, value, |this| this.body(&items, &inside));
            self.counters.pop();
        }
    }
}

impl Running<'_> {
    /// The versions before the general one.
    fn versions(&self, steady: Group, general: Group) -> Vec<Version> {
        let plain = Version { group: steady, assumes: Vec::new() };
        let is_innermost = self.items.iter().all(|item| matches!(item, Item::Statement(..)));
        let choose = |group: Group| {
            let inside = self.inside(&Version { group, assumes: Vec::new() });
            let choices =
                steady::versions(&specialize(&self.items, &inside.facts), &inside, self.place.depth);
            choices.into_iter().map(move |assumes| Version { group, assumes })
        };
        let mut versions: Vec<Version> = match steady {
            Group::Vector { lanes, vectors: 2.. } if general == Group::Jam(1) => {
                choose(steady).chain(choose(Group::Vector { lanes, vectors: 1 }).take(1)).collect()
            }
            Group::Vector { .. } => choose(steady).collect(),
            Group::Jam(_) | Group::Plain(1) if is_innermost => choose(steady).collect(),
            _ => vec![plain],
        };
        versions.retain(|version| version.group != general || !version.assumes.is_empty());
        versions
    }

    /// What is known in the body of a version.
    pub(super) fn inside(&self, version: &Version) -> Place {
        let (depth, width) = (self.place.depth, version.group.width());
        let mut place = Place { depth: depth + 1, share: self.place.share.inside(), ..self.place.clone() };
        let end = match version.group {
            Group::Plain(_) => Affine::default(),
            Group::Masked { .. } => offset(depth).into(),
            Group::Jam(_) | Group::Vector { .. } => (width - 1).into(),
        };
        let at_end = |fact: &Affine| fact.clone() + end.clone() * fact.coefficient(level(depth)).min(0);
        place.facts.extend(self.range.facts.iter().map(at_end).chain(version.assumes.iter().cloned()));
        match version.group {
            Group::Plain(_) => return place,
            Group::Jam(count) => place.jams.push((depth, count)),
            Group::Vector { lanes, vectors } => {
                place.lanes = Some(Lanes { depth, count: lanes, vectors, live: None, room: None })
            }
            Group::Masked { lanes } => {
                place.lanes = Some(Lanes { depth, count: lanes, vectors: 1, live: None, room: None })
            }
        }
        place.facts.extend([offset(depth).into(), Affine::from(width - 1) - offset(depth)]);
        place
    }
}
