//! Conditions on counters and parameters.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use crate::{Affine, Atom};

/// Negations are pushed into the inequalities. The constructors fold constants and flatten.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cond {
    NonNegative(Affine),
    All(Vec<Cond>),
    Any(Vec<Cond>),
}

impl Cond {
    pub const TRUE: Cond = Cond::All(Vec::new());
    pub const FALSE: Cond = Cond::Any(Vec::new());

    pub fn non_negative(value: Affine) -> Cond {
        match value.as_constant() {
            Some(constant) if constant >= 0 => Cond::TRUE,
            Some(_) => Cond::FALSE,
            None => Cond::NonNegative(value),
        }
    }

    pub fn at_most(low: impl Into<Affine>, high: impl Into<Affine>) -> Cond {
        Cond::non_negative(high.into() - low)
    }

    pub fn less(low: impl Into<Affine>, high: impl Into<Affine>) -> Cond {
        Cond::non_negative(high.into() - low - 1)
    }

    pub fn equal(a: impl Into<Affine>, b: impl Into<Affine>) -> Cond {
        let difference = a.into() - b;
        Cond::all([Cond::non_negative(difference.clone()), Cond::non_negative(-difference)])
    }

    pub fn all(parts: impl IntoIterator<Item = Cond>) -> Cond {
        Cond::join(parts, true)
    }

    pub fn any(parts: impl IntoIterator<Item = Cond>) -> Cond {
        Cond::join(parts, false)
    }

    fn join(parts: impl IntoIterator<Item = Cond>, conjunction: bool) -> Cond {
        let mut joined: Vec<Cond> = Vec::new();
        for part in parts {
            let pieces = match (part, conjunction) {
                (Cond::All(pieces), true) | (Cond::Any(pieces), false) => pieces,
                (decisive, _) if decisive.as_constant().is_some() => return decisive,
                (single, _) => vec![single],
            };
            for piece in pieces {
                if !joined.contains(&piece) {
                    joined.push(piece);
                }
            }
        }
        match (joined.len(), conjunction) {
            (1, _) => joined.remove(0),
            (_, true) => Cond::All(joined),
            (_, false) => Cond::Any(joined),
        }
    }

    pub fn as_constant(&self) -> Option<bool> {
        match self {
            Cond::All(parts) if parts.is_empty() => Some(true),
            Cond::Any(parts) if parts.is_empty() => Some(false),
            _ => None,
        }
    }

    /// Visits the left side of every `… >= 0`.
    pub fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a Affine)) {
        match self {
            Cond::NonNegative(value) => visitor(value),
            Cond::All(parts) | Cond::Any(parts) => parts.iter().for_each(|part| part.visit(visitor)),
        }
    }

    /// Replaces every inequality by a condition.
    pub fn rewrite(&self, replace: &mut dyn FnMut(&Affine) -> Cond) -> Cond {
        match self {
            Cond::NonNegative(value) => replace(value),
            Cond::All(parts) => Cond::all(parts.iter().map(|part| part.rewrite(replace))),
            Cond::Any(parts) => Cond::any(parts.iter().map(|part| part.rewrite(replace))),
        }
    }

    pub fn map(&self, change: &mut dyn FnMut(&Affine) -> Affine) -> Cond {
        self.rewrite(&mut |value| Cond::non_negative(change(value)))
    }

    /// See [`Affine::evaluate`].
    pub fn evaluate(&self, leaf: &dyn Fn(&Atom) -> Option<i64>) -> Option<bool> {
        let (parts, neutral) = match self {
            Cond::NonNegative(value) => return Some(value.evaluate(leaf)? >= 0),
            Cond::All(parts) => (parts, true),
            Cond::Any(parts) => (parts, false),
        };
        for part in parts {
            if part.evaluate(leaf)? != neutral {
                return Some(!neutral);
            }
        }
        Some(neutral)
    }
}

impl Not for Cond {
    type Output = Cond;
    fn not(self) -> Cond {
        match self {
            Cond::NonNegative(value) => Cond::non_negative(-value - 1),
            Cond::All(parts) => Cond::any(parts.into_iter().map(Not::not)),
            Cond::Any(parts) => Cond::all(parts.into_iter().map(Not::not)),
        }
    }
}
