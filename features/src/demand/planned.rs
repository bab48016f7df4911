//! The sketch of a plan.

use nestwise_ir::{Affine, Guard, Nest, Storage, Type};
use nestwise_transforms::{
    Block, Group, Grouping, Home, Item, Marks, Movement, NarrowLoop, PanelFill, Placed, Plan, Scheduled,
    Threads, VectorUnit, asks_for_records, linear, movement,
};

use super::body::{Body, Code, Fill, RecordWalk, bit};
use super::loops::{Domain, Level, Role};
use super::references::{LINE_BYTES, references};
use super::{Sketch, Term};

/// What the code for a plan is like.
pub struct Generated {
    pub unit: VectorUnit,
    /// The target has a fused multiply-add.
    pub fuses: bool,
    pub has_threads: bool,
    /// A process interprets its guards instead.
    pub compiles_guard: bool,
}

/// A loop of the plan.
#[derive(Clone, Copy)]
struct Around {
    number: usize,
    marks: Marks,
    groups: (Group, Group),
    is_narrow: bool,
    asks_for_records: bool,
}

struct Walk<'a> {
    plan: &'a Plan,
    unit: VectorUnit,
    loop_count: usize,
    /// The source's statements, each with the loops around it.
    found: Vec<(&'a Placed, Vec<Around>)>,
}

impl Sketch {
    pub fn of_plan(plan: &Plan, Generated { unit, fuses, has_threads, compiles_guard }: Generated) -> Sketch {
        let mut walk = Walk { plan, unit, loop_count: 1, found: Vec::new() };
        walk.items(&plan.body, &[]);
        let statements: Vec<_> = walk.found.iter().zip(&plan.statements).collect();
        let innermost = |around: &[Around]| around.last().map(|inner| inner.number);

        let mut bodies = Vec::new();
        for together in
            statements.chunk_by(|a, b| innermost(&a.0.1) == innermost(&b.0.1) && a.1.domain == b.1.domain)
        {
            let ((_, around), scheduled) = together[0];
            let domain = Domain::new(&scheduled.counters, &scheduled.domain);
            let is_sum = |marks: Marks| matches!(marks.grouping, Grouping::Vector { reduces: true, .. });
            let code = Code {
                nest: &plan.nest,
                statements: together.iter().map(|((placed, _), _)| &placed.statement).collect(),
                levels: levels(around, scheduled, &domain, has_threads, (unit.bytes / 2).into()),
                homes: &plan.homes,
                unit,
                fuses,
                is_host: false,
                folds: around.iter().any(|outer| is_sum(outer.marks)),
                prefetches: plan.prefetches,
            };
            let fills = together.iter().flat_map(|(_, scheduled)| &scheduled.panels);
            bodies.extend(fills.map(|fill| filling(fill, &code, &domain)));
            let has_company = statements.iter().any(|other| {
                innermost(&other.0.1) == innermost(around) && other.1.domain != scheduled.domain
            });
            bodies.push(Body { has_company, ..Body::new(domain, code) });
        }
        let mut preparations = inspections(&plan.nest, plan.guard(), compiles_guard);
        preparations.extend((plan.tallies > 0).then(|| (Term::Packing, vec![plan.tallies.into()])));
        Sketch {
            bodies,
            loop_count: walk.loop_count,
            param_count: plan.nest.params.len(),
            array_count: plan.nest.arrays.len(),
            preparations,
            scratch: buffers(plan),
            touched: plan.touched.clone(),
        }
    }
}

impl<'a> Walk<'a> {
    fn items(&mut self, items: &'a [Item], around: &[Around]) {
        for item in items {
            match item {
                Item::Statement(placed, _) if placed.is_added => {}
                Item::Statement(placed, _) => self.found.push((placed, around.to_vec())),
                Item::Loop(marks, body) => {
                    let jam = |outer: &Around| if let Group::Jam(count) = outer.groups.0 { count } else { 1 };
                    let (depth, jammed) = (around.len(), around.iter().map(jam).product());
                    let groups = Group::of_loop(*marks, body, depth, jammed, self.unit);
                    let is_narrow = marks.is_vector()
                        && self.unit.rearranges
                        && NarrowLoop::of(self.plan, body, depth, jammed > 1).is_some();
                    let asks_for_records = asks_for_records(body, depth, groups.0.width());
                    let own = Around {
                        number: self.loop_count,
                        marks: *marks,
                        groups,
                        is_narrow,
                        asks_for_records,
                    };
                    self.loop_count += 1;
                    self.items(body, &[around, &[own]].concat());
                }
            }
        }
    }
}

