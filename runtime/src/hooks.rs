//! What a rewritten site of the host program calls.
#![allow(unsafe_code)]

/// The calls come from any of the program's threads, also from signal handlers, and must not panic.
pub trait Hooks: Sync {
    /// `true` when the nest has run. Otherwise the original runs, and then [`Hooks::leave`] with this `state`.
    ///
    /// # Safety
    /// `frame` is the nest's frame at a real entry: the original loop could run on it.
    unsafe fn enter(&self, frame: &[u64], state: &mut [u64; 3]) -> bool;

    fn leave(&self, state: &mut [u64; 3]);
}
