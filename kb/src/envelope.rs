//! The versioned, checksummed wrapping of everything stored, and the only user of bincode.
//!
//! A record is four bytes of magic, the version (`u32`), the payload's length (`u64`), both little
//! endian, the first 16 bytes of the payload's BLAKE3 hash, and the payload.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Flaw};

/// Of exports, tunings, journal records and snapshots.
pub const FORMAT_VERSION: u32 = 1;
/// In bytes: more than a million instances.
pub const LARGEST_EXPORT: u64 = 64 << 20;

pub(crate) const HEADER_BYTES: usize = 32;
pub(crate) type Magic = &'static [u8; 4];
pub(crate) const EXPORT: Magic = b"NWKB";
pub(crate) const TUNING: Magic = b"NWKT";
pub(crate) const JOURNAL: Magic = b"NWKJ";
pub(crate) const SNAPSHOT: Magic = b"NWKS";

/// Keeps a forged length from allocating without bound.
const DECODING_LIMIT: usize = 1 << 30;

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, bincode::config::standard())
        .expect("stored types have known lengths")
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Flaw> {
    let configuration = bincode::config::standard().with_limit::<DECODING_LIMIT>();
    match bincode::serde::borrow_decode_from_slice(bytes, configuration) {
        Ok((value, length)) if length == bytes.len() => Ok(value),
        Ok(_) => Err(Flaw::Malformed("bytes follow its contents".into())),
        Err(error) => Err(Flaw::Malformed(error.to_string())),
    }
}

pub(crate) fn digest(bytes: &[u8]) -> [u8; 16] {
    let hash = blake3::hash(bytes);
    std::array::from_fn(|at| hash.as_bytes()[at])
}

pub(crate) fn seal(magic: Magic, value: &impl Serialize) -> Vec<u8> {
    let payload = encode(value);
    let length = payload.len() as u64;
    [&magic[..], &FORMAT_VERSION.to_le_bytes(), &length.to_le_bytes(), &digest(&payload), &payload].concat()
}

/// The record at the start of `bytes`, and its length.
pub(crate) fn open<T: DeserializeOwned>(magic: Magic, bytes: &[u8]) -> Result<(T, usize), Flaw> {
    if !bytes.starts_with(magic) {
        return Err(if magic.starts_with(bytes) { Flaw::Truncated } else { Flaw::Foreign });
    }
    let (header, rest) = bytes.split_at_checked(HEADER_BYTES).ok_or(Flaw::Truncated)?;
    let version = u32::from_le_bytes(std::array::from_fn(|at| header[4 + at]));
    let length = u64::from_le_bytes(std::array::from_fn(|at| header[8 + at]));
    let payload =
        usize::try_from(length).ok().and_then(|length| rest.get(..length)).ok_or(Flaw::Truncated)?;
    if digest(payload) != header[16..] {
        return Err(Flaw::Checksum);
    }
    match version {
        FORMAT_VERSION => Ok((decode(payload)?, HEADER_BYTES + payload.len())),
        0 => Err(Flaw::Foreign),
        newer => Err(Flaw::Newer(newer)),
    }
}

pub(crate) fn starts_file(magic: Magic, path: &Path) -> bool {
    let mut found = [0; 4];
    fs::File::open(path).and_then(|mut file| file.read_exact(&mut found)).is_ok() && found == *magic
}

/// Readers see the old file or the new one, also after a crash.
pub(crate) fn replace_file(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let write = || {
        let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        file.as_file_mut().write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        fs::File::open(folder)?.sync_all()
    };
    write().map_err(Error::at(path))
}
