//! A region of loops, conditions and assignments.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use serde::{Deserialize, Serialize};

use crate::{Access, Affine, BinaryOp, Comparison, Cond, Expr, ExprKind, Type};

/// Code for a nest takes a *frame* of 64-bit words: each parameter, then each array's address.
/// An integer is extended by its signedness; an `F32` has its bits in the low half.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Nest {
    pub params: PrimaryMap<Param, ParamInfo>,
    pub arrays: PrimaryMap<Array, ArrayInfo>,
    pub counters: PrimaryMap<Counter, CounterInfo>,
    pub body: Vec<Node>,
    /// A loop in the region can be left early, by `break`, `return` or `goto` in the source.
    pub abnormal_exit: bool,
}

/// A value that stays the same while the nest runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Param(u32);
entity_impl!(Param, "p");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Array(u32);
entity_impl!(Array, "a");

/// The counter of exactly one loop.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Counter(u32);
entity_impl!(Counter, "c");

/// Names, here and below, are the source's spelling. They are for messages only.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ParamInfo {
    pub name: String,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CounterInfo {
    pub name: String,
    /// The step as written, before the loop was made to count up by one; 0 when it is not constant.
    pub source_step: i64,
    pub sharing: Sharing,
}

/// How the source runs a loop. Like names, it changes neither what the nest computes nor its hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sharing {
    #[default]
    Alone,
    /// A team of threads shares its iterations.
    Shared,
    /// The team also waits for all of them.
    Awaited,
}

/// Different arrays, and different subscripts of a written array, are different memory; the guard checks it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArrayInfo {
    pub name: String,
    pub element: Type,
    pub storage: Storage,
    /// The program may read the array after the nest. If not, its final contents are unspecified.
    pub live_out: bool,
    /// Set when the array is one field of an array of records.
    pub record: Option<Record>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Storage {
    /// At the frame's address plus each subscript times its stride, outermost first.
    Strided(Vec<Stride>),
    /// The first subscript picks a pointer from the table at the frame's address; the rest have strides.
    Rows(Vec<Stride>),
    /// Exists only inside the nest, with this many subscripts, and is written before it is read.
    /// One declared in a loop's body is fresh in each iteration of that loop. Its frame word is unused.
    Local { rank: usize, fresh_in: Option<Counter> },
    /// So many bytes at the frame's address, from which a parameter or an address was read on entry.
    /// No statement mentions it, and the nest must not write there. A null address watches nothing.
    Watched(u32),
}

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stride {
    Constant(i64),
    Param(Param),
}

/// Arrays with one `id` are disjoint fields of the same records, with equal strides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub id: u32,
    pub bytes: u32,
    /// Of this field in the record. The array's address, or for rows the table's pointers, exclude it.
    pub offset: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Node {
    Loop(Loop),
    If {
        cond: Cond,
        then: Vec<Node>,
        otherwise: Vec<Node>,
    },
    Statement(Statement),
    /// Must hold whenever it is reached, or the guard fails: no integer wraps, say.
    Assume(Cond),
}

/// Counts up by one, from `first` to `last` inclusive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loop {
    pub counter: Counter,
    pub first: Affine,
    pub last: Affine,
    pub body: Vec<Node>,
}

/// `if (when) target = value`. While `when`, an `I32`, is 0, nothing else is evaluated.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statement {
    pub when: Option<Expr>,
    pub target: Access,
    pub value: Expr,
    pub line: u32,
}

impl Nest {
    pub fn frame_words(&self) -> usize {
        self.params.len() + self.arrays.len()
    }

    pub fn frame_word_of(&self, array: Array) -> usize {
        self.params.len() + array.index()
    }

