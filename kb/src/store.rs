//! The local knowledge base: a journal that is quick to write, a database, and a snapshot that is quick to read.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::envelope::{self, SNAPSHOT};
use crate::index::Index;
use crate::journal::{Journal, Lock, Mark};
use crate::{Archive, Error, Flaw, Instance, Knowledge, Origin, index};

/// The snapshot is renewed when the journal has grown by this many bytes and by an eighth.
const SNAPSHOT_LAG: u64 = 256 << 10;

/// Holds no file open, and creates nothing until it is written to. Readers never wait for writers.
#[derive(Clone, Debug)]
pub struct Store {
    folder: PathBuf,
    pub(crate) journal: Journal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Everything,
    /// Trained, tuned and imported instances only, so that running a program changes no build.
    AheadOfTime,
}

impl Store {
    /// In `NESTWISE_HOME`, or else in the user's data folder.
    pub fn home() -> Result<Store, Error> {
        let set = std::env::var_os("NESTWISE_HOME").filter(|value| !value.is_empty()).map(PathBuf::from);
        let home = set.or_else(|| Some(dirs::data_dir()?.join("nestwise"))).ok_or(Error::NoHome)?;
        Ok(Store::at(std::path::absolute(&home).map_err(Error::at(&home))?))
    }

    /// In the folder `kb` of this home.
    pub fn at(home: impl AsRef<Path>) -> Store {
        let folder = home.as_ref().join("kb");
        Store { journal: Journal { path: folder.join("journal") }, folder }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// When it returns `Ok`, the instances are on disk. It touches only the journal, so it is quick.
    pub fn append(&self, instances: &[Instance]) -> Result<(), Error> {
        let record = Archive::of(instances);
        if record.is_empty() {
            return Ok(());
        }
        self.journal.writer()?.append(&record)?;
        if instances.iter().any(|instance| instance.origin != Origin::Run) {
            self.revise();
        }
        Ok(())
    }

    /// Changes with every import, training, tuning and pruning, but not with the outcomes of runs.
    /// A decision cached under another revision should be made again.
    pub fn revision(&self) -> u64 {
        let bytes = fs::read(self.revision_file()).unwrap_or_default();
        bytes.try_into().map_or(0, u64::from_le_bytes)
    }

    /// It is missing until the first revision.
    pub fn revision_file(&self) -> PathBuf {
        self.folder.join("revision")
    }

    /// A stale decision is only slower, so a failure is no error.
    pub fn revise(&self) {
        if let Err(error) = fs::create_dir_all(&self.folder)
            .and_then(|()| fs::write(self.revision_file(), rand::random::<u64>().to_le_bytes()))
        {
            tracing::debug!("the revision stays: {error}");
        }
    }

    /// Renews the snapshot if much has been appended and no other process is at it.
    /// It may open sled, which starts threads: do not call it in the process of a user's program.
    pub fn maintain(&self) -> Result<(), Error> {
        let covered = self.snapshot_mark().map_or(0, |mark| mark.end);
        let due = self.journal.length().abs_diff(covered) > SNAPSHOT_LAG.max(covered / 8);
        match due.then(|| self.lock_index(false)).transpose()?.flatten() {
            Some(lock) => self.renew_snapshot(&lock),
            None => Ok(()),
        }
    }

    /// Has the index take in the journal, and writes the snapshot from it.
    pub fn snapshot(&self) -> Result<(), Error> {
        self.renew_snapshot(&self.wait_for_index()?)
    }

    pub(crate) fn renew_snapshot(&self, lock: &Lock) -> Result<(), Error> {
        let (mark, recent) = self.query(lock, |index| Ok((index.mark, index.recent()?)))?;
        let records = [envelope::seal(SNAPSHOT, &mark), envelope::seal(SNAPSHOT, &recent)];
        envelope::replace_file(&self.snapshot_path(), &records.concat())
    }

    /// Asks the index, once it is up to date. One that fails is made again from the journal and the snapshot.
    pub(crate) fn query<T>(
        &self,
        _lock: &Lock,
        ask: impl Fn(&Index) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let folder = self.folder.join("index");
        let attempt = || {
            let mut index = Index::open(&folder)?;
            if index.mark.is_none() {
                index.add(&self.read_snapshot().unwrap_or_default().1)?;
            }
            if !index.take_in(&self.journal)? {
                tracing::warn!("{}", Error::Damaged(self.journal.path.clone()));
            }
            ask(&index)
        };
        attempt().or_else(|error| match error {
            Error::Index(_) | Error::Damaged(_) if !is_for_lack_of_means(&error) => {
                tracing::debug!("rebuilding the index: {error}");
                index::discard(&folder).and_then(|()| attempt())
            }
            other => Err(other),
        })
    }

    /// Leaves only the journal, which must have every instance that is to stay.
    pub(crate) fn discard_copies(&self, _lock: &Lock) -> Result<(), Error> {
        index::discard(&self.folder.join("index"))?;
        match fs::remove_file(self.snapshot_path()) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::at(&self.snapshot_path())(error)),
            _ => Ok(()),
        }
    }

    fn lock_index(&self, wait: bool) -> Result<Option<Lock>, Error> {
        Lock::take(&self.folder.join("index.lock"), wait)
    }

    pub(crate) fn wait_for_index(&self) -> Result<Lock, Error> {
        Ok(self.lock_index(true)?.expect("waited for the lock"))
    }

    fn snapshot_path(&self) -> PathBuf {
        self.folder.join("snapshot")
    }

    fn snapshot_mark(&self) -> Option<Mark> {
        let mut start = Vec::new();
        File::open(self.snapshot_path()).ok()?.take(256).read_to_end(&mut start).ok()?;
        envelope::open(SNAPSHOT, &start).ok()?.0
    }

    pub(crate) fn read_snapshot(&self) -> Result<(Option<Mark>, Archive), Error> {
        let path = self.snapshot_path();
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Default::default()),
            read => read.map_err(Error::at(&path))?,
        };
        let open = || {
            let (mark, length) = envelope::open(SNAPSHOT, &bytes)?;
            Ok((mark, envelope::open(SNAPSHOT, &bytes[length..])?.0))
        };
        match open() {
            Err(Flaw::Newer(_)) => Ok(Default::default()),
            opened => opened.map_err(|_| Error::Damaged(path)),
        }
    }

    /// The built-in knowledge and this store's. What cannot be read is left out, with a
    /// [`Knowledge::warning`].
    pub fn knowledge(&self, scope: Scope) -> Knowledge {
        let mut warning = None;
        let mut warn = |error: Error| warning = Some(error.to_string());
        let (mark, snapshot) = self.read_snapshot().map_err(&mut warn).unwrap_or_default();
        let reading = self.journal.read(mark).map_err(&mut warn).unwrap_or_default();
        // A rewrite removes the snapshot, so one that stays without fitting the journal shows damage.
        if reading.damaged_bytes > 0 || mark.is_some() && !reading.resumed && self.snapshot_mark() == mark {
            warn(Error::Damaged(self.journal.path.clone()));
        }
        let mut archives = vec![Archive::built_in(), snapshot];
        archives.extend(reading.records);
        if scope == Scope::AheadOfTime {
            for archive in &mut archives[1..] {
                archive
                    .series
                    .retain(|series| series.heading.origin != Origin::Run || series.heading.imported);
            }
        }
        let mut knowledge = Knowledge::from_archives(&archives);
        knowledge.weights.coefficients =
            self.coefficients().map_err(&mut warn).ok().flatten().unwrap_or_default();
        Knowledge { warning, ..knowledge }
    }

    /// Every readable local instance, without the built-in ones. It opens sled, as [`Store::maintain`] may.
    pub fn archive(&self) -> Result<Archive, Error> {
        if !self.folder.exists() {
            return Ok(Archive::default());
        }
        self.wait_for_index().and_then(|lock| self.query(&lock, Index::all)).or_else(|error| {
            tracing::debug!("a store that cannot be written is read without its index: {error}");
            let (records, snapshot) =
                (self.journal.read(None)?.records, self.read_snapshot().unwrap_or_default().1);
            Ok(Archive::merge(records.iter().chain([&snapshot])))
        })
    }

    /// See [`Store::archive`].
    pub fn instances(&self) -> Result<Vec<Instance>, Error> {
        Ok(self.archive()?.instances())
    }

    /// Adds the instances that are not here yet, and says how many. If any file is refused, none is added.
    pub fn import(&self, paths: &[impl AsRef<Path>]) -> Result<usize, Error> {
        let files: Vec<Archive> =
            paths.iter().map(|path| Archive::read(path.as_ref())).collect::<Result<_, _>>()?;
        let known: HashSet<u128> = self.journal.read(None)?.records.iter().flat_map(Archive::ids).collect();
        let fresh =
            Archive::select(&files, |heading| heading.imported = true, |row| !known.contains(&row.id));
        if !fresh.is_empty() {
            self.journal.writer()?.append(&fresh)?;
            self.revise();
        }
        Ok(fresh.len())
    }
}

/// Such a failure says nothing against the index, which may hold the last copy of some instances.
fn is_for_lack_of_means(error: &Error) -> bool {
    use ErrorKind::{
        FileTooLarge, OutOfMemory, PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull,
    };
    matches!(error, Error::Index(sled::Error::Io(cause))
        if matches!(cause.kind(), FileTooLarge | OutOfMemory | PermissionDenied | QuotaExceeded | ReadOnlyFilesystem | StorageFull))
}
