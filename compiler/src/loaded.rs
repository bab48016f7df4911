//! Makes generated code callable. Its pages are never writable and executable at once.

#![allow(unsafe_code)]

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;

use cranelift_codegen::binemit::Reloc;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Linkage, Module, ModuleError, ModuleReloc, default_libcall_names};
use libloading::Library;

use crate::host::Code;
use crate::machine_code::{Relocation, Symbol};
use crate::{Isa, MachineCode, c};

/// The code stays in memory until this is dropped.
pub struct Loaded {
    entry: Code,
    /// Only dropped, so its lock is never taken.
    module: Option<Mutex<JITModule>>,
    _library: Option<Library>,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot map executable memory: {0}")]
    Memory(#[from] io::Error),
    #[error("cannot link the compiled nest: {0}")]
    Link(#[from] Box<ModuleError>),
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
        let is_inside = |offset: usize, bytes: usize| {
            offset.checked_add(bytes).is_some_and(|end| end <= code.bytes.len())
        };
        let is_sound = |relocation: &Relocation| match relocation.symbol {
            Symbol::Function(index) if index >= code.functions.len() => false,
            _ => is_inside(relocation.offset, size_of::<u64>()),
        };
        let starts_inside = code.functions.iter().all(|range| is_inside(range.start, 1));
        if code.functions.is_empty() || !starts_inside || !code.relocations.iter().all(is_sound) {
            return Err(LoadError::Damaged);
        }
        let (module, base) = link(code)?;
        // SAFETY: a back end put a function with this signature there; calling it is unsafe in its own right.
        let entry = unsafe { std::mem::transmute::<usize, Code>(base + code.functions[0].start) };
        if std::env::var_os("NESTWISE_PERF_MAP").is_some_and(|value| value == "1")
            && let Err(error) = append_to_perf_map(code, base, name)
        {
            tracing::warn!("cannot write the perf map: {error}");
        }
        Ok(Loaded { entry, module: Some(Mutex::new(module)), _library: None })
    }

    /// # Safety
    /// The file must have been compiled from [`c::jit_source`].
    pub unsafe fn shared_object(path: impl AsRef<Path>) -> Result<Loaded, LoadError> {
        // SAFETY: such a file has no initializers, and its entry has the signature of `Code`.
        unsafe {
            let library = Library::new(path.as_ref())?;
            let entry = *library.get::<Code>(c::ENTRY.as_bytes())?;
            Ok(Loaded { entry, module: None, _library: Some(library) })
        }
    }

    pub fn entry(&self) -> Code {
        self.entry
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if let Some(Ok(module)) = self.module.take().map(Mutex::into_inner) {
            // SAFETY: whoever calls the entry must keep this loaded.
            unsafe { module.free_memory() };
        }
    }
}

/// The bytes are one function to the module, so nothing is compiled. Also gives their address.
fn link(code: &MachineCode) -> Result<(JITModule, usize), Box<ModuleError>> {
    let mut builder = JITBuilder::new(default_libcall_names())?;
    for relocation in &code.relocations {
        if let Symbol::Math(function, ty) = relocation.symbol {
            builder.symbol(function.symbol(ty), function.address(ty) as *const u8);
        }
    }
    let mut module = JITModule::new(builder);
    let signature = module.make_signature();
    let whole = module.declare_anonymous_function(&signature)?;
    let mut relocations = Vec::new();
    for &Relocation { offset, symbol } in &code.relocations {
        let (target, addend) = match symbol {
            Symbol::Function(index) => (whole, code.functions[index].start as i64),
            Symbol::Math(function, ty) => {
                (module.declare_function(&function.symbol(ty), Linkage::Import, &signature)?, 0)
            }
        };
        relocations.push(ModuleReloc {
            offset: offset as u32,
            kind: Reloc::Abs8,
            name: target.into(),
            addend,
        });
    }
    module.define_function_bytes(whole, 64, &code.bytes, &relocations)?;
    module.finalize_definitions()?;
    let base = module.get_finalized_function(whole) as usize;
    Ok((module, base))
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
