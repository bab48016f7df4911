//! The cache that processes share: programs, compiled nests, and what earlier runs learned.
//!
//! An entry is one file, named by its key and renamed into place. It holds its payload, then a
//! trailer with the format's version and a checksum, so an object can be loaded where it lies.
//! Whatever goes wrong is a miss.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::encoding::{decode, encode};

const FORMAT: &[u8] = b"nestwise cache 1";
const TRAILER_BYTES: usize = FORMAT.len() + blake3::OUT_LEN;
const DEFAULT_MEGABYTES: u64 = 512;
/// How exactly the time of last use is kept.
const USE_RESOLUTION: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug)]
pub struct Cache {
    /// `None` when there is no folder that only this user can write.
    folder: Option<PathBuf>,
    limit_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shelf {
    /// A host program's sites, and the files that it was built from.
    Programs,
    /// A host program's machine code.
    Objects,
    /// What analysis and the knowledge base concluded about a nest.
    Analyses,
    /// A compiled nest.
    Code,
    /// A program's measurements, searches and hints.
    Histories,
}

/// Covers the given parts and this build of nestwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key(u128);

#[derive(Clone, Debug, Serialize)]
pub struct Usage {
    pub shelf: Shelf,
    pub entries: usize,
    pub bytes: u64,
}

impl Shelf {
    pub const ALL: [Shelf; 5] =
        [Shelf::Programs, Shelf::Objects, Shelf::Analyses, Shelf::Code, Shelf::Histories];

    pub fn name(self) -> &'static str {
        ["programs", "objects", "analyses", "code", "histories"][self as usize]
    }
}

impl Key {
    pub fn short(self) -> u64 {
        self.0 as u64
    }

    pub fn of(parts: &impl Serialize) -> Key {
        static BUILD: LazyLock<Vec<u8>> = LazyLock::new(|| {
            let binary = fs::metadata("/proc/self/exe").ok().map(|file| (file.len(), file.modified().ok()));
            encode(&(env!("CARGO_PKG_VERSION"), binary))
        });
        let digest = blake3::Hasher::new().update(&BUILD).update(&encode(parts)).finalize();
        Key(digest.as_bytes()[..16].iter().fold(0, |key, &byte| key << 8 | u128::from(byte)))
    }
}

impl Cache {
    /// In `NESTWISE_HOME`, or else the platform's cache folder; `NESTWISE_CACHE_MB` bounds it.
    pub fn from_environment() -> Cache {
        let home = std::env::var_os("NESTWISE_HOME").filter(|home| !home.is_empty());
        let folder = home.map(|home| Path::new(&home).join("cache"));
        let megabytes = std::env::var("NESTWISE_CACHE_MB").ok().and_then(|text| text.parse::<u64>().ok());
        match folder.or_else(|| Some(dirs::cache_dir()?.join("nestwise"))) {
            Some(folder) => {
                Cache::at(&folder, megabytes.unwrap_or(DEFAULT_MEGABYTES).saturating_mul(1 << 20))
            }
            None => Cache::none(),
        }
    }

    /// Only this creates folders, so work that outlives a run never brings a deleted cache back.
    pub fn at(folder: &Path, limit_bytes: u64) -> Cache {
        for shelf in Shelf::ALL {
            _ = DirBuilder::new().recursive(true).mode(0o700).create(folder.join(shelf.name()));
        }
        let own =
            |file: Metadata| file.uid() == rustix::process::geteuid().as_raw() && file.mode() & 0o022 == 0;
        let private = fs::metadata(folder).is_ok_and(own);
        Cache { folder: std::path::absolute(folder).ok().filter(|_| private), limit_bytes }
    }

