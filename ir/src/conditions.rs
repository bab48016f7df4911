//! A guard in the words of the source, for people.

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;

use crate::{Affine, Array, Atom, Cond, Guard, Nest, RowByRow, Storage};

impl Guard {
    /// What must hold for the new code to run. Sizes must also be far from overflowing.
    pub fn conditions(&self, nest: &Nest) -> Vec<String> {
        let mut conditions: Vec<String> =
            self.condition.parts().iter().map(|part| self.in_words(nest, part)).collect();
        for scan in self.scans.iter().filter(|scan| scan.ascending) {
            conditions.push(format!("the elements of {} never decrease", nest.quoted(scan.array)));
        }
        let in_memory = || {
            self.extents.iter().filter(|it| !matches!(nest.arrays[it.array].storage, Storage::Local { .. }))
        };
        let names = |written: bool| {
            let names = in_memory().filter(|it| it.written == written).map(|it| nest.quoted(it.array));
            Vec::from_iter(names.collect::<BTreeSet<_>>())
        };
        let (written, read) = (names(true), names(false));
        match (&written[..], &read[..]) {
            ([], _) | ([_], []) => {}
            ([only], _) => conditions.push(format!("{only} does not overlap {}", read.join(", "))),
            (_, []) => conditions.push(format!("{} do not overlap each other", written.join(", "))),
            _ => conditions.push(format!(
                "{} overlap neither each other nor {}",
                written.join(", "),
                read.join(", ")
            )),
        }
        let inner_loops = |rows: &RowByRow| {
            format!(
                "or all that for each `{}` alone, if its loops are long",
                nest.counters[rows.counter].name
            )
        };
        conditions.extend(self.row_by_row.as_ref().map(inner_loops));
        conditions
    }

    pub fn in_words(&self, nest: &Nest, cond: &Cond) -> String {
        let joined = |parts: &[Cond], word: &str| {
            let part = |part: &Cond| match part {
                Cond::NonNegative(_) => self.in_words(nest, part),
                _ => format!("({})", self.in_words(nest, part)),
            };
            parts.iter().map(part).collect::<Vec<_>>().join(word)
        };
        match cond {
            Cond::All(parts) if parts.is_empty() => "true".into(),
            Cond::Any(parts) if parts.is_empty() => "false".into(),
            Cond::All(parts) => joined(parts, " and "),
            Cond::Any(parts) => joined(parts, " or "),
            Cond::NonNegative(value) => {
                let [more, less] = [1, -1].map(|sign| self.terms_of_sign(nest, value, sign));
                if value.terms().iter().any(|(_, factor)| *factor > 0) {
                    format!("{more} >= {less}")
                } else {
                    format!("{less} <= {more}")
                }
            }
        }
    }

    /// The sum of their magnitudes.
    fn terms_of_sign(&self, nest: &Nest, value: &Affine, sign: i64) -> String {
        let terms = value.terms().iter().filter(|(_, factor)| factor.signum() == sign);
        let terms = terms.map(|(atom, factor)| match factor.unsigned_abs() {
            1 => self.atom_in_words(nest, atom),
            factor => format!("{factor} * {}", self.atom_in_words(nest, atom)),
        });
        let offset = (value.offset().signum() == sign).then(|| value.offset().unsigned_abs().to_string());
        terms.chain(offset).reduce(|sum, term| format!("{sum} + {term}")).unwrap_or_else(|| "0".into())
    }

    fn atom_in_words(&self, nest: &Nest, atom: &Atom) -> String {
        let sum = |value: &Affine| match [1, -1].map(|sign| self.terms_of_sign(nest, value, sign)) {
            [more, less] if less == "0" => more,
            [more, less] => format!("{more} - ({less})"),
        };
        match atom {
            Atom::Param(param) => match nest.params.get(*param) {
                Some(info) if info.name.contains(' ') => format!("({})", info.name),
                Some(info) => info.name.clone(),
                None => {
                    let scanned = param.index() - nest.params.len();
                    let array = &nest.arrays[self.scans[scanned / 2].array].name;
                    format!("{}({array})", ["least", "greatest"][scanned % 2])
                }
            },
            Atom::Counter(counter) => nest.counters[*counter].name.clone(),
            Atom::Div(dividend, divisor) => format!("({}) / {divisor}", sum(dividend)),
            Atom::Min(a, b) => format!("min({}, {})", sum(a), sum(b)),
            Atom::Max(a, b) => format!("max({}, {})", sum(a), sum(b)),
            Atom::Select(cond, a, b) => format!("({} ? {} : {})", self.in_words(nest, cond), sum(a), sum(b)),
            Atom::Load(access) => format!("{}[...]", nest.arrays[access.array].name),
        }
    }
}

impl Cond {
    /// They must all hold.
    pub fn parts(&self) -> &[Cond] {
        match self {
            Cond::All(parts) => parts,
            single => std::slice::from_ref(single),
        }
    }
}

impl Nest {
    pub fn quoted(&self, array: Array) -> String {
        let array = &self.arrays[array];
        match array.storage {
            // A pointer's name also stands for what it points to.
            Storage::Watched(_) => format!("the storage of `{}`", array.name),
            _ => format!("`{}`", array.name),
        }
    }
}
