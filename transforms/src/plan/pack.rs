//! Copies a vector loop's reused operands into small aligned panels with the lanes consecutive.
//!
//! A panel is filled on entering the loops that reuse it, with exactly the elements that they read. If they
//! also produce some of those elements, as a factorization does on its diagonal, each such write is repeated
//! in the panel before it can be read. So the panel always holds what a read of the array would see.

use nestwise_ir::{Access, Affine, ArrayInfo, Cond, Expr, Statement, Storage};

use super::storage::{Window, is_inside, is_settled, is_small, window};
use super::{Draft, Home, Insertion, Item, PanelFill};
use crate::dependences::{Dependence, End};
use crate::legality::reaches;
use crate::model::reads;
use crate::placed::{Inverse, Placed};
use crate::roles::{FEW_TRIPS, Movement, movement, moves};
use crate::sources::{Source, sources_of};
use crate::symbols::{existential, level, replace_counters};
use crate::tree::{Grouping, Marks, Threads};
use crate::{Refusal, linear};

const MOST_PANELS: usize = 8;
const MOST_PANEL_BYTES: i64 = 8 << 20;

struct Panel {
    /// The position of the statement that reads it, and what it read before.
    reader: usize,
    source: Access,
    /// How many loops are around the copy.
    scope: usize,
    /// The subscripts that move inside those loops, the lanes' last.
    windows: Vec<(usize, Window)>,
    array: nestwise_ir::Array,
}

pub fn pack(draft: &mut Draft) -> Result<bool, Refusal> {
    let (model, mut count) = (draft.model, 0);
    for reader in 0..draft.positions.len() {
        let action = &model.actions[draft.positions[reader].leaf.action];
        let Ok(inverse) = Inverse::of(&action.counters, &draft.positions[reader]) else { continue };
        let certain =
            reads(&action.statement).into_iter().filter(|read| !read.uncertain && read.cond == Cond::TRUE);
        for read in certain
            .filter(|read| action.freedom() == model.deepest() && !model.is_temporary(read.access.array))
        {
            let source = read.access.map(&mut |index| inverse.apply(index));
            if count < MOST_PANELS
                && draft.placed[reader].statement.loads().contains(&&source)
                && let Some(panel) = Panel::choose(draft, reader, source)
                && let Some(fill) = panel.fill(draft)
                && let Some(repeats) = panel.repeats(draft, read.access)?
            {
                panel.install(draft, fill, repeats);
                count += 1;
            }
        }
    }
    Ok(count > 0)
}

impl Panel {
    fn choose(draft: &Draft, reader: usize, source: Access) -> Option<Panel> {
        let (loops, placed) = (&draft.positions[reader].loops, &draft.placed[reader]);
        let lane = loops.iter().position(|marks| marks.is_vector())?;
        let along_lanes: Vec<usize> =
            (0..source.subscripts.len()).filter(|&at| source.subscripts[at].mentions(level(lane))).collect();
        let unit = matches!(along_lanes[..], [only] if source.subscripts[only].coefficient(level(lane)) == 1);
        let plain = source.subscripts.iter().all(Affine::is_linear)
            && source != placed.statement.target
            && placed.rest == Cond::TRUE;
        if !unit || !plain || !moves(&source, loops.len() - 1) {
            return None;
        }
        let inside_tiles = loops.iter().rposition(|marks| marks.is_tile()).map_or(0, |tile| tile + 1);
        let transposes = movement(&draft.model.nest, &source, lane) != Movement::Unit;
        let repays =
            |depth: usize| transposes || placed.most_trips(depth).is_none_or(|trips| trips >= FEW_TRIPS);
        let reusing = (inside_tiles..loops.len())
            .filter(|&depth| !moves(&source, depth) && !placed.is_pinned_at(depth) && repays(depth));
        let first_lockstep = loops.iter().position(|marks| marks.is_lockstep())?;
        let element = i64::from(draft.nest.arrays[source.array].element.bytes());
        reusing.map(|depth| depth.min(first_lockstep)).find_map(|scope| {
            if scope > 0 && loops[scope - 1].threads == Threads::Pipeline {
                return None;
            }
            let mut moving: Vec<usize> = (0..source.subscripts.len())
                .filter(|&at| !is_settled(&source.subscripts[at], scope))
                .collect();
            moving.sort_by_key(|&at| at == along_lanes[0]);
            let fit = |at: usize| {
                Some((
                    at,
                    window(&draft.model.context, &[(&placed.constraints, &source.subscripts[at])], scope)?,
                ))
            };
            let windows: Vec<(usize, Window)> = moving.into_iter().map(fit).collect::<Option<_>>()?;
            let extents = || windows.iter().map(|entry| &entry.1.extent);
            let bytes = extents().filter_map(Affine::as_constant).fold(element, i64::saturating_mul);
            let fits = extents().filter(|extent| !is_small(extent)).count() <= 1 && bytes <= MOST_PANEL_BYTES;
            fits.then(|| Panel {
                reader,
                source: source.clone(),
                scope,
                windows,
                array: draft.nest.arrays.next_key(),
            })
        })
    }

