//! Rewriting the journal: to bound it, and to repair it.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;

use nestwise_features::{Feature, Features};

use crate::archive::{Heading, Row};
use crate::index::Index;
use crate::journal::{Lock, Writer};
use crate::profile::RECENT_SAMPLES;
use crate::{Archive, Error, Flaw, Origin, Store, envelope};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pruned {
    pub kept: usize,
    pub removed: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checked {
    pub instances: usize,
    pub unreadable_bytes: usize,
    /// Those that the journal had lost, and the index or the snapshot still had.
    pub recovered: usize,
    /// A copy of the journal as it was, if it was damaged.
    pub backup: Option<PathBuf>,
    pub snapshot_was_damaged: bool,
    /// How many nests had features that were unknown and could be computed.
    pub completed_nests: usize,
}

/// What all the files have together, while nothing can be added.
struct Holdings<'a> {
    writer: Writer<'a>,
    all: Archive,
    damaged_bytes: usize,
    unfinished_bytes: usize,
    recovered: usize,
}

impl Store {
    /// Drops measurements that later ones have replaced, then the least useful, until at most `most` remain.
    pub fn prune(&self, most: usize) -> Result<Pruned, Error> {
        let lock = self.wait_for_index()?;
        let Holdings { writer, all, damaged_bytes, recovered, .. } = self.take_stock(&lock)?;
        if damaged_bytes > 0 || recovered > 0 {
            return Err(Error::Damaged(self.journal.path.clone()));
        }
        let kept: HashSet<u128> = by_usefulness(&all).into_iter().take(most).collect();
        // First, or a crash would leave the removed instances to be recovered.
        self.discard_copies(&lock)?;
        writer.replace(&Archive::select([&all], |_| {}, |row| kept.contains(&row.id)))?;
        drop(writer);
        if kept.is_empty() && self.coefficients_path().exists() {
            std::fs::remove_file(self.coefficients_path()).map_err(Error::at(&self.coefficients_path()))?;
        }
        self.revise();
        self.renew_snapshot(&lock)?;
        Ok(Pruned { kept: kept.len(), removed: all.len() - kept.len() })
    }

    /// Verifies every record, restores what the other files still have, and rebuilds those.
    /// `features_of` recomputes features from a nest's text, for nests stored before a feature existed.
    pub fn check(&self, features_of: impl Fn(&str) -> Option<Features>) -> Result<Checked, Error> {
        let snapshot_was_damaged = self.read_snapshot().is_err();
        let lock = self.wait_for_index()?;
        let Holdings { writer, all, damaged_bytes, unfinished_bytes, recovered } = self.take_stock(&lock)?;
        let unreadable_bytes = damaged_bytes + unfinished_bytes;
        let backup = (unreadable_bytes > 0).then(|| self.back_up_journal()).transpose()?;
        let subjects = all.series.iter().map(|series| &series.heading.subject);
        let incomplete: HashSet<u128> = subjects
            .filter(|subject| lacks_features(&subject.features))
            .map(|subject| subject.nest)
            .collect();
        let recomputed: HashMap<u128, Features> = incomplete
            .into_iter()
            .filter_map(|nest| Some((nest, features_of(all.nests.get(&nest)?)?)))
            .collect();
        if backup.is_some() || recovered > 0 || !recomputed.is_empty() {
            let complete = |Heading { subject, .. }: &mut Heading| {
                subject.features =
                    subject.features.or(recomputed.get(&subject.nest).unwrap_or(&subject.features));
            };
            writer.replace(&Archive::select([&all], complete, |_| true))?;
            self.revise();
        }
        drop(writer);
        self.discard_copies(&lock)?;
        self.renew_snapshot(&lock)?;
        let (instances, completed_nests) = (all.len(), recomputed.len());
        Ok(Checked { instances, unreadable_bytes, recovered, backup, snapshot_was_damaged, completed_nests })
    }

    /// Refuses a journal that a newer nestwise wrote to, whose records a rewrite would lose.
    fn take_stock(&self, lock: &Lock) -> Result<Holdings<'_>, Error> {
        let writer = self.journal.writer()?;
        let reading = self.journal.read(None)?;
        if let Some(version) = reading.newer {
            return Err(Error::refusing(&self.journal.path)(Flaw::Newer(version)));
        }
        let (indexed, snapshot) = (self.query(lock, Index::all)?, self.read_snapshot().unwrap_or_default().1);
        let all = Archive::merge(reading.records.iter().chain([&indexed, &snapshot]));
        let in_journal: HashSet<u128> = reading.records.iter().flat_map(Archive::ids).collect();
        let recovered = all.ids().filter(|id| !in_journal.contains(id)).count();
        let (damaged_bytes, unfinished_bytes) = (reading.damaged_bytes, reading.unfinished_bytes);
        Ok(Holdings { writer, all, damaged_bytes, unfinished_bytes, recovered })
    }

    fn back_up_journal(&self) -> Result<PathBuf, Error> {
        let bytes = fs::read(&self.journal.path).map_err(Error::at(&self.journal.path))?;
        let name = u128::from_be_bytes(envelope::digest(&bytes)) >> 96;
        let backup = self.journal.path.with_extension(format!("damaged-{name:08x}"));
        envelope::replace_file(&backup, &bytes).map(|()| backup)
    }
}

fn lacks_features(features: &Features) -> bool {
    Feature::ALL.iter().any(|feature| !Feature::SIZES.contains(feature) && features.get(*feature).is_none())
}

/// First the latest measurement of each series' original and best recipe, then of its other recipes,
/// then repeats. Within each, what cost a search comes before what runs left, and new before old.
fn by_usefulness(archive: &Archive) -> Vec<u128> {
    let mut ranked = Vec::new();
    for series in &archive.series {
        let mut rows = series.rows.clone();
        rows.sort_by_key(|row| (row.recipe, !row.recorded));
        let variants = || rows.chunk_by(|a, b| a.recipe == b.recipe);
        let rate = |row: &Row| row.seconds / row.work;
        let latest = variants().map(|variant| &variant[0]).filter(|row| row.recipe.is_some());
        let best = latest.min_by(|a, b| rate(a).total_cmp(&rate(b))).and_then(|row| row.recipe);
        for (age, row) in variants().flat_map(|variant| variant.iter().take(RECENT_SAMPLES).enumerate()) {
            let essential = row.recipe.is_none() || row.recipe == best;
            ranked.push((age, !essential, series.heading.origin == Origin::Run, !row.recorded, row.id));
        }
    }
    ranked.sort_unstable();
    ranked.into_iter().map(|rank| rank.4).collect()
}