/// A vector has so many `halves` of lanes.
fn levels(
    around: &[Around],
    scheduled: &Scheduled,
    domain: &Domain,
    has_threads: bool,
    halves: f64,
) -> Vec<Level> {
    let (dims, counters) = (&scheduled.dims, &scheduled.counters);
    let points_after =
        |depth: usize| (depth + 1..around.len()).filter(|&inner| !around[inner].marks.is_tile());
    let owners = owners(around, scheduled);
    let level = |(depth, outer): (usize, &Around)| {
        let points = match outer.marks.is_tile() {
            true => points_after(depth).find(|&inner| dims[inner] == dims[depth]),
            false => Some(depth),
        };
        let owned = points.and_then(|points| owners[points]);
        let role = match (outer.marks.grouping, points.zip(owned)) {
            (_, None) => Role::Once,
            (Grouping::Tile(size), Some((of, _))) => Role::Tiles { of, size: size as f64 },
            (_, Some((_, source))) => Role::Points(source),
        };
        let factor = |at: usize| (at, dims[depth].coefficient(counters[at]).unsigned_abs() as f64);
        let others = (0..counters.len()).filter(|&at| owned.is_some_and(|own| own != at));
        let skews = others.map(factor).filter(|skew| skew.1 > 0.0).collect();
        let shares_counter =
            |other: &Affine| linear::counters_in([other]).iter().any(|&it| dims[depth].mentions(it));
        let is_skewed = dims.iter().any(|other| *other != dims[depth] && shares_counter(other));
        let is_ragged = is_skewed || matches!(role, Role::Points(at) if domain.is_ragged(at));
        let threads = if has_threads { outer.marks.threads } else { Threads::One };
        let plain = Level {
            threads,
            skews,
            asks_for_records: outer.asks_for_records,
            ..Level::plain(outer.number, role, is_ragged)
        };
        match outer.groups {
            (Group::Plain(count), _) => Level { unrolled: count as f64, ..plain },
            (steady @ Group::Vector { lanes, .. }, general) => Level {
                width: steady.width() as f64,
                lanes: lanes.into(),
                masks: matches!(general, Group::Masked { .. }),
                halves: outer.is_narrow.then_some(halves),
                ..plain
            },
            (jam, _) => Level { width: jam.width() as f64, ..plain },
        }
    };
    around.iter().enumerate().map(level).collect()
}

/// For each point loop, the index of the source's loop that it runs. A skewed one runs what the simpler ones leave.
fn owners(around: &[Around], Scheduled { dims, counters, .. }: &Scheduled) -> Vec<Option<usize>> {
    let mut points: Vec<usize> = (0..around.len()).filter(|&depth| !around[depth].marks.is_tile()).collect();
    points.sort_by_cached_key(|&depth| linear::counters_in([&dims[depth]]).len());
    let mut owners = vec![None; around.len()];
    for depth in points {
        owners[depth] = (0..counters.len())
            .rfind(|&at| dims[depth].mentions(counters[at]) && !owners.contains(&Some(at)));
    }
    owners
}

/// The copy has its reader's loops, but goes only once through those that use the panel again.
fn filling(PanelFill { source, scope, .. }: &PanelFill, reader: &Code, domain: &Domain) -> Body {
    let (moving, mut levels) = (reader.loops_moving(source), reader.levels.clone());
    for (depth, level) in levels.iter_mut().enumerate().skip(*scope) {
        let role = if moving & bit(depth) != 0 { level.role } else { Role::Once };
        *level = Level { threads: level.threads, ..Level::plain(level.number, role, false) };
    }
    let is_transposed =
        reader.lane().is_some_and(|lane| movement(reader.nest, source, lane) != Movement::Unit);
    let per_line = LINE_BYTES / f64::from(reader.nest.arrays[source.array].element.bytes());
    Body {
        domain: domain.clone(),
        levels,
        instructions: Vec::new(),
        references: references(reader, vec![source]),
        skipped_from: None,
        task_weight: 0.0,
        streams: 0.0,
        is_host: false,
        has_barrier: false,
        has_company: false,
        record_walk: reader.record_walk(&[source]).map(|walk| RecordWalk { asks_ahead: false, ..walk }),
        fill: Some(Fill { scope: *scope, transposed: is_transposed.then_some(per_line) }),
    }
}

fn inspections(nest: &Nest, guard: &Guard, is_compiled: bool) -> Vec<(Term, Vec<Affine>)> {
    let length = |(least, greatest): &(Affine, Affine)| greatest.clone() - least.clone() + 1;
    let tests = if is_compiled { Term::CompiledGuard } else { Term::Guard };
    let mut inspections = vec![(tests, vec![Affine::from(1 + guard.extents.len() as i64)])];
    for scan in &guard.scans {
        // A range that an earlier scan found is that of a row for each of that scan's elements.
        let is_of_data = |range: &Affine| {
            range.any(|atom| matches!(atom, nestwise_ir::Atom::Param(param) if !nest.params.is_valid(*param)))
        };
        let mut extents: Vec<Affine> = scan.ranges.iter().map(length).collect();
        if extents.iter().any(is_of_data) {
            extents.extend(guard.scans[0].ranges.iter().map(length));
        }
        let term = if scan.runs_in_vectors(nest) { Term::VectorScans } else { Term::ScannedIndices };
        // In vectors, four bytes cost as much as one `int`.
        if let (Term::VectorScans, Type::U8, Some(last)) =
            (term, nest.arrays[scan.array].element, extents.last_mut())
        {
            *last = last.clone().div_floor(4);
        }
        inspections.push((term, extents));
    }
    let tables =
        guard.extents.iter().filter(|extent| matches!(nest.arrays[extent.array].storage, Storage::Rows(_)));
    let has_quick_proof = tables.clone().all(|table| table.across_rows.is_some());
    let term = if has_quick_proof { Term::OrderedRows } else { Term::InspectedRows };
    inspections.extend(tables.map(|table| (term, table.ranges.iter().take(1).map(length).collect())));
    inspections
}

fn buffers(plan: &Plan) -> Vec<Block> {
    let block = |(&array, home): (&_, &Home)| match home {
        Home::Buffer { extents, .. } => {
            Some(Block { element_bytes: plan.nest.arrays[array].element.bytes(), extents: extents.clone() })
        }
        Home::Register { .. } => None,
    };
    plan.homes.iter().filter_map(block).collect()
}