    /// Where the panel keeps an element of the array.
    fn slot(&self, element: &Access) -> Access {
        let subscripts =
            self.windows.iter().map(|(at, window)| element.subscripts[*at].clone() - window.first.clone());
        Access { array: self.array, subscripts: subscripts.collect() }
    }

    fn copy(&self, draft: &Draft, element: Access, constraints: Vec<Affine>, rest: Cond) -> Item {
        let (target, line) = (self.slot(&element), draft.placed[self.reader].statement.line);
        let value = Expr::load(draft.nest.arrays[element.array].element, element);
        Item::Statement(Placed::added(constraints, rest, Statement { when: None, target, value, line }), None)
    }

    fn fill(&self, draft: &Draft) -> Option<Item> {
        let lane = draft.positions[self.reader].loops.iter().position(|marks| marks.is_vector())?;
        // In the array's own order, so that it is read as a stream also when the panel is transposed.
        let mut order: Vec<usize> = self.windows.iter().map(|entry| entry.0).collect();
        order.sort();
        let (mut constraints, mut element) =
            (draft.placed[self.reader].constraints.clone(), self.source.clone());
        for (count, &at) in order.iter().enumerate() {
            let tie = self.source.subscripts[at].clone() - existential(count);
            constraints.extend([-tie.clone(), tie]);
            element.subscripts[at] = level(self.scope + count).into();
        }
        let read = Some(linear::project(&constraints, &is_inside(self.scope)))
            .filter(|projection| projection.exact)?;
        let to_level = |counter| {
            (0..order.len())
                .find(|&count| existential(count) == counter)
                .map(|count| level(self.scope + count).into())
        };
        let constraints = linear::prune(&[], read.constraints)
            .iter()
            .map(|bound| replace_counters(bound, &to_level))
            .collect();
        let vectors = if movement(&draft.model.nest, &self.source, lane) == Movement::Unit { 2 } else { 1 };
        let marks = |at: &usize| match self.windows.last().is_some_and(|last| last.0 == *at) {
            true => Marks { grouping: Grouping::Vector { vectors, reduces: false }, ..Marks::default() },
            false => Marks::default(),
        };
        let copy = self.copy(draft, element, constraints, Cond::TRUE);
        Some(order.iter().rev().fold(copy, |inner, at| Item::Loop(marks(at), vec![inner])))
    }

    /// The copies that repeat writes in the panel, and the paths that they follow. `None` if one would be late.
    fn repeats(&self, draft: &Draft, read: &Access) -> Result<Option<Vec<Insertion>>, Refusal> {
        let (model, reader) = (draft.model, &draft.positions[self.reader]);
        let in_scope = |at: &usize| {
            draft.positions[*at].shared_loops(reader) > self.scope
                && draft.placed[*at].statement.target.array == read.array
        };
        let writers: Vec<usize> = (0..draft.positions.len()).filter(in_scope).collect();
        if writers.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let mut repeats = Vec::new();
        for source in sources_of(model, reader.leaf.action, read)?.iter() {
            if let Some(&writer) =
                writers.iter().find(|&&at| draft.positions[at].leaf.action == source.action)
            {
                repeats.push(self.repeat(draft, writer, source)?);
            }
        }
        // A write that never lands in the panel needs no copy, and its copy would have no loop bounds.
        let can_run = |copy: &Item| copy.statements().iter().all(|placed| placed.rest != Cond::FALSE);
        repeats.retain(|repeat| repeat.as_ref().is_none_or(|(_, copy)| can_run(copy)));
        Ok(repeats.into_iter().collect())
    }

