//! Scratch memory that is mapped once and reused by later entries.
//!
//! An arena's owner is the address of an entry on its stack. No two live entries have the same, so an entry
//! takes back what an earlier one in its place left behind by `longjmp`.

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use memmap2::{Advice, MmapMut};

use super::signals::HeldSignals;
use super::thread_state::KeptErrno;

const HUGE_PAGE: usize = 2 << 20;
/// Below this, clearing a huge page costs more than its reach saves.
const LEAST_FOR_HUGE_PAGES: usize = 128 << 10;
const PAGE: usize = 4096;
const NOBODY: usize = 0;

/// One for each entry that runs at the same time. An entry that finds none runs the original loop.
static SLOTS: [Slot; 256] =
    [const { Slot { owner: AtomicUsize::new(NOBODY), arena: UnsafeCell::new(None) } }; 256];
/// The slots beyond these have never had an owner.
static SLOTS_IN_USE: AtomicUsize = AtomicUsize::new(0);
static HIGH_WATER: AtomicUsize = AtomicUsize::new(0);

struct Slot {
    owner: AtomicUsize,
    arena: UnsafeCell<Option<Arena>>,
}

// SAFETY: only the owner reaches the arena.
unsafe impl Sync for Slot {}

struct Arena {
    map: MmapMut,
    start: usize,
}

/// The most scratch memory that one entry has asked for.
pub fn high_water() -> usize {
    HIGH_WATER.load(Relaxed)
}

pub(super) fn take(owner: usize, bytes: usize) -> Option<*mut u8> {
    let slot = slot_of(owner).or_else(|| {
        let at = SLOTS
            .iter()
            .position(|slot| slot.owner.compare_exchange(NOBODY, owner, Acquire, Relaxed).is_ok())?;
        SLOTS_IN_USE.fetch_max(at + 1, Relaxed);
        Some(&SLOTS[at])
    })?;
    // SAFETY: the slot is this entry's.
    let arena = unsafe { &mut *slot.arena.get() };
    if arena.as_ref().is_none_or(|arena| arena.map.len() - arena.start < bytes) {
        let (_errno, _signals) = (KeptErrno::new(), HeldSignals::if_handled());
        *arena = None;
        *arena = Arena::map(bytes);
    }
    let Some(arena) = arena else {
        give_back(owner);
        return None;
    };
    if bytes > high_water() {
        HIGH_WATER.fetch_max(bytes, Relaxed);
    }
    Some(arena.map[arena.start..].as_mut_ptr())
}

pub(super) fn give_back(owner: usize) {
    slot_of(owner).inspect(|slot| slot.owner.store(NOBODY, Release));
}

pub(super) fn fault_in(bytes: usize) {
    let owner = &raw const bytes as usize;
    let Some(address) = take(owner, bytes) else { return };
    for offset in (0..bytes).step_by(PAGE) {
        // SAFETY: the arena has at least `bytes` bytes, and is ours.
        unsafe { address.add(offset).write_volatile(0) };
    }
    give_back(owner);
}

fn slot_of(owner: usize) -> Option<&'static Slot> {
    SLOTS[..SLOTS_IN_USE.load(Relaxed)].iter().find(|slot| slot.owner.load(Relaxed) == owner)
}

impl Arena {
    fn map(bytes: usize) -> Option<Arena> {
        if bytes < LEAST_FOR_HUGE_PAGES {
            return Some(Arena { map: MmapMut::map_anon(LEAST_FOR_HUGE_PAGES).ok()?, start: 0 });
        }
        let map =
            MmapMut::map_anon(bytes.checked_next_multiple_of(HUGE_PAGE)?.checked_add(HUGE_PAGE)?).ok()?;
        _ = map.advise(Advice::HugePage);
        Some(Arena { start: map.as_ptr().align_offset(HUGE_PAGE), map })
    }
}
