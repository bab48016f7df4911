//! Makes generated code callable. Its pages are never writable and executable at once.

#![allow(unsafe_code)]

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use libloading::Library;
use memmap2::{Mmap, MmapMut};

use crate::host::Code;
use crate::machine_code::Symbol;
use crate::{Isa, MachineCode, c};

/// The code stays in memory until this is dropped.
#[derive(Debug)]
pub struct Loaded {
    entry: Code,
    _pages: Option<Mmap>,
    _library: Option<Library>,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot map executable memory: {0}")]
    Memory(#[from] io::Error),
    #[error("cannot load the compiled nest: {0}")]
    Library(#[from] libloading::Error),
    #[error("this processor does not run {0:?} code")]
    Processor(Isa),
    #[error("the stored code is damaged")]
    Damaged,
}

impl Loaded {
    /// With `NESTWISE_PERF_MAP=1`, `perf` shows the code under `name`.
    pub fn machine_code(code: &MachineCode, name: &str) -> Result<Loaded, LoadError> {
        if code.isa > Isa::detect() {
            return Err(LoadError::Processor(code.isa));
        }
        let mut pages = MmapMut::map_anon(code.bytes.len())?;
        pages.copy_from_slice(&code.bytes);
        let base = pages.as_ptr() as usize;
        let function_address = |index: usize| {
            let range = code.functions.get(index).filter(|range| range.start < code.bytes.len());
            range.map(|range| base + range.start).ok_or(LoadError::Damaged)
        };
        for relocation in &code.relocations {
            let address = match relocation.symbol {
                Symbol::Function(index) => function_address(index)?,
                Symbol::Math(function, ty) => function.address(ty),
            };
            let place = pages.get_mut(relocation.offset..).and_then(|rest| rest.first_chunk_mut());
            *place.ok_or(LoadError::Damaged)? = (address as u64).to_ne_bytes();
        }
        let pages = pages.make_exec()?;
        // SAFETY: a back end put a function with this signature there; calling it is unsafe in its own right.
        let entry = unsafe { std::mem::transmute::<usize, Code>(function_address(0)?) };
        if std::env::var_os("NESTWISE_PERF_MAP").is_some_and(|value| value == "1")
            && let Err(error) = append_to_perf_map(code, base, name)
        {
            tracing::warn!("cannot write the perf map: {error}");
        }
        Ok(Loaded { entry, _pages: Some(pages), _library: None })
    }

    /// # Safety
    /// The file must have been compiled from [`c::jit_source`].
    pub unsafe fn shared_object(path: impl AsRef<Path>) -> Result<Loaded, LoadError> {
        // SAFETY: such a file has no initializers, and its entry has the signature of `Code`.
        unsafe {
            let library = Library::new(path.as_ref())?;
            let entry = *library.get::<Code>(c::ENTRY.as_bytes())?;
            Ok(Loaded { entry, _pages: None, _library: Some(library) })
        }
    }

    pub fn entry(&self) -> Code {
        self.entry
    }
}

fn append_to_perf_map(code: &MachineCode, base: usize, name: &str) -> io::Result<()> {
    let name = name.replace(char::is_control, " ");
    let lines = code.functions.iter().enumerate().map(|(index, range)| {
        let task = if index == 0 { String::new() } else { format!(" task {index}") };
        format!("{:x} {:x} {name}{task}\n", base + range.start, range.len())
    });
    // `perf` looks only here, whatever `TMPDIR` says.
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let mut file =
        OpenOptions::new().create(true).append(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(path)?;
    file.write_all(lines.collect::<String>().as_bytes())
}