    fn repeat(&self, draft: &Draft, writer: usize, flow: &Source) -> Result<Option<Insertion>, Refusal> {
        let (from, to, placed) =
            (&draft.positions[writer], &draft.positions[self.reader], &draft.placed[writer]);
        let source = &draft.model.actions[from.leaf.action];
        let end = |position: &crate::tree::Position, writes| End {
            action: position.leaf.action,
            writes,
            accumulates: false,
        };
        let pieces = flow.pieces.clone()?.into_iter();
        let flows: Vec<Dependence> = pieces
            .map(|piece| Dependence::new(end(from, true), end(to, false), Some(self.source.array), piece))
            .collect();
        let read_within = |depth: usize| flows.iter().any(|flow| reaches(flow, from, to, depth));

        // After a loop that sums into the element, if the reader does not need it sooner.
        let (mut depth, mut constraints, mut rest) =
            (from.loops.len(), placed.constraints.clone(), placed.rest.clone());
        while depth > self.scope + 1 && rest == Cond::TRUE && placed.target_stays_from(depth - 1) {
            let outside = linear::project(&constraints, &is_inside(depth - 1));
            if !outside.exact || (from.shared_loops(to) >= depth && read_within(depth - 1)) {
                break;
            }
            (depth, constraints) = (depth - 1, outside.constraints);
        }
        let reduces = |marks: &Marks| matches!(marks.grouping, Grouping::Vector { reduces: true, .. });
        let among_partial_sums = from.loops[..depth].iter().any(reduces);
        if among_partial_sums || (depth == from.loops.len() && writer == self.reader && read_within(depth)) {
            return Ok(None);
        }
        if let (true, Ok(inverse)) = (depth == from.loops.len(), Inverse::of(&source.counters, from)) {
            let last_writes = flow.last_writes.clone()?.map(&mut |value| inverse.apply(value));
            rest = Cond::all([rest, last_writes]);
        }
        let element = &placed.statement.target;
        let in_panel = element.subscripts.iter().enumerate().map(|(at, index)| {
            match self.windows.iter().find(|entry| entry.0 == at) {
                Some((_, Window { first, extent })) => Cond::all([
                    Cond::at_most(first.clone(), index.clone()),
                    Cond::less(index.clone(), first.clone() + extent.clone()),
                ]),
                None => Cond::equal(index.clone(), self.source.subscripts[at].clone()),
            }
        });
        let (constraints, rest) =
            linear::conjuncts(&Cond::all([linear::all_hold(constraints), rest].into_iter().chain(in_panel)));
        let direct = element.subscripts.iter().all(Affine::is_linear);
        Ok(direct
            .then(|| (from.path[..=depth].to_vec(), self.copy(draft, element.clone(), constraints, rest))))
    }

    fn install(self, draft: &mut Draft, fill: Item, repeats: Vec<Insertion>) {
        let (original, position) =
            (draft.nest.arrays[self.source.array].clone(), &draft.positions[self.reader]);
        let storage = Storage::Local { rank: self.windows.len(), fresh_in: None };
        let name = format!("panel of {}", original.name);
        draft.nest.arrays.push(ArrayInfo { name, storage, live_out: false, record: None, ..original });
        let extents = self.windows.iter().map(|entry| entry.1.extent.clone()).collect();
        let per_worker = position.loops[..self.scope].iter().any(|marks| marks.threads != Threads::One);
        draft.homes.insert(self.array, Home::Buffer { extents, per_worker });
        draft.before.push((position.path[..=self.scope].to_vec(), fill));
        draft.after.extend(repeats);
        draft.fills.push((self.reader, PanelFill { source: self.source.clone(), scope: self.scope }));
        let slot = self.slot(&self.source);
        draft.placed[self.reader].statement.map_accesses(&mut |access| {
            if *access == self.source {
                *access = slot.clone();
            }
        });
    }
}
