//! Whole messages between two processes of this binary.

use std::io::{self, ErrorKind, Read};
use std::os::unix::net::UnixStream;

use rustix::io::retry_on_intr;
use rustix::net::SendFlags;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::encoding::{MOST_BYTES, decode, encode};

pub struct Channel(pub UnixStream);

impl Channel {
    /// Raises no `SIGPIPE`, which belongs to the user's program.
    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let bytes = encode(message);
        let framed = [&(bytes.len() as u64).to_le_bytes(), &bytes[..]].concat();
        let mut rest = &framed[..];
        while !rest.is_empty() {
            rest = &rest[retry_on_intr(|| rustix::net::send(&self.0, rest, SendFlags::NOSIGNAL))?..];
        }
        Ok(())
    }

    /// Reads nothing beyond the message, since forked processes may share the stream. A message of another type
    /// gives [`ErrorKind::InvalidData`].
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<T> {
        let mut length = [0; 8];
        (&self.0).read_exact(&mut length)?;
        let mut bytes = vec![0; (u64::from_le_bytes(length) as usize).min(MOST_BYTES)];
        (&self.0).read_exact(&mut bytes)?;
        decode(&bytes).ok_or_else(|| ErrorKind::InvalidData.into())
    }
}