    /// A cache that holds nothing.
    pub fn none() -> Cache {
        Cache { folder: None, limit_bytes: 0 }
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    pub fn limit_bytes(&self) -> u64 {
        self.limit_bytes
    }

    pub fn get<T: DeserializeOwned>(&self, shelf: Shelf, key: Key) -> Option<T> {
        decode(&read_entry(&self.path(shelf, key)?)?)
    }

    pub fn put(&self, shelf: Shelf, key: Key, value: &impl Serialize) {
        self.put_file(shelf, key, &encode(value));
    }

    /// The place of an intact entry, which begins with the bytes given to [`Cache::put_file`].
    pub fn get_file(&self, shelf: Shelf, key: Key) -> Option<PathBuf> {
        self.path(shelf, key).filter(|path| read_entry(path).is_some())
    }

    pub fn put_file(&self, shelf: Shelf, key: Key, payload: &[u8]) {
        let Some(path) = self.path(shelf, key) else { return };
        if let Err(error) = write_entry(&path, payload, if shelf == Shelf::Objects { 0o700 } else { 0o600 }) {
            tracing::debug!(%error, ?path, "not cached");
        }
        // Counting the entries costs as much as writing many small ones.
        if shelf == Shelf::Objects || key.0.is_multiple_of(32) {
            self.evict();
        }
    }

    pub fn usage(&self) -> Vec<Usage> {
        let of = |shelf| {
            let sizes: Vec<u64> = self.entries(shelf).map(|(_, file)| file.len()).collect();
            Usage { shelf, entries: sizes.len(), bytes: sizes.iter().sum() }
        };
        Shelf::ALL.map(of).into()
    }

    pub fn clear(&self) -> io::Result<()> {
        let mut entries = Shelf::ALL.into_iter().flat_map(|shelf| self.entries(shelf));
        entries.try_for_each(|(path, _)| match fs::remove_file(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result,
        })
    }

    pub(crate) fn path(&self, shelf: Shelf, key: Key) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(shelf.name()).join(format!("{:032x}", key.0)))
    }

    fn entries(&self, shelf: Shelf) -> impl Iterator<Item = (PathBuf, Metadata)> {
        let listing = self.folder.as_ref().and_then(|folder| fs::read_dir(folder.join(shelf.name())).ok());
        listing
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)))
    }

    /// Drops the entries used longest ago until the rest fit.
    fn evict(&self) {
        let mut entries: Vec<_> = Shelf::ALL.into_iter().flat_map(|shelf| self.entries(shelf)).collect();
        entries.sort_by_key(|(_, file)| std::cmp::Reverse(file.modified().ok()));
        let mut bytes = 0;
        for (path, file) in entries {
            bytes += file.len();
            if bytes > self.limit_bytes {
                _ = fs::remove_file(path);
            }
        }
    }
}

/// Covers the name too, so that an entry is good only under its own key.
fn checksum(path: &Path, payload: &[u8]) -> blake3::Hash {
    let name = path.file_name().unwrap_or_default();
    blake3::Hasher::new().update(name.as_encoded_bytes()).update(payload).finalize()
}

fn read_entry(path: &Path) -> Option<Vec<u8>> {
    let mut payload = fs::read(path).ok()?;
    let trailer = payload.split_off(payload.len().checked_sub(TRAILER_BYTES)?);
    if trailer.strip_prefix(FORMAT)? != checksum(path, &payload).as_bytes() {
        return None;
    }
    if fs::metadata(path).ok()?.modified().ok()?.elapsed().is_ok_and(|age| age > USE_RESOLUTION) {
        _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
    }
    Some(payload)
}

/// `tempfile` would panic here when `exit` runs on a thread that has ended, as after `pthread_exit`.
fn write_entry(path: &Path, payload: &[u8], mode: u32) -> io::Result<()> {
    let moment = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let draft = path.with_extension(format!("{}-{moment}", std::process::id()));
    let mut file = File::options().write(true).create_new(true).mode(mode).open(&draft)?;
    let written = file.write_all(&[payload, FORMAT, checksum(path, payload).as_bytes()].concat());
    drop(file);
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_damaged_or_misplaced_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(&folder.path().join("cache"), 1 << 20);
        let (key, other) = (Key::of(&1), Key::of(&2));
        cache.put(Shelf::Code, key, &"payload");
        assert_eq!(cache.get::<String>(Shelf::Code, key).as_deref(), Some("payload"));

        let path = cache.path(Shelf::Code, key).unwrap();
        fs::copy(&path, cache.path(Shelf::Code, other).unwrap()).unwrap();
        assert_eq!(cache.get::<String>(Shelf::Code, other), None);
        let intact = fs::read(&path).unwrap();
        for at in 0..intact.len() {
            let mut flipped = intact.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped, &intact[..at]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(cache.get::<String>(Shelf::Code, key), None);
            }
        }
    }

    #[test]
    fn the_entries_used_longest_ago_make_room() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(&folder.path().join("cache"), 2500);
        let keys = [0, 1, 2].map(|number| Key::of(&number));
        for (key, days) in keys[..2].iter().zip([2, 1]) {
            cache.put_file(Shelf::Objects, *key, &[0; 1000]);
            let file = File::open(cache.path(Shelf::Objects, *key).unwrap()).unwrap();
            file.set_modified(SystemTime::now() - USE_RESOLUTION * 24 * days).unwrap();
        }
        assert!(cache.get_file(Shelf::Objects, keys[0]).is_some());
        cache.put_file(Shelf::Objects, keys[2], &[0; 1000]);
        assert_eq!(keys.map(|key| cache.get_file(Shelf::Objects, key).is_some()), [true, false, true]);
    }

    #[test]
    fn a_folder_that_others_can_write_is_not_used() {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), Permissions::from_mode(0o777)).unwrap();
        assert_eq!(Cache::at(folder.path(), 1 << 20).folder(), None);
    }
}
