//! Briggs's optimistic graph colouring, with conservative coalescing.
//!
//! A node with fewer neighbours than it has colours can always be coloured, so it is set aside, which
//! lowers its neighbours' degrees. When none is left, the node that is cheapest to spill for its degree is
//! set aside too, in the hope that its neighbours will share colours. Nodes are then coloured in the
//! opposite order, and those that find no colour are spilled. Before that, the two ends of a move are merged
//! wherever Briggs's or George's test shows that this cannot cause a spill.

use cranelift_entity::EntityRef;
use petgraph::graph::{NodeIndex, UnGraph};
use petgraph::unionfind::UnionFind;

use super::intervals::{Intervals, Span};
use super::{Assignment, in_order_of_preference};
use crate::wide::mir::{Class, Program, REGISTERS, RegisterSet, Var};

/// Node `n` is variable `n`. The processor's own registers have no edges; they narrow `colours` instead.
type Graph = UnGraph<Node, ()>;

struct Node {
    colours: RegisterSet,
    cost: f32,
    /// Its neighbours that have been neither merged into another nor set aside.
    degree: u32,
    present: bool,
    partners: Vec<(Var, f32)>,
}

impl Node {
    fn is_significant(&self) -> bool {
        self.degree >= self.colours.count_ones()
    }
}

pub fn assign(program: &Program, intervals: &Intervals) -> Assignment {
    let mut graph = interference(program, intervals);
    let merged = coalesce(&mut graph, intervals);
    let mut assignment = Assignment::with_capacity(program.vars.len());
    (0..REGISTERS).for_each(|register| assignment[Var::new(register)] = Some(register as u8));
    for node in simplify(&mut graph).into_iter().rev() {
        let colours = graph.neighbors(node).filter_map(|neighbour| assignment[Var::new(neighbour.index())]);
        let free = colours.fold(graph[node].colours, |free, colour| free & !(1 << colour));
        let partners = graph[node].partners.iter();
        let hints = partners.filter_map(|(partner, _)| assignment[Var::new(merged.find(partner.index()))]);
        let mut candidates = hints.chain(in_order_of_preference(free).map(|colour| colour as u8));
        assignment[Var::new(node.index())] = candidates.find(|colour| free & 1 << colour != 0);
    }
    intervals.vars().for_each(|var| assignment[var] = assignment[Var::new(merged.find(var.index()))]);
    assignment
}

fn interference(program: &Program, intervals: &Intervals) -> Graph {
    let mut graph = Graph::with_capacity(program.vars.len(), 0);
    for (var, info) in &program.vars {
        let interval = &intervals.of[var];
        graph.add_node(Node {
            colours: info.class.allocatable(program.evex),
            cost: interval.cost,
            degree: 0,
            present: !var.is_register() && !interval.spans.is_empty(),
            partners: interval.partners.to_vec(),
        });
    }
    let mut spans: Vec<(Span, Var)> = intervals
        .vars()
        .flat_map(|var| intervals.of[var].spans.iter().map(move |&span| (span, var)))
        .collect();
    spans.sort_unstable();
    let mut active = Class::ALL.map(|_| Vec::<(u32, Var)>::new());
    // For each variable, those with lower numbers that it meets, perhaps more than once.
    let mut meetings = vec![Vec::new(); program.vars.len()];
    for (span, var) in spans {
        let active = &mut active[program.vars[var].class as usize];
        active.retain(|&(end, _)| end > span.start);
        active.iter().for_each(|&(_, other)| meetings[var.max(other).index()].push(var.min(other)));
        active.push((span.end, var));
    }
    let mut last_joined_to = vec![usize::MAX; program.vars.len()];
    for (index, others) in meetings.into_iter().enumerate() {
        for other in others {
            if other.is_register() {
                graph[NodeIndex::new(index)].colours &= !(1 << other.index());
            } else if std::mem::replace(&mut last_joined_to[other.index()], index) != index {
                join(&mut graph, NodeIndex::new(index), NodeIndex::new(other.index()));
            }
        }
    }
    graph
}

fn join(graph: &mut Graph, a: NodeIndex, b: NodeIndex) {
    graph.add_edge(a, b, ());
    graph[a].degree += 1;
    graph[b].degree += 1;
}

