//! The append-only record of all local instances. The index and the snapshot take it in.
//!
//! Writers take turns under a lock and acknowledge after `fdatasync`. Readers take no lock: they
//! skip what does not check out and find the next record by its magic.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::envelope::{self, HEADER_BYTES, JOURNAL};
use crate::{Archive, Error, FORMAT_VERSION, Flaw};

/// Damage costs at most the record that it is in.
const ROWS_IN_A_RECORD: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Journal {
    pub path: PathBuf,
}

/// The end of a record. Its header tells whether the journal has been rewritten since.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mark {
    start: u64,
    header: [u8; HEADER_BYTES],
    pub end: u64,
}

#[derive(Default)]
pub(crate) struct Reading {
    pub records: Vec<Archive>,
    /// Whether the records start at the mark that was given, rather than at the beginning.
    pub resumed: bool,
    pub mark: Option<Mark>,
    pub damaged_bytes: usize,
    /// Of a last record that is cut short. A writer may be at work on it.
    pub unfinished_bytes: usize,
    /// The format of records that only a newer nestwise can read.
    pub newer: Option<u32>,
}

/// The right to change the journal.
pub(crate) struct Writer<'a> {
    path: &'a Path,
    _lock: Lock,
}

pub(crate) struct Lock(File);

impl Lock {
    /// `None` if another process has it and `wait` is false.
    pub fn take(path: &Path, wait: bool) -> Result<Option<Lock>, Error> {
        let take = || {
            fs::create_dir_all(path.parent().unwrap_or(path))?;
            let file = File::options().create(true).append(true).open(path)?;
            loop {
                match if wait { file.lock() } else { file.try_lock().map_err(io::Error::from) } {
                    Ok(()) => return Ok(Some(Lock(file))),
                    Err(error) if error.kind() == ErrorKind::WouldBlock && !wait => return Ok(None),
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    Err(error) => return Err(error),
                }
            }
        };
        take().map_err(Error::at(path))
    }
}

impl Drop for Lock {
    /// Closing is not enough while a forked child shares the descriptor.
    fn drop(&mut self) {
        self.0.unlock().ok();
    }
}

impl Journal {
    pub fn length(&self) -> u64 {
        fs::metadata(&self.path).map_or(0, |metadata| metadata.len())
    }

    /// The records after `mark` if it still fits the journal, and otherwise all.
    pub fn read(&self, mark: Option<Mark>) -> Result<Reading, Error> {
        let mut file = match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Reading::default()),
            opened => opened.map_err(Error::at(&self.path))?,
        };
        let mark = mark.filter(|mark| {
            let mut header = [0; HEADER_BYTES];
            file.read_exact_at(&mut header, mark.start).is_ok()
                && header == mark.header
                && mark.end <= self.length()
        });
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(mark.map_or(0, |mark| mark.end)))
            .and_then(|_| file.read_to_end(&mut bytes))
            .map_err(Error::at(&self.path))?;
        Ok(parse(&bytes, mark))
    }

    pub fn writer(&self) -> Result<Writer<'_>, Error> {
        let lock = Lock::take(&self.path.with_extension("lock"), true)?;
        Ok(Writer { path: &self.path, _lock: lock.expect("waited for the lock") })
    }
}

pub(crate) fn parse(bytes: &[u8], after: Option<Mark>) -> Reading {
    let mut reading = Reading { resumed: after.is_some(), mark: after, ..Reading::default() };
    let base = after.map_or(0, |mark| mark.end);
    let mut at = 0;
    while at < bytes.len() {
        let rest = &bytes[at..];
        at += match envelope::open(JOURNAL, rest) {
            Ok((record, length)) => {
                reading.records.push(record);
                let (start, header) = (base + at as u64, std::array::from_fn(|index| rest[index]));
                reading.mark = Some(Mark { start, header, end: start + length as u64 });
                length
            }
            Err(flaw) => {
                let next = rest.windows(JOURNAL.len()).skip(1).position(|window| window == JOURNAL);
                let length = next.map_or(rest.len(), |next| next + 1);
                match flaw {
                    // The checksum does not cover the version, so no format gets a number one bit from this one's.
                    Flaw::Newer(version) if (version ^ FORMAT_VERSION).count_ones() > 1 => {
                        reading.newer = Some(version)
                    }
                    Flaw::Truncated if next.is_none() => reading.unfinished_bytes = length,
                    _ => reading.damaged_bytes += length,
                }
                length
            }
        };
    }
    reading
}

impl Writer<'_> {
    /// On success the record is on disk. On failure the journal is as it was.
    pub fn append(&self, record: &Archive) -> Result<(), Error> {
        let failed = Error::at(self.path);
        let mut file =
            File::options().create(true).read(true).append(true).open(self.path).map_err(&failed)?;
        let length = file.metadata().map_err(&failed)?.len();
        let mut magic = [0; JOURNAL.len()];
        if file.read_exact_at(&mut magic, 0).is_ok() && magic != *JOURNAL {
            return Err(Error::Damaged(self.path.into()));
        }
        let mut written = file.write_all(&sealed(record)).and_then(|()| file.sync_data());
        if length == 0 {
            written = written.and_then(|()| File::open(self.path.with_file_name("."))?.sync_all());
        }
        written.inspect_err(|_| drop(file.set_len(length))).map_err(failed)
    }

    pub fn replace(&self, contents: &Archive) -> Result<(), Error> {
        envelope::replace_file(self.path, &sealed(contents))
    }
}

fn sealed(archive: &Archive) -> Vec<u8> {
    archive.in_pieces(ROWS_IN_A_RECORD).iter().flat_map(|piece| envelope::seal(JOURNAL, piece)).collect()
}
