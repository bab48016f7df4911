//! Finds functions in the system's math library.
//!
//! They are looked up and not linked, since Rust brings its own versions of some, which neither set
//! `errno` nor always round alike.

#![allow(unsafe_code)]

use std::sync::LazyLock;

use libloading::Library;
use nestwise_ir::{MathFunction, Type};

const LIBRARY: &str = if cfg!(target_os = "linux") { "libm.so.6" } else { "libm.dylib" };

pub(crate) fn address(function: MathFunction, ty: Type) -> Option<usize> {
    // SAFETY: the math library's initializers have no preconditions.
    static LIBM: LazyLock<Option<Library>> = LazyLock::new(|| unsafe { Library::new(LIBRARY) }.ok());
    // SAFETY: only the symbol's address is taken, and the library is never unloaded.
    let symbol = unsafe { LIBM.as_ref()?.get::<*const ()>(function.symbol(ty).as_bytes()) };
    symbol.ok().map(|symbol| *symbol as usize)
}