/// Takes the most frequent moves first.
fn coalesce(graph: &mut Graph, intervals: &Intervals) -> UnionFind<usize> {
    let mergeable = |var: Var| intervals.of[var].cost.is_finite();
    let mut moves: Vec<(Var, Var, f32)> = Vec::new();
    for var in intervals.vars().filter(|&var| mergeable(var)) {
        let partners =
            intervals.of[var].partners.iter().filter(|&&(other, _)| var < other && mergeable(other));
        moves.extend(partners.map(|&(other, frequency)| (var, other, frequency)));
    }
    moves.sort_by(|a, b| b.2.total_cmp(&a.2));
    let mut merged = UnionFind::new(graph.node_count());
    let mut beside_large = vec![usize::MAX; graph.node_count()];
    for (attempt, (a, b, _)) in moves.into_iter().enumerate() {
        let mut ends = [a, b].map(|var| NodeIndex::new(merged.find_mut(var.index())));
        ends.sort_by_key(|&end| graph[end].degree);
        let [small, large] = ends;
        if small == large || graph.neighbors(small).any(|neighbour| neighbour == large) {
            continue;
        }
        let [near_small, near_large] = ends.map(|end| present_neighbours(graph, end));
        near_large.iter().for_each(|neighbour| beside_large[neighbour.index()] = attempt);
        let (common, new): (Vec<_>, Vec<_>) =
            near_small.iter().partition(|node| beside_large[node.index()] == attempt);
        let significant =
            |nodes: &[NodeIndex]| nodes.iter().filter(|&&node| graph[node].is_significant()).count();
        let colours = graph[small].colours & graph[large].colours;
        let briggs = significant(&near_large) + significant(&new) < colours.count_ones() as usize;
        // George's test allows spilling the whole, so it must not drag a costlier variable into a cheaper one.
        let george = significant(&new) == 0
            && colours == graph[large].colours
            && graph[small].cost <= graph[large].cost;
        if !briggs && !george {
            continue;
        }
        merged.union(small.index(), large.index());
        let keeps_small = merged.find(small.index()) == small.index();
        let (kept, gone) = if keeps_small { (small, large) } else { (large, small) };
        let mut gained = if keeps_small { near_large } else { new };
        if keeps_small {
            common.iter().for_each(|node: &NodeIndex| beside_large[node.index()] = usize::MAX);
            gained.retain(|node| beside_large[node.index()] == attempt);
        }
        common.iter().chain(&gained).for_each(|&node| graph[node].degree -= 1);
        gained.into_iter().for_each(|node| join(graph, kept, node));
        let (kept, gone) = graph.index_twice_mut(kept, gone);
        (kept.colours, kept.cost, gone.present) = (colours, kept.cost + gone.cost, false);
        kept.partners.append(&mut gone.partners);
        kept.partners.sort_by(|a, b| b.1.total_cmp(&a.1));
    }
    merged
}

fn present_neighbours(graph: &Graph, node: NodeIndex) -> Vec<NodeIndex> {
    graph.neighbors(node).filter(|&neighbour| graph[neighbour].present).collect()
}

/// The nodes in the order in which they are set aside.
fn simplify(graph: &mut Graph) -> Vec<NodeIndex> {
    let present = graph.node_indices().filter(|&node| graph[node].present);
    let (mut hard, mut easy): (Vec<_>, Vec<_>) = present.partition(|&node| graph[node].is_significant());
    let price = |node: NodeIndex| graph[node].cost / graph[node].degree.max(1) as f32;
    hard.sort_by(|&a, &b| price(b).total_cmp(&price(a)));
    let mut order = Vec::new();
    while let Some(node) = easy.pop().or_else(|| hard.pop()) {
        if !std::mem::take(&mut graph[node].present) {
            continue;
        }
        order.push(node);
        for neighbour in present_neighbours(graph, node) {
            graph[neighbour].degree -= 1;
            if graph[neighbour].degree + 1 == graph[neighbour].colours.count_ones() {
                easy.push(neighbour);
            }
        }
    }
    order
}
