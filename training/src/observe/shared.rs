//! The file that an instrumented program's processes share with us. `compiler/src/c/host/probe.c` explains it.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use memmap2::MmapRaw;

use crate::station::LikeEntries;

const NUMBERS: usize = 1 << 14;
const LANES: usize = 256;
const CLASSES: usize = 16;
const ARENA_WORDS: usize = 8 << 20;
const LINE_BITS: u32 = 24;
const RECORD_WORDS: usize = 6;
const CLASS_WORDS: usize = 6;
const SECONDS_PER_RATE: f64 = 1e-9 / (1 << 20) as f64;

pub struct Shared(MmapRaw);

#[repr(C)]
struct Run {
    bytes: AtomicU64,
    is_tuning: AtomicU64,
    used_lines: AtomicU64,
    used_lanes: AtomicU64,
    socket: [AtomicU8; 224],
    index: [AtomicU64; NUMBERS],
    lanes: [Lane; LANES],
    arena: [AtomicU64; ARENA_WORDS],
}

#[repr(C)]
pub struct Lane {
    thread: AtomicU64,
    current: AtomicU64,
    others: [AtomicU64; 6],
    tallies: [[AtomicU64; 5]; NUMBERS],
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub entries: u64,
    pub optimized: u64,
    pub refused: u64,
    /// The number of a reason, or 0.
    pub refusal: usize,
}

/// Of a modelled loop.
pub struct Record<'a> {
    words: &'a [AtomicU64],
    parameters: usize,
}

/// Entries of about the same work.
#[derive(Clone)]
pub struct Class {
    pub index: usize,
    pub entries: u64,
    pub work: u64,
    /// The least seconds for a unit of work: of the original, and of the versions.
    pub rates: [Option<f64>; 2],
    pub timings: [u64; 2],
    pub parameters: Vec<u64>,
}

impl Shared {
    /// The file is sparse.
    pub fn create(path: &Path, socket: &Path, is_tuning: bool) -> io::Result<Shared> {
        let file = File::options().read(true).write(true).create_new(true).open(path)?;
        file.set_len(size_of::<Run>() as u64)?;
        let shared = Shared(MmapRaw::map_raw(&file)?);
        shared.0.advise(memmap2::Advice::Random)?;
        let address =
            (libc::AF_UNIX as u16).to_ne_bytes().into_iter().chain(socket.as_os_str().as_bytes().to_vec());
        shared.run().socket.iter().zip(address).for_each(|(place, byte)| place.store(byte, Relaxed));
        shared.run().is_tuning.store(is_tuning.into(), Relaxed);
        shared.run().bytes.store(size_of::<Run>() as u64, Relaxed);
        Ok(shared)
    }

    fn run(&self) -> &Run {
        // SAFETY: the mapping is aligned and has this size, and a `Run` is only atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }

    /// Those that a thread has had to itself.
    pub fn lanes(&self) -> &[Lane] {
        &self.run().lanes[1..=(self.run().used_lanes.load(Relaxed) as usize).min(LANES - 1)]
    }

    /// The numbers of the loops that were entered.
    pub fn numbers(&self) -> impl Iterator<Item = usize> {
        (0..NUMBERS).filter(|&number| self.id(number) != 0)
    }

    pub fn id(&self, number: usize) -> u64 {
        self.run().index[number % NUMBERS].load(Relaxed) >> LINE_BITS
    }

    pub fn counts(&self, number: usize) -> Counts {
        let mut sum = Counts::default();
        for lane in self.lanes().iter().chain(&self.run().lanes[..1]) {
            let [until_sample, counted, optimized, refused, refusal] =
                lane.tallies[number].each_ref().map(|word| word.load(Relaxed));
            sum.add(Counts {
                entries: counted.wrapping_sub(until_sample),
                optimized,
                refused,
                refusal: refusal as usize,
            });
        }
        sum
    }

    pub fn record(&self, number: usize, parameters: usize) -> Option<Record<'_>> {
        let line = self.run().index.get(number)?.load(Relaxed) as usize % (1 << LINE_BITS);
        let words =
            self.run().arena.get(8 * line..)?.get(..RECORD_WORDS + CLASSES * (CLASS_WORDS + parameters))?;
        Some(Record { words, parameters })
    }
}

impl Lane {
    /// 0 if it is free.
    pub fn thread(&self) -> u32 {
        self.thread.load(Relaxed) as u32
    }

    /// The numbers of the innermost loop that the thread is in and of the outermost modelled one, or 0.
    pub fn loops(&self) -> [usize; 2] {
        let current = self.current.load(Relaxed) as usize;
        [current % NUMBERS, (current >> 16) % NUMBERS]
    }

    /// Once its thread has ended. The next one adds to its counts.
    pub fn free(&self) {
        self.current.store(0, Relaxed);
        self.thread.store(0, Relaxed);
    }
}

impl Counts {
    pub fn add(&mut self, more: Counts) {
        if more.refused > self.refused {
            self.refusal = more.refusal;
        }
        self.entries = self.entries.wrapping_add(more.entries);
        self.optimized = self.optimized.wrapping_add(more.optimized);
        self.refused = self.refused.wrapping_add(more.refused);
    }
}

impl Record<'_> {
    /// Those with the most work first.
    pub fn classes(&self) -> Vec<Class> {
        let class = |(index, words): (usize, &[AtomicU64])| {
            let words: Vec<u64> = words.iter().map(|word| word.load(Relaxed)).collect();
            let rate = |word: u64| (word > 0).then_some(word as f64 * SECONDS_PER_RATE);
            (words[0] > 0 && words[1] > 0).then(|| Class {
                index,
                entries: words[0],
                work: words[1],
                rates: [rate(words[2]), rate(words[3])],
                timings: [words[4], words[5]],
                parameters: words[CLASS_WORDS..].to_vec(),
            })
        };
        let all = self.words[RECORD_WORDS..].chunks(CLASS_WORDS + self.parameters).enumerate();
        let mut classes: Vec<Class> = all.filter_map(class).collect();
        classes.sort_by_key(|class| std::cmp::Reverse(class.work));
        classes
    }

    pub fn wish_for_originals(&self, class: &Class, count: u64) {
        self.words[0].store(count * CLASSES as u64 + class.index as u64, Relaxed);
    }

    pub fn wish_for_station(&self, class: &Class) {
        self.words[1].store(class.mean_work(), Relaxed);
    }

    pub fn has_open_wish(&self) -> bool {
        self.words[0].load(Relaxed) >= CLASSES as u64 || self.words[1].load(Relaxed) != 0
    }

    pub fn entries_like_the_station(&self) -> Option<LikeEntries> {
        let [least, total, entries] = [3, 4, 5].map(|word| self.words[word].load(Relaxed));
        LikeEntries::new(least, total, entries)
    }
}

impl Class {
    pub fn mean_work(&self) -> u64 {
        self.work / self.entries
    }

    pub fn is_mostly_optimized(&self) -> bool {
        self.timings[1] > self.timings[0]
    }

    pub fn holds(&self, work: u64) -> bool {
        (work.max(1).ilog2() as usize / 2).min(CLASSES - 1) == self.index
    }
}
