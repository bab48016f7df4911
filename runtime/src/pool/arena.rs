//! Scratch memory that is mapped once and reused by later entries.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};

use memmap2::{Advice, MmapMut};

use super::thread_state::KeptErrno;

const HUGE_PAGE: usize = 2 << 20;
/// Below this, clearing a huge page costs more than its reach saves.
const LEAST_FOR_HUGE_PAGES: usize = 128 << 10;
const PAGE: usize = 4096;

/// One for each entry that runs at the same time. An entry that finds none runs the original loop.
static ARENAS: [Mutex<Option<Arena>>; 256] = [const { Mutex::new(None) }; 256];
static HIGH_WATER: AtomicUsize = AtomicUsize::new(0);

/// The most scratch memory that one entry has asked for.
pub fn high_water() -> usize {
    HIGH_WATER.load(Ordering::Relaxed)
}

struct Arena {
    map: MmapMut,
    start: usize,
}

impl Arena {
    fn map(bytes: usize) -> Option<Arena> {
        let _errno = KeptErrno::new();
        if bytes < LEAST_FOR_HUGE_PAGES {
            return Some(Arena { map: MmapMut::map_anon(LEAST_FOR_HUGE_PAGES).ok()?, start: 0 });
        }
        let map =
            MmapMut::map_anon(bytes.checked_next_multiple_of(HUGE_PAGE)?.checked_add(HUGE_PAGE)?).ok()?;
        _ = map.advise(Advice::HugePage);
        Some(Arena { start: map.as_ptr().align_offset(HUGE_PAGE), map })
    }
}

pub(super) struct Scratch {
    _arena: MutexGuard<'static, Option<Arena>>,
    address: *mut u8,
    bytes: usize,
}

impl Scratch {
    pub(super) fn take(bytes: usize) -> Option<Scratch> {
        let mut slot = ARENAS.iter().find_map(|arena| arena.try_lock().ok())?;
        if slot.as_ref().is_none_or(|arena| arena.map.len() - arena.start < bytes) {
            *slot = None;
            *slot = Arena::map(bytes);
        }
        let arena = slot.as_mut()?;
        let address = arena.map[arena.start..].as_mut_ptr();
        if bytes > high_water() {
            HIGH_WATER.fetch_max(bytes, Ordering::Relaxed);
        }
        Some(Scratch { _arena: slot, address, bytes })
    }

    pub(super) fn address(&self) -> *mut u8 {
        self.address
    }

    pub(super) fn fault_in(&self) {
        for offset in (0..self.bytes).step_by(PAGE) {
            // SAFETY: the arena has at least `bytes` bytes, and its lock is held.
            unsafe { self.address.add(offset).write_volatile(0) };
        }
    }
}
