//! The sled database that takes in the journal and keeps each variant's instances in order of age.
//!
//! Only the holder of the index lock opens it, and only for as long as it takes to make a snapshot.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use crate::archive::{Builder, Heading, Row};
use crate::envelope::{decode, digest, encode};
use crate::journal::{Journal, Mark};
use crate::profile::RECENT_SAMPLES;
use crate::{Archive, Error};

/// Keys: the journal's mark and the number of rows; `H` and a heading's digest; and `R`, a heading's
/// digest, a recipe's digest, the age and the id.
const PROGRESS: &[u8] = b"P";
const HEADING: &[u8] = b"H";
const ROW: &[u8] = b"R";
const DIGEST_BYTES: usize = 16;

/// The latest instances of every variant, and the place in the journal that they cover.
pub(crate) fn take_in(folder: &Path, journal: &Journal) -> Result<(Option<Mark>, Archive), Error> {
    update(folder, journal).or_else(|error| {
        tracing::debug!("rebuilding the index from the journal: {error}");
        discard(folder)?;
        update(folder, journal)
    })
}

pub(crate) fn discard(folder: &Path) -> Result<(), Error> {
    if folder.exists() { fs::remove_dir_all(folder).map_err(Error::at(folder)) } else { Ok(()) }
}

fn update(folder: &Path, journal: &Journal) -> Result<(Option<Mark>, Archive), Error> {
    let damaged = || Error::Damaged(folder.into());
    let config = sled::Config::new().path(folder).flush_every_ms(None).cache_capacity(32 << 20);
    let database = config.open()?;
    let progress = database.get(PROGRESS)?.map(|bytes| decode(&bytes)).transpose().map_err(|_| damaged())?;
    let (mark, mut rows): (Option<Mark>, u64) = progress.unwrap_or_default();
    let reading = journal.read(mark)?;
    if !reading.resumed {
        database.clear()?;
        rows = 0;
    }
    for record in &reading.records {
        for series in &record.series {
            let heading = encode(&series.heading);
            let name = digest(&heading);
            database.insert([HEADING, &name].concat(), heading)?;
            for (row, text) in record.rows(series) {
                let (age, id) = ((!row.recorded).to_be_bytes(), row.id.to_be_bytes());
                let key = [ROW, &name, &digest(&encode(&text)), &age, &id].concat();
                rows += u64::from(database.insert(key, encode(&(row, text)))?.is_none());
            }
        }
    }
    database.insert(PROGRESS, encode(&(reading.mark, rows)))?;
    database.flush()?;
    // A different count means that an earlier update was cut short, or that sled lost rows.
    let recent = recent(&database)?.filter(|&(_, found)| found == rows).ok_or_else(damaged)?;
    Ok((reading.mark, recent.0))
}

/// Also counts all rows. `None` if an entry makes no sense.
fn recent(database: &sled::Db) -> Result<Option<(Archive, u64)>, Error> {
    let mut headings: HashMap<Vec<u8>, Heading> = HashMap::new();
    for entry in database.scan_prefix(HEADING) {
        let (key, value) = entry?;
        headings.extend(decode(&value).map(|heading| (key[1..].to_vec(), heading)));
    }
    let (mut builder, mut rows) = (Builder::default(), 0);
    let (mut variant, mut newer) = (Vec::new(), 0);
    for entry in database.scan_prefix(ROW) {
        let (key, value) = entry?;
        let Some(prefix) = key.get(1..1 + 2 * DIGEST_BYTES) else { return Ok(None) };
        if prefix != variant {
            (variant, newer) = (prefix.to_vec(), 0);
        }
        if newer < RECENT_SAMPLES {
            let row = decode::<(Row, Option<String>)>(&value).ok();
            let Some((heading, (row, text))) = headings.get(&prefix[..DIGEST_BYTES]).zip(row) else {
                return Ok(None);
            };
            builder.add(heading, [(row, text.as_deref())]);
        }
        (rows, newer) = (rows + 1, newer + 1);
    }
    Ok(Some((builder.finish(), rows)))
}
