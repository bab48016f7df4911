//! A schedule: the UTF mappings of all statements, with their constant components drawn as a tree.

use nestwise_ir::Affine;

/// Indexes the model's actions.
pub type ActionId = usize;

/// The most lanes that any target puts in a vector.
pub const MOST_LANES: i64 = 16;

#[derive(Clone, Debug, PartialEq)]
pub enum Tree {
    Loop(Marks, Vec<Tree>),
    Leaf(Leaf),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    pub action: ActionId,
    /// For each loop around it, outermost first, that loop's value in the action's own counters.
    /// A tile loop counts this value divided by its size.
    pub dims: Vec<Affine>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    pub grouping: Grouping,
    pub threads: Threads,
}

/// How a loop takes its iterations. Jammed and vector iterations run in *lockstep*: the loop's body runs
/// once for the group, and each statement in it for all of the group's iterations. A group may start
/// anywhere and be narrower.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    #[default]
    Single,
    Tile(i64),
    Unroll(i64),
    Jam(i64),
    /// With `reduces`, a reduction into an element that the loop does not move is split among the lanes.
    Vector {
        vectors: i64,
        reduces: bool,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Threads {
    #[default]
    One,
    Parallel,
    /// A wavefront: each iteration runs its only inner loop, never ahead of the iteration before.
    Pipeline,
}

/// A leaf with its way down from the root.
#[derive(Clone)]
pub struct Position<'a> {
    pub leaf: &'a Leaf,
    /// The index of each loop in its parent, then that of the leaf.
    pub path: Vec<usize>,
    pub loops: Vec<Marks>,
}

impl Marks {
    /// Two iterations this far apart are certain to run one after the other.
    pub fn width(self) -> i64 {
        match self.grouping {
            Grouping::Single | Grouping::Unroll(_) => 1,
            Grouping::Tile(size) | Grouping::Jam(size) => size,
            Grouping::Vector { vectors, .. } => vectors * MOST_LANES,
        }
    }

    pub fn is_tile(self) -> bool {
        matches!(self.grouping, Grouping::Tile(_))
    }

    pub fn is_vector(self) -> bool {
        matches!(self.grouping, Grouping::Vector { .. })
    }

    pub fn is_lockstep(self) -> bool {
        matches!(self.grouping, Grouping::Jam(_) | Grouping::Vector { .. })
    }
}

impl Position<'_> {
    fn inside(mut self, index: usize, marks: Marks) -> Self {
        self.path.insert(0, index);
        self.loops.insert(0, marks);
        self
    }

    /// How many loops hold both.
    pub fn shared_loops(&self, other: &Position) -> usize {
        let shared = self.path.iter().zip(&other.path).take_while(|(a, b)| a == b).count();
        shared.min(self.loops.len())
    }
}

impl Tree {
    pub fn plain_loop(body: Vec<Tree>) -> Tree {
        Tree::Loop(Marks::default(), body)
    }

    pub fn leaves(&self) -> Vec<&Leaf> {
        match self {
            Tree::Leaf(leaf) => vec![leaf],
            Tree::Loop(_, body) => body.iter().flat_map(Tree::leaves).collect(),
        }
    }

    pub fn change_dims(&mut self, change: &mut dyn FnMut(&mut Vec<Affine>)) {
        match self {
            Tree::Leaf(leaf) => change(&mut leaf.dims),
            Tree::Loop(_, body) => body.iter_mut().for_each(|inner| inner.change_dims(change)),
        }
    }

    /// The tree with only the leaves that `keep` picks, if any.
    pub fn filter(&self, keep: &dyn Fn(ActionId) -> bool) -> Option<Tree> {
        match self {
            Tree::Leaf(leaf) => keep(leaf.action).then(|| self.clone()),
            Tree::Loop(marks, body) => {
                let body: Vec<Tree> = body.iter().filter_map(|inner| inner.filter(keep)).collect();
                (!body.is_empty()).then_some(Tree::Loop(*marks, body))
            }
        }
    }

    /// How many loops, from this one inwards, are perfectly nested.
    pub fn chain_length(&self) -> usize {
        match self {
            Tree::Leaf(_) => 0,
            Tree::Loop(_, body) if body.len() == 1 => 1 + body[0].chain_length(),
            Tree::Loop(..) => 1,
        }
    }

    /// Reorders the chain that starts with this loop, at `depth`: the `n`th becomes the old `order[n]`th.
    pub fn permute(&mut self, depth: usize, order: &[usize]) {
        let old: Vec<Marks> = self.chain_marks().into_iter().map(|marks| *marks).collect();
        self.chain_marks().into_iter().zip(order).for_each(|(marks, &from)| *marks = old[from]);
        self.change_dims(&mut |dims| {
            let moved: Vec<Affine> = order.iter().map(|&from| dims[depth + from].clone()).collect();
            dims.splice(depth..depth + order.len(), moved);
        });
    }

    pub fn chain_marks(&mut self) -> Vec<&mut Marks> {
        let Tree::Loop(marks, body) = self else { return Vec::new() };
        let inner = if let [only] = body.as_mut_slice() { only.chain_marks() } else { Vec::new() };
        [marks].into_iter().chain(inner).collect()
    }
}

/// Every leaf, in order.
pub fn positions(trees: &[Tree]) -> Vec<Position<'_>> {
    let mut found = Vec::new();
    for (index, tree) in trees.iter().enumerate() {
        match tree {
            Tree::Leaf(leaf) => found.push(Position { leaf, path: vec![index], loops: Vec::new() }),
            Tree::Loop(marks, body) => {
                found.extend(positions(body).into_iter().map(|inner| inner.inside(index, *marks)))
            }
        }
    }
    found
}

pub fn position_of(trees: &[Tree], action: ActionId) -> Position<'_> {
    find(trees, action).expect("every action is in the schedule")
}

fn find(trees: &[Tree], action: ActionId) -> Option<Position<'_>> {
    trees.iter().enumerate().find_map(|(index, tree)| match tree {
        Tree::Leaf(leaf) => {
            (leaf.action == action).then(|| Position { leaf, path: vec![index], loops: Vec::new() })
        }
        Tree::Loop(marks, body) => find(body, action).map(|inner| inner.inside(index, *marks)),
    })
}

pub fn at<'a>(trees: &'a [Tree], path: &[usize]) -> &'a Tree {
    match (&trees[path[0]], &path[1..]) {
        (Tree::Loop(_, body), rest @ [_, ..]) => at(body, rest),
        (tree, _) => tree,
    }
}

/// The body of the loop at `path`; with an empty path, the whole schedule.
pub fn body_mut<'a>(trees: &'a mut Vec<Tree>, path: &[usize]) -> &'a mut Vec<Tree> {
    let Some((&first, rest)) = path.split_first() else { return trees };
    let Tree::Loop(_, body) = &mut trees[first] else { unreachable!("a path leads through loops") };
    body_mut(body, rest)
}

pub fn at_mut<'a>(trees: &'a mut Vec<Tree>, path: &[usize]) -> &'a mut Tree {
    &mut body_mut(trees, &path[..path.len() - 1])[path[path.len() - 1]]
}

pub fn marks_mut<'a>(trees: &'a mut Vec<Tree>, path: &[usize]) -> &'a mut Marks {
    at_mut(trees, path).chain_marks().swap_remove(0)
}