    /// Visits every node in source order, with the loops around it.
    pub fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a Node, &[&'a Loop])) {
        fn walk<'a>(
            nodes: &'a [Node],
            around: &mut Vec<&'a Loop>,
            visitor: &mut dyn FnMut(&'a Node, &[&'a Loop]),
        ) {
            for node in nodes {
                visitor(node, around);
                match node {
                    Node::Loop(inner) => {
                        around.push(inner);
                        walk(&inner.body, around, visitor);
                        around.pop();
                    }
                    Node::If { then, otherwise, .. } => {
                        walk(then, around, visitor);
                        walk(otherwise, around, visitor);
                    }
                    Node::Statement(_) | Node::Assume(_) => {}
                }
            }
        }
        walk(&self.body, &mut Vec::new(), visitor);
    }

    pub fn depth(&self) -> usize {
        let mut depth = 0;
        self.visit(&mut |_, around| depth = depth.max(around.len()));
        depth
    }

    /// Whether the flags let two compilers give different bits for it.
    pub fn has_licence(&self) -> bool {
        let (mut is_free, mut has_product, mut has_sum) = (false, false, false);
        self.visit(&mut |node, _| {
            let Node::Statement(statement) = node else { return };
            statement.visit(&mut |expr| match expr.kind {
                ExprKind::Binary(op, allowed, ..) if expr.ty.is_float() => {
                    is_free |= allowed.reassociate || allowed.approximate;
                    has_product |= allowed.contract && matches!(op, BinaryOp::Mul | BinaryOp::Div);
                    has_sum |= allowed.contract && expr.is_sum();
                }
                ExprKind::Call(_, allowed, _) => is_free |= allowed.reassociate || allowed.approximate,
                _ => {}
            });
        });
        is_free || has_product && has_sum
    }

    /// Identifies the nest whatever its names and lines.
    pub fn hash(&self) -> u128 {
        let digest = blake3::hash(self.anonymous().to_string().as_bytes());
        digest.as_bytes()[..16].iter().fold(0, |hash, &byte| hash << 8 | u128::from(byte))
    }
}

impl ArrayInfo {
    pub fn rank(&self) -> usize {
        match &self.storage {
            Storage::Strided(strides) => strides.len(),
            Storage::Rows(strides) => strides.len() + 1,
            Storage::Local { rank, .. } => *rank,
            Storage::Watched(_) => 0,
        }
    }
}

impl Statement {
    /// Visits every expression: those of the condition, then those of the value.
    pub fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a Expr)) {
        self.when.iter().chain([&self.value]).for_each(|expr| expr.visit(visitor));
    }

    pub fn visit_mut(&mut self, visitor: &mut dyn FnMut(&mut Expr)) {
        self.when.iter_mut().chain([&mut self.value]).for_each(|expr| expr.visit_mut(visitor));
    }

    /// What its expressions load, leaving aside loads inside subscripts.
    pub fn loads(&self) -> Vec<&Access> {
        let mut loads = Vec::new();
        self.visit(&mut |expr| {
            if let ExprKind::Load(access) = &expr.kind {
                loads.push(access);
            }
        });
        loads
    }

    /// The test of a *search*, `if (target == 0 && test) target = value`: once the target is set, it does nothing.
    pub fn search_test(&self) -> Option<&Expr> {
        let ExprKind::Select(is_open, test, otherwise) = &self.when.as_ref()?.kind else { return None };
        let ExprKind::Compare(Comparison::Eq, target, zero) = &is_open.kind else { return None };
        let is_zero = |expr: &Expr| expr.kind == ExprKind::Constant(0) && !expr.ty.is_float();
        let is_target = matches!(&target.kind, ExprKind::Load(access) if *access == self.target);
        (is_target && self.target.subscripts.is_empty() && is_zero(zero) && is_zero(otherwise))
            .then_some(test)
    }

    /// The target, then the loads.
    pub fn accesses(&self) -> Vec<&Access> {
        [&self.target].into_iter().chain(self.loads()).collect()
    }

    /// Changes the target and every load.
    pub fn map_accesses(&mut self, change: &mut dyn FnMut(&mut Access)) {
        change(&mut self.target);
        self.visit_mut(&mut |expr| {
            if let ExprKind::Load(access) = &mut expr.kind {
                change(access);
            }
        });
    }

    pub fn map_affine(&mut self, change: &mut dyn FnMut(&Affine) -> Affine) {
        self.target = self.target.map(change);
        self.when.iter_mut().chain([&mut self.value]).for_each(|expr| expr.map_affine(change));
    }
}
