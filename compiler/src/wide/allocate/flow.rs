//! Basic blocks, and the variables that are live where each begins.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use crate::wide::mir::{Kind, Program, Var};

pub struct Block {
    pub insts: Range<usize>,
    pub successors: SmallVec<[usize; 2]>,
}

pub fn blocks(program: &Program) -> Vec<Block> {
    let (mut starts, mut labelled) = (vec![0], vec![0; program.labels]);
    for (index, inst) in program.insts.iter().enumerate() {
        match inst.kind {
            Kind::Label(label) | Kind::InnerLoop(label) => {
                if starts.last() != Some(&index) {
                    starts.push(index);
                }
                labelled[label] = starts.len() - 1;
            }
            Kind::Jump(..) | Kind::Return => starts.push(index + 1),
            _ => {}
        }
    }
    let block = |(number, &[start, end]): (usize, &[usize; 2])| {
        let successors: &[usize] = match program.insts[end - 1].kind {
            Kind::Return => &[],
            Kind::Jump(None, label) => &[labelled[label]],
            Kind::Jump(_, label) => &[number + 1, labelled[label]],
            _ => &[number + 1],
        };
        Block { insts: start..end, successors: SmallVec::from_slice(successors) }
    };
    starts.array_windows().enumerate().map(block).collect()
}

pub struct Liveness {
    pub blocks: Vec<Block>,
    /// The sets cover only these, the few variables that some block reads before it writes them.
    crossing: Vec<Var>,
    numbers: SecondaryMap<Var, Option<u32>>,
    live_in: Vec<FixedBitSet>,
}

impl Liveness {
    /// Spilled variables are left out.
    pub fn of(program: &Program) -> Liveness {
        let mut liveness = Liveness {
            blocks: blocks(program),
            crossing: Vec::new(),
            numbers: SecondaryMap::with_capacity(program.vars.len()),
            live_in: Vec::new(),
        };
        let mut written_in = SecondaryMap::<Var, _>::with_default(usize::MAX);
        let (mut exposed, mut written) = (Vec::new(), Vec::new());
        for (number, block) in liveness.blocks.iter().enumerate() {
            for inst in program.insts[block.insts.clone()].iter() {
                inst.visit(|var, role| {
                    if role.reads() && written_in[var] != number && !program.is_spilled(var) {
                        let bit = *liveness.numbers[var].get_or_insert_with(|| {
                            liveness.crossing.push(var);
                            liveness.crossing.len() as u32 - 1
                        });
                        exposed.push((number, bit));
                    }
                });
                inst.visit(|var, role| {
                    if role.writes() && std::mem::replace(&mut written_in[var], number) != number {
                        written.push((number, var));
                    }
                });
            }
        }
        let mut live = FixedBitSet::with_capacity(liveness.crossing.len());
        liveness.live_in = vec![live.clone(); liveness.blocks.len()];
        let mut killed = liveness.live_in.clone();
        exposed.into_iter().for_each(|(block, bit)| liveness.live_in[block].insert(bit as usize));
        for (block, var) in written {
            killed[block].extend(liveness.numbers[var].map(|bit| bit as usize));
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (number, block) in liveness.blocks.iter().enumerate().rev() {
                live.clear();
                block.successors.iter().for_each(|&next| live.union_with(&liveness.live_in[next]));
                live.difference_with(&killed[number]);
                changed |= !live.is_subset(&liveness.live_in[number]);
                liveness.live_in[number].union_with(&live);
            }
        }
        liveness
    }

    pub fn is_live_in(&self, block: usize, var: Var) -> bool {
        self.numbers[var].is_some_and(|bit| self.live_in[block][bit as usize])
    }

    /// The variables whose liveness differs between the end of `block` and the start of the next in the list.
    pub fn changes_after(&self, block: usize) -> impl Iterator<Item = Var> {
        let mut live = FixedBitSet::with_capacity(self.crossing.len());
        self.blocks[block].successors.iter().for_each(|&next| live.union_with(&self.live_in[next]));
        if let Some(next) = self.live_in.get(block + 1) {
            live.symmetric_difference_with(next);
        }
        live.into_ones().map(|bit| self.crossing[bit])
    }
}
