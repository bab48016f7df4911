//! Specializing a nest on small sizes and strides that stay constant.

use nestwise_ir::{Affine, Atom, Nest, Node, Param, Storage, Stride};
use serde::{Deserialize, Serialize};

const LARGEST_SIZE: i64 = 16;
const LARGEST_STRIDE_BYTES: i64 = 64;

/// Parameters with the values that specialized code relies on. The frame keeps its layout.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Pins(Vec<(Param, i64)>);

impl Pins {
    /// The loop bounds and strides that are small in this frame.
    pub(super) fn small_in(nest: &Nest, frame: &[u64]) -> Pins {
        let mut pins = Vec::new();
        let mut consider = |param: Param, largest: i64| {
            let value = frame[param.as_u32() as usize] as i64;
            pins.extend((1..=largest).contains(&value).then_some((param, value)));
        };
        nest.visit(&mut |node, _| {
            let Node::Loop(inner) = node else { return };
            (inner.last.clone() - inner.first.clone()).visit(&mut |atom| {
                if let Atom::Param(param) = atom {
                    consider(*param, LARGEST_SIZE);
                }
            });
        });
        for info in nest.arrays.values() {
            let (Storage::Strided(strides) | Storage::Rows(strides)) = &info.storage else { continue };
            for stride in strides {
                if let Stride::Param(param) = stride {
                    consider(*param, LARGEST_STRIDE_BYTES);
                }
            }
        }
        pins.sort();
        pins.dedup();
        Pins(pins)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn hold_in(&self, frame: &[u64]) -> bool {
        self.0.iter().all(|pin| holds(pin, frame))
    }

    pub(super) fn narrow_to(&mut self, frame: &[u64]) {
        self.0.retain(|pin| holds(pin, frame));
    }

    pub(super) fn apply(&self, nest: &Nest) -> Nest {
        let mut nest = nest.clone();
        if self.is_empty() {
            return nest;
        }
        for info in nest.arrays.values_mut() {
            let (Storage::Strided(strides) | Storage::Rows(strides)) = &mut info.storage else { continue };
            for stride in strides {
                if let Stride::Param(param) = *stride {
                    *stride = self.value_of(param).map_or(*stride, Stride::Constant);
                }
            }
        }
        substitute(&mut nest.body, &mut |affine| {
            affine.rewrite(&mut |atom| match atom {
                Atom::Param(param) => self.value_of(*param).map(Affine::from),
                _ => None,
            })
        });
        nest
    }

    /// Such as `, window = 3`, or nothing.
    pub(super) fn describe(&self, nest: &Nest) -> String {
        self.0.iter().map(|&(param, value)| format!(", {} = {value}", nest.params[param].name)).collect()
    }

    fn value_of(&self, param: Param) -> Option<i64> {
        self.0.iter().find(|pin| pin.0 == param).map(|pin| pin.1)
    }
}

fn holds(&(param, value): &(Param, i64), frame: &[u64]) -> bool {
    frame[param.as_u32() as usize] == value as u64
}

fn substitute(nodes: &mut [Node], change: &mut dyn FnMut(&Affine) -> Affine) {
    for node in nodes {
        match node {
            Node::Loop(inner) => {
                (inner.first, inner.last) = (change(&inner.first), change(&inner.last));
                substitute(&mut inner.body, change);
            }
            Node::If { cond, then, otherwise } => {
                *cond = cond.map(change);
                substitute(then, change);
                substitute(otherwise, change);
            }
            Node::Statement(statement) => statement.map_affine(change),
            Node::Assume(cond) => *cond = cond.map(change),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(window: &str, stride: &str) -> Nest {
        let text = format!(
            "param p0: i32\nparam p1: i32\nparam p2: i64
            array a0: f32 strided({stride}) live\narray a1: f32 strided(4) live
            counter c0: step 1\ncounter c1: step 1
            for c0 = 0 to p0 {{\nfor c1 = 0 to {window} {{\na1[c0] = add(a1[c0], a0[c0 + c1 + {window}])\n}}\n}}\n"
        );
        text.parse().unwrap()
    }

    #[test]
    fn only_what_is_small_and_stays_is_substituted() {
        let (nest, frame, other) = (filter("p1", "p2"), [1000, 3, 4, 0, 0], [500, 5, 4, 0, 0]);
        let mut pins = Pins::small_in(&nest, &frame);
        assert_eq!(pins.apply(&nest), filter("3", "4"));
        assert!(pins.hold_in(&frame) && !pins.hold_in(&other));
        pins.narrow_to(&other);
        assert_eq!(pins.apply(&nest), filter("p1", "4"));
    }
}
