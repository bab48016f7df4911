//! Our end of a station in an instrumented executable. `compiler/src/c/host/station.c` is the other.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result};
use nestwise_ir::{Guard, Nest, Region, Type};
use nestwise_toolchain::signals;

use super::memory::mapped_parts;
use super::{Caches, process};

const PATIENCE: Duration = Duration::from_secs(10);
const MOST_FRAME_WORDS: u64 = 1 << 16;
/// It divides every page size.
const CHUNK_BYTES: u64 = 4096;

pub struct Remote {
    pub(super) socket: UnixStream,
    pub process: u64,
    /// Of the loop.
    pub id: u64,
    /// By the program's own estimate.
    pub work: u64,
    /// That the nest would get at this entry.
    pub threads: usize,
    pub frame: Vec<u64>,
}

#[derive(Clone, Copy)]
enum Order {
    SendBytes,
    WarmBytes,
    OwnBytes,
    EvictBytes,
    ForkWorker,
    RunOriginal,
    Quit,
}

impl Remote {
    pub fn greet(socket: UnixStream) -> io::Result<Remote> {
        socket.set_read_timeout(Some(PATIENCE))?;
        let word = || read_word(&socket);
        let (id, process, work, threads, words) = (word()?, word()?, word()?, word()? as usize, word()?);
        let frame = (0..words.min(MOST_FRAME_WORDS)).map(|_| word()).collect::<io::Result<_>>()?;
        Ok(Remote { socket, process, id, work, threads, frame })
    }

    /// The memory that the nest may touch, in the order of [`Guard::regions`].
    pub fn regions(&self, nest: &Nest, guard: &Guard) -> Result<Vec<Region>> {
        let chunks: RefCell<HashMap<u64, Vec<u8>>> = RefCell::default();
        let byte = |address: u64| {
            let fetch = |&start: &u64| {
                let mut chunk = vec![0; CHUNK_BYTES as usize];
                // The next order reports a station that is gone.
                _ = self.read(start as usize, &mut chunk);
                chunk
            };
            let offset = address % CHUNK_BYTES;
            chunks.borrow_mut().entry(address - offset).or_insert_with_key(fetch)[offset as usize]
        };
        let element = |ty: Type, address: u64| {
            let bytes = (0..u64::from(ty.bytes())).rev().map(|at| byte(address.wrapping_add(at)));
            ty.wrap(bytes.fold(0, |bits, byte| bits << 8 | i64::from(byte))) as u64
        };
        guard.regions_through(nest, &self.frame, &element).context("its guard fails on this data")
    }

    pub fn mapped_parts(&self, nest: &Nest, regions: &[Region]) -> Result<Vec<Region>> {
        mapped_parts(nest, regions, &process::mappings(self.process)?)
    }

    pub(super) fn read(&self, address: usize, into: &mut [u8]) -> io::Result<()> {
        self.order(Order::SendBytes, address, into.len())?;
        (&self.socket).read_exact(into)
    }

    /// In a copy of the station that has touched the mapped `regions`. Meanwhile, `inspect` reads its results.
    pub fn time_original(
        &self,
        regions: &[Region],
        limit: Duration,
        caches: Caches,
        inspect: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<f64> {
        self.order(Order::ForkWorker, 0, 0)?;
        let worker = read_word(&self.socket)?;
        for region in regions {
            let order = if region.written { Order::OwnBytes } else { Order::WarmBytes };
            self.order(order, region.start, region.end - region.start)?;
        }
        for region in regions.iter().filter(|_| caches == Caches::Cold) {
            self.order(Order::EvictBytes, region.start, region.end - region.start)?;
        }
        self.order(Order::RunOriginal, 0, 0)?;
        self.socket.set_read_timeout(Some(limit))?;
        let nanoseconds = read_word(&self.socket).inspect_err(|error| {
            if error.kind() == io::ErrorKind::WouldBlock {
                signals::send(worker as u32, libc::SIGKILL);
            }
        })?;
        self.socket.set_read_timeout(Some(PATIENCE))?;
        inspect()?;
        self.order(Order::Quit, 0, 0)?;
        read_word(&self.socket).map(|_| nanoseconds as f64 * 1e-9)
    }

    fn order(&self, order: Order, address: usize, bytes: usize) -> io::Result<()> {
        (&self.socket).write_all([order as usize, address, bytes].map(usize::to_ne_bytes).as_flattened())
    }
}

fn read_word(mut socket: &UnixStream) -> io::Result<u64> {
    let mut bytes = [0; 8];
    socket.read_exact(&mut bytes).map(|()| u64::from_ne_bytes(bytes))
}
