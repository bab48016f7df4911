//! The calling convention of generated code, and the services that it asks of whoever runs it.

/// Every generated function. The entry gets the nest's frame as `env`, and 0 for `index` and `worker`.
/// It returns 1 when it ran, and 0 when it found no scratch memory and has touched nothing.
pub type Code = unsafe extern "C" fn(host: *const Host, env: *const u64, index: i64, worker: i64) -> i64;

/// A table of functions, each called with the table itself first, so a host may keep state behind it.
#[repr(C)]
pub struct Host {
    /// A bound on the `worker` that `parallel_for` passes, at least 1, the same throughout one entry.
    pub workers: unsafe extern "C" fn(*const Host) -> i64,
    /// Scratch memory aligned to 64 bytes with any contents, or null. Called at most once in an entry.
    pub allocate: unsafe extern "C" fn(*const Host, bytes: i64) -> *mut u8,
    pub release: unsafe extern "C" fn(*const Host, memory: *mut u8),
    /// Calls `task(host, env, index, worker)` for each index below `count`, and returns when all have ended.
    /// Each runs to its end on one thread, and calls that overlap have different workers. Tasks do not call it again.
    /// With `in_order`, 1 or 0, indices start in increasing order. Without, each worker starts on its own share of
    /// them, so that a repeated sweep finds its data in the same core's cache.
    pub parallel_for:
        unsafe extern "C" fn(*const Host, task: Code, env: *const u64, count: i64, in_order: i64),
    /// Waits until `*progress >= value`, with acquire ordering.
    pub wait: unsafe extern "C" fn(*const Host, progress: *const i64, value: i64),
    /// Stores `value` with release ordering.
    pub post: unsafe extern "C" fn(*const Host, progress: *mut i64, value: i64),
}

/// A field of [`Host`], in the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Hook {
    Workers,
    Allocate,
    Release,
    ParallelFor,
    Wait,
    Post,
}

impl Hook {
    pub fn table_offset(self) -> i32 {
        self as i32 * size_of::<usize>() as i32
    }

    pub fn returns_value(self) -> bool {
        matches!(self, Hook::Workers | Hook::Allocate)
    }
}
