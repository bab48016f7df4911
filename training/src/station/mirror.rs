//! A mirror: a process of ours that holds a copy of a remote station's data, and times variants on it.
//!
//! Every address has one high bit flipped, which keeps distances and alignments and lands where Linux maps nothing.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nestwise_ir::{Guard, Nest, Region, Storage};
use nestwise_runtime::Channel;
use serde::{Deserialize, Serialize};

use super::host::Tally;
use super::protocol::{Reply, Request};
use super::serve::Server;
use super::{Remote, Station, process};

/// The hidden command by which the trainer starts a mirror.
pub const COMMAND: &str = "train-mirror";

const FLIPPED_BIT: usize = 1 << 46;

#[derive(Serialize, Deserialize)]
struct Job {
    nest: Nest,
    process: u64,
    frame: Vec<u64>,
    threads: usize,
    /// For one run of the original.
    limit: Duration,
}

impl Station {
    pub fn mirroring(remote: Remote, nest: &Nest, threads: usize, limit: Duration) -> Result<Station> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(COMMAND).stdin(OwnedFd::from(remote.socket)).stdout(OwnedFd::from(theirs));
        // In a group of its own, it outlasts an interrupt. It ends with its connection.
        command.process_group(0).spawn().context("cannot start a process for trials")?;
        let channel = Channel(ours);
        channel.send(&Job {
            nest: nest.clone(),
            process: remote.process,
            frame: remote.frame,
            threads,
            limit,
        })?;
        Ok(Station(channel))
    }
}

pub fn main() -> Result<ExitCode> {
    let channel = Channel(process::take_standard_output()?);
    let Job { nest, process, frame, threads, limit } =
        channel.receive().context("this command is for nestwise's own use")?;
    let socket = io::stdin().as_fd().try_clone_to_owned()?.into();
    let remote = Remote { socket, process, id: 0, work: 0, threads, frame };
    let Ok(Request::Prepare(guard)) = channel.receive() else { return Ok(ExitCode::SUCCESS) };
    let (regions, frame) = match copy(&remote, &nest, &guard) {
        Ok(copied) => copied,
        Err(why) => {
            channel.send(&Reply::Unusable(format!("{why:#}")))?;
            return Ok(channel.send(&Reply::Ended(None)).map(|()| ExitCode::SUCCESS)?);
        }
    };

    let first_request = Some(Request::Prepare(guard));
    let server =
        Server { channel, nest: &nest, frame: &frame, threads, tally: &Tally::default(), first_request };
    // SAFETY: the frame's addresses are those of the copy, which has all that the nest may touch.
    let Ok(run) = (unsafe { server.serve() }) else { return Ok(ExitCode::SUCCESS) };
    process::set_alarm(0.0);
    let fetch = |region: &Region| {
        // SAFETY: `copy` has mapped it, and this process has one thread.
        let own = unsafe {
            std::slice::from_raw_parts_mut(flipped(region.start) as *mut u8, region.end - region.start)
        };
        remote.read(region.start, own)
    };
    match remote.time_original(&regions, limit, run.caches, || {
        regions.iter().filter(|it| it.written).try_for_each(fetch)
    }) {
        Ok(seconds) => run.finish(seconds),
        Err(_) => process::quit(),
    }
}

/// Gives the station's regions, and the frame of the copy.
fn copy(remote: &Remote, nest: &Nest, guard: &Guard) -> Result<(Vec<Region>, Vec<u64>)> {
    ensure!(remote.frame.len() >= nest.frame_words(), "its frame is not that of its nest");
    let boxes = remote.regions(nest, guard)?;
    let regions = remote.mapped_parts(nest, &boxes)?;
    let row_pointers = row_pointers(nest, &boxes);
    for pages in whole_pages(&regions) {
        let start = flipped(pages.start);
        let own = process::memory_at(start..start + pages.len()).context("cannot copy its data")?;
        remote.read(pages.start, own).context("its copy of the program has ended")?;
        for address in row_pointers.range(pages.clone()) {
            if let Some(pointer) = own[address - pages.start..].first_chunk_mut() {
                *pointer = flipped(usize::from_ne_bytes(*pointer)).to_ne_bytes();
            }
        }
    }
    let mut frame = remote.frame.clone();
    frame[nest.params.len()..]
        .iter_mut()
        .filter(|address| **address != 0)
        .for_each(|it| *it ^= FLIPPED_BIT as u64);
    // SAFETY: the copy has the index arrays and the row tables.
    ensure!(unsafe { guard.passes(nest, &frame) }, "its guard fails on this data");
    Ok((regions, frame))
}

/// The first region of an array of rows is its table.
fn row_pointers(nest: &Nest, boxes: &[Region]) -> BTreeSet<usize> {
    let arrays = nest.arrays.iter().filter(|(_, info)| matches!(info.storage, Storage::Rows(_)));
    let tables = arrays.filter_map(|(array, _)| boxes.iter().find(|region| region.array == array));
    tables.flat_map(|table| (table.start..table.end).step_by(size_of::<usize>())).collect()
}

fn whole_pages(regions: &[Region]) -> Vec<Range<usize>> {
    let [page, _] = process::pages();
    let mut all: Vec<_> =
        regions.iter().map(|it| it.start / page * page..it.end.next_multiple_of(page)).collect();
    all.sort_by_key(|pages| pages.start);
    all.dedup_by(|next, kept| {
        let joins = next.start <= kept.end;
        kept.end = if joins { kept.end.max(next.end) } else { kept.end };
        joins
    });
    all
}

fn flipped(address: usize) -> usize {
    address ^ FLIPPED_BIT
}
