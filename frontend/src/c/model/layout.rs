//! The sizes and offsets that a nest relies on, as a condition that the host compiler evaluates.

use std::collections::btree_map::{BTreeMap, Entry};

use super::source::CSource;
use crate::Declined;
use crate::build::Language;
use crate::c::sites::declined;
use crate::c::syntax::types::{Record, Type, TypeName};

impl CSource<'_, '_> {
    /// Constant expressions that are valid where the nest starts.
    pub(super) fn layout_beliefs(&self) -> Result<Vec<String>, Declined> {
        if self.records.is_empty() || self.region.standalone {
            return Ok(Vec::new());
        }
        let (spellings, mut beliefs) = (self.spellings(), Vec::new());
        for (record, fields) in &self.records {
            let Some(name) = spellings.get(record) else {
                let reason = "it uses a struct that cannot be named where the nest starts".to_owned();
                return Err(Declined {
                    remedy: Some("define the struct before the nest".into()),
                    ..declined(reason, self.line())
                });
            };
            let info = &self.program.records[*record];
            beliefs.extend(info.layout.map(|layout| format!("sizeof({name}) == {}", layout.bytes)));
            for field in fields.iter().map(|&field| &info.fields[field]) {
                let (member, layout) = (field.name, field.ty.layout(&self.program.records));
                beliefs
                    .extend(field.offset.map(|at| format!("__builtin_offsetof({name}, {member}) == {at}")));
                beliefs.extend(
                    layout.map(|layout| format!("sizeof((({name} *)0)->{member}) == {}", layout.bytes)),
                );
            }
        }
        Ok(beliefs)
    }

    /// A type name for each struct that has one here, or that a visible name leads to.
    fn spellings(&self) -> BTreeMap<Record, String> {
        let (program, start) = (self.program, self.region.statements[0].tokens.start);
        let mut pending: Vec<(&Type, String)> = Vec::new();
        let mut found: Vec<(Record, String)> = Vec::new();
        for (record, info) in &program.records {
            if let Some(name) = info.names.iter().find(|name| self.is_type_visible(name)) {
                found.push((record, format!("{} {}", name.keyword.unwrap_or_default(), name.name)));
            }
        }
        let is_named = |record: &Record| found.binary_search_by_key(record, |named| named.0).is_ok();
        if self.records.keys().all(is_named) {
            return found.into_iter().filter(|named| program.records[named.0].complete_at <= start).collect();
        }
        for (variable, info) in &program.variables {
            if self.is_visible(variable) {
                pending.push((&info.ty, info.name.to_owned()));
            }
        }
        let mut spellings = BTreeMap::new();
        while !(found.is_empty() && pending.is_empty()) {
            for (record, name) in found.drain(..) {
                let info = &program.records[record];
                if let (Entry::Vacant(entry), true) = (spellings.entry(record), info.complete_at <= start) {
                    let members = info.fields.iter().filter(|field| !field.name.is_empty());
                    pending
                        .extend(members.map(|field| (&field.ty, format!("(({name} *)0)->{}", field.name))));
                    entry.insert(name);
                }
            }
            found.extend(pending.drain(..).filter_map(|(ty, value)| record_behind(ty, &value)));
        }
        spellings
    }

    fn is_type_visible(&self, name: &TypeName) -> bool {
        let scopes = if name.keyword.is_some() { &self.region.body.tags } else { &self.region.body.names };
        self.is_in_scope(scopes, name.name, name.declared_at, name.file_scope)
    }
}

/// The struct that some number of `*` make of `value`, and its type name.
fn record_behind(ty: &Type, value: &str) -> Option<(Record, String)> {
    match std::iter::successors(Some(ty), |ty| ty.pointee()).enumerate().last()? {
        (stars, Type::Record(record)) => Some((*record, format!("__typeof__({}{value})", "*".repeat(stars)))),
        _ => None,
    }
}
