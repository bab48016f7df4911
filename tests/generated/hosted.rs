//! A program compiled by the host compiler and loaded into this process, whose nests call back.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use libloading::Library;

/// Declares the hook that [`enter_text`] calls.
pub const PRELUDE: &str = "extern int (*trial_enter)(int, const unsigned long long *);\n";

/// The host's results are the reference, so it may not fold, fuse or assume anything.
const FLAGS: [&str; 7] = ["-O1", "-w", "-pipe", "-fPIC", "-fwrapv", "-fno-builtin", "-ffp-contract=off"];

/// Gets a site's number and its frame, and tells whether it has run the nest.
type Enter<'a> = &'a dyn Fn(usize, *const u64) -> bool;

thread_local! {
    static ENTER: Cell<*const ()> = const { Cell::new(std::ptr::null()) };
}

pub struct Hosted(&'static Library);

pub fn enter_text(site: usize) -> String {
    format!("trial_enter({site}, nestwise_frame)")
}

pub fn compiler() -> Command {
    let mut command = Command::new(std::env::var_os("NESTWISE_CC").unwrap_or("cc".into()));
    command.args(FLAGS);
    command
}

pub fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", errors.find("error").map_or(&*errors, |start| &errors[start..]));
    Ok(output.stdout)
}

impl Hosted {
    /// `support` is the object made from `support.c`.
    pub fn build(preprocessed: &[u8], support: &Path, flags: &[&str]) -> Result<Hosted> {
        let folder = tempfile::tempdir_in(support.parent().unwrap())?;
        let (source, object) = (folder.path().join("trial.i"), folder.path().join("trial.so"));
        std::fs::write(&source, preprocessed)?;
        let link = ["-shared", "-Wl,-Bsymbolic", "-lm", "-o"];
        output_of(compiler().arg(source).arg(support).args(flags).args(link).arg(&object))?;
        // SAFETY: the object has no constructors of ours, and `trial_enter` has the type of `dispatch`.
        unsafe {
            // It is never unloaded, since OpenMP's threads would outlive their code.
            let library = Box::leak(Box::new(Library::new(object)?));
            library.get::<*mut extern "C" fn(i32, *const u64) -> i32>(b"trial_enter")?.write(dispatch);
            Ok(Hosted(library))
        }
    }

    /// Every element that the variant may have changed.
    pub fn log(&self, variant: u32, enter: Enter) -> Vec<u64> {
        ENTER.set((&raw const enter).cast());
        let mut words = std::ptr::null();
        // SAFETY: this is the signature in `support.c`, whose log lasts until the next call.
        unsafe {
            let run = self.0.get::<extern "C" fn(u32, &mut *const u64) -> usize>(b"trial_run").unwrap();
            let count = run(variant, &mut words);
            std::slice::from_raw_parts(words, count).to_vec()
        }
    }

    /// Runs the variant, and fails at the first element that is not as expected.
    pub fn check(&self, variant: u32, expected: &[u64], enter: Enter) -> Result<()> {
        let found = self.log(variant, enter);
        if found == expected {
            return Ok(());
        }
        let position = found.iter().zip(expected).position(|(a, b)| a != b).unwrap();
        // SAFETY: this is the signature in `support.c`, which returns a static string.
        let description = unsafe {
            let describe = self.0.get::<extern "C" fn(usize, u64) -> *const c_char>(b"trial_describe")?;
            CStr::from_ptr(describe(position, expected[position])).to_string_lossy()
        };
        anyhow::bail!("results differ: {description} (variant {variant})")
    }
}

extern "C" fn dispatch(site: i32, frame: *const u64) -> i32 {
    // SAFETY: nests are only entered inside `log`, on its thread, while its `enter` lives.
    let enter = unsafe { *ENTER.get().cast::<Enter>() };
    enter(site as usize, frame).into()
}
