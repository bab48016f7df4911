//! The sled database of all local instances, by variant and age. It answers `kb stats`, `kb show` and
//! `kb prune`, the snapshot is made from it, and a repair draws on it.
//!
//! It only ever adds what the journal has. So it keeps what the journal loses, until a rewrite discards it.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use crate::archive::{Builder, Heading, Row};
use crate::envelope::{decode, digest, encode};
use crate::journal::{Journal, Mark};
use crate::profile::RECENT_SAMPLES;
use crate::{Archive, Error};

/// Keys: the journal's mark and the number of rows; `H` and a heading's digest; `N` and a nest's hash; and `R`,
/// a heading's digest, a recipe's digest, the age and the id.
const PROGRESS: &[u8] = b"M";
const HEADING: &[u8] = b"H";
const NEST: &[u8] = b"N";
const ROW: &[u8] = b"R";
const DIGEST_BYTES: usize = 16;

/// Only the holder of the index lock opens it, and never while a user's program runs in the process.
pub(crate) struct Index {
    database: sled::Db,
    folder: PathBuf,
    /// The place in the journal up to which it has every record.
    pub mark: Option<Mark>,
    rows: u64,
}

pub(crate) fn discard(folder: &Path) -> Result<(), Error> {
    if folder.exists() { fs::remove_dir_all(folder).map_err(Error::at(folder)) } else { Ok(()) }
}

impl Index {
    pub fn open(folder: &Path) -> Result<Index, Error> {
        let database =
            sled::Config::new().path(folder).flush_every_ms(None).cache_capacity(32 << 20).open()?;
        let progress = database.get(PROGRESS)?.and_then(|bytes| decode(&bytes).ok());
        let (mark, rows) = progress.unwrap_or_else(|| (None, database.scan_prefix(ROW).count() as u64));
        Ok(Index { database, folder: folder.into(), mark, rows })
    }

    /// Adds the records after its mark, and says whether those were sound.
    pub fn take_in(&mut self, journal: &Journal) -> Result<bool, Error> {
        let reading = journal.read(self.mark)?;
        let is_sound = reading.damaged_bytes == 0 && (reading.resumed || self.mark.is_none());
        reading.records.iter().try_for_each(|record| self.add(record))?;
        self.mark = reading.mark;
        self.database.insert(PROGRESS, encode(&(self.mark, self.rows)))?;
        self.database.flush()?;
        Ok(is_sound)
    }

    pub fn add(&mut self, archive: &Archive) -> Result<(), Error> {
        for (nest, text) in &archive.nests {
            self.database.insert([NEST, &nest.to_be_bytes()].concat(), encode(&(nest, text)))?;
        }
        for series in &archive.series {
            let heading = encode(&series.heading);
            let name = digest(&heading);
            self.database.insert([HEADING, &name].concat(), heading)?;
            for (row, text) in archive.rows(series) {
                let (age, id) = ((!row.recorded).to_be_bytes(), row.id.to_be_bytes());
                let key = [ROW, &name, &digest(&encode(&text)), &age, &id].concat();
                self.rows += u64::from(self.database.insert(key, encode(&(row, text)))?.is_none());
            }
        }
        Ok(())
    }

    /// Every instance, oldest first, and the nests.
    pub fn all(&self) -> Result<Archive, Error> {
        let mut archive = self.latest(usize::MAX)?;
        archive.series.iter_mut().for_each(|series| series.rows.sort_by_key(|row| (row.recorded, row.id)));
        archive.series.sort_by_key(|series| series.rows.first().map(|row| (row.recorded, row.id)));
        let nests =
            self.database.scan_prefix(NEST).values().map(|value| decode(&value?).map_err(|_| self.damaged()));
        archive.nests = nests.collect::<Result<BTreeMap<_, _>, _>>()?;
        Ok(archive)
    }

    /// The instances of each variant that still count.
    pub fn recent(&self) -> Result<Archive, Error> {
        self.latest(RECENT_SAMPLES)
    }

    fn latest(&self, per_variant: usize) -> Result<Archive, Error> {
        let mut headings: HashMap<Vec<u8>, Heading> = HashMap::new();
        for entry in self.database.scan_prefix(HEADING) {
            let (key, value) = entry?;
            headings.extend(decode(&value).map(|heading| (key[1..].to_vec(), heading)));
        }
        let (mut builder, mut rows) = (Builder::default(), 0);
        let (mut variant, mut newer) = (Vec::new(), 0);
        for entry in self.database.scan_prefix(ROW) {
            let (key, value) = entry?;
            let prefix = key.get(1..1 + 2 * DIGEST_BYTES).ok_or_else(|| self.damaged())?;
            if prefix != variant {
                (variant, newer) = (prefix.to_vec(), 0);
            }
            if newer < per_variant {
                let row = decode::<(Row, Option<String>)>(&value).ok();
                let (heading, (row, text)) =
                    headings.get(&prefix[..DIGEST_BYTES]).zip(row).ok_or_else(|| self.damaged())?;
                builder.add(heading, [(row, text.as_deref())]);
            }
            (rows, newer) = (rows + 1, newer + 1);
        }
        // It may have more after an update that was cut short, but fewer only if sled has lost some.
        if rows < self.rows { Err(self.damaged()) } else { Ok(builder.finish()) }
    }

    fn damaged(&self) -> Error {
        Error::Damaged(self.folder.clone())
    }
}
