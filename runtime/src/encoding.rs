//! The one use of bincode in this crate.

use bincode::config::{self, Config};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) const MOST_BYTES: usize = 1 << 30;

fn settings() -> impl Config {
    config::standard().with_limit::<MOST_BYTES>()
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, settings()).expect("plain data always encodes")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let (value, used) = bincode::serde::decode_from_slice(bytes, settings()).ok()?;
    (used == bytes.len()).then_some(value)
}
