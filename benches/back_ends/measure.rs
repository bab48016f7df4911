//! Runs one program in this process, and times every back end where it first enters each large nest.

use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, anyhow, bail, ensure};
use nestwise_compiler::cranelift::Effort;
use nestwise_compiler::wide::{Allocator, Passes};
use nestwise_compiler::{Backend, Isa, Loaded, c};
use nestwise_frontend::{Hookup, Options, Site, Unit};
use nestwise_ir::{Nest, Permissions};
use nestwise_kb::Knowledge;
use nestwise_optimizer::{Advice, AnalysedNest, Optimization, Recipes, Situation, optimize};
use nestwise_runtime::{Artifact, Generator, pool};
use nestwise_transforms::Recipe;
use serde::{Deserialize, Serialize};

use crate::Args;

const LEAST_WORK: &str = "20000";
const LEAST_ROUNDS: usize = 5;
const SECONDS_PER_NEST: f64 = 0.4;

/// Times are in seconds.
#[derive(Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    pub recipe: String,
    /// From loop IR to callable code.
    pub compile: [f64; 4],
    pub run: [f64; 4],
    pub spills: bool,
}

struct Session {
    name: String,
    args: Args,
    /// Each is taken out when it is measured.
    sites: Vec<Option<Site>>,
    rows: Vec<Row>,
}

static SESSION: Mutex<Option<Session>> = Mutex::new(None);

fn host_compiler() -> Command {
    nestwise_toolchain::Compiler::from_environment().expect("a C compiler").command()
}

pub fn program(file: &Path, args: &Args) -> Result<Vec<Row>> {
    let preprocessed = host_compiler().args(["-O2", "-E"]).arg(file).output()?;
    ensure!(preprocessed.status.success(), "{}", String::from_utf8_lossy(&preprocessed.stderr));
    let permissions = Permissions { contract: true, ignore_errno: true, ..Permissions::default() };
    let unit = Unit::parse(&preprocessed.stdout, &Options { permissions, ..Options::default() });
    let hookup = |(index, site): (usize, &Site)| {
        let address = enter as extern "C" fn(_, _) -> _ as usize;
        let enter = format!("((int (*)(long, void *)){address}L)({index}, nestwise_frame)");
        (site.nest.is_ok() && site.function == "kernel").then(|| Hookup {
            least_work: LEAST_WORK.into(),
            enter,
            leave: None,
        })
    };
    let hookups: Vec<_> = unit.sites().iter().enumerate().map(hookup).collect();
    let folder = tempfile::tempdir()?;
    let (source, object) = (folder.path().join("program.i"), folder.path().join("program.so"));
    std::fs::write(&source, unit.rewrite(b"", &hookups))?;
    let flags = ["-O2", "-w", "-fPIC", "-shared", "-Wl,-Bsymbolic", "-lm", "-o"];
    ensure!(host_compiler().arg(source).args(flags).arg(&object).status()?.success(), "it does not compile");
    let name = file.file_stem().unwrap_or_default().to_string_lossy().into();
    let sites = unit.sites().iter().cloned().map(Some).collect();
    *SESSION.lock().unwrap() = Some(Session { name, args: args.clone(), sites, rows: Vec::new() });
    // SAFETY: it is a C program, and this is the signature of `main`.
    unsafe {
        let library = libloading::Library::new(object)?;
        let main = library.get::<unsafe extern "C" fn(i32, *const *const libc::c_char) -> i32>(b"main")?;
        main(1, [c"program".as_ptr(), std::ptr::null()].as_ptr());
    }
    Ok(SESSION.lock().unwrap().take().map_or(Vec::new(), |session| session.rows))
}

/// Gives 1 when it has measured the nest, since the last timed run was a real one.
extern "C" fn enter(index: usize, frame: *const u64) -> i32 {
    let mut session = SESSION.lock().unwrap();
    let Some(session) = session.as_mut() else { return 0 };
    let Some(Site { nest: Ok(nest), line, .. }) = session.sites[index].take() else { return 0 };
    // SAFETY: the rewritten program passes the nest's frame.
    let frame = unsafe { std::slice::from_raw_parts(frame, nest.frame_words()) };
    let name = format!("{}:{line}", session.name);
    let row = measure(&nest, frame, &name, &session.args).inspect_err(|error| eprintln!("{name}: {error}"));
    row.map(|row| session.rows.push(row)).is_ok().into()
}

fn measure(nest: &Nest, frame: &[u64], name: &str, args: &Args) -> Result<Row> {
    let isa = Isa::detect().min(if args.avx2 { Isa::Avx2 } else { Isa::Avx512 });
    let (analysed, knowledge) = (AnalysedNest::new(nest.clone()), &Knowledge::built_in());
    let optimized = |backend: Backend, recipe: Option<&Recipe>| -> Result<Optimization> {
        let recipes = recipe.map_or(Recipes::Advised(Advice::learned(&knowledge, true)), Recipes::Given);
        let situation = Situation { sizes: Some(frame), ..Situation::in_process(backend, isa, 1, recipes) };
        optimize(&analysed, &situation)?.into_result().map_err(|why| anyhow!("{why}"))
    };
    let Optimization { recipe, guard, .. } = optimized(Backend::Wide, args.recipe.as_ref())?;
    // SAFETY: the program was about to run the original on this frame.
    let regions = unsafe { guard.regions(nest, frame).filter(|_| guard.passes(nest, frame)) };
    let Some(regions) = regions else { bail!("the guard fails") };
    let mut row = Row {
        name: name.into(),
        recipe: recipe.to_string(),
        compile: [0.0; 4],
        run: [f64::MAX; 4],
        spills: false,
    };
    let wide = |allocator| Generator::Wide(allocator, Passes::default());
    let generators = [
        Generator::C(2),
        wide(Allocator::LinearScan),
        wide(Allocator::Colouring),
        Generator::Cranelift(Effort::Quick),
    ];
    let mut codes: Vec<Loaded> = Vec::new();
    for (column, generator) in generators.into_iter().enumerate() {
        let kernel = optimized(generator.backend(), Some(&recipe))?.widest_kernel().clone();
        // The first compile in a process also builds the encoder's tables.
        let warm = (column > 0).then(|| generator.generate(&kernel, None)).transpose()?;
        let started = Instant::now();
        codes.push(generator.generate(&kernel, Some(&host_compiler))?.load(name)?);
        row.compile[column] = started.elapsed().as_secs_f64();
        let (extension, text) = match warm {
            Some(Artifact::Machine(code)) => ("s", code.disassemble()),
            _ => ("c", c::jit_source(&kernel)),
        };
        row.spills |= column == 1 && spills_in_inner_loop(&text);
        if let Some(folder) = &args.dump {
            std::fs::write(folder.join(format!("{name}.{column}.{extension}")), text)?;
            std::fs::write(folder.join(format!("{name}.{column}.lir")), kernel.to_string())?;
        }
    }
    let written = regions.iter().filter(|region| region.written);
    let places: Vec<_> = written
        .map(|region| std::ptr::slice_from_raw_parts_mut(region.start as *mut u8, region.end - region.start))
        .collect();
    // SAFETY: the regions lie within the program's arrays, and the program is waiting for us.
    let before: Vec<Vec<u8>> = places.iter().map(|&place| unsafe { (*place).to_vec() }).collect();
    let (started, mut rounds) = (Instant::now(), 0);
    while rounds < LEAST_ROUNDS || started.elapsed().as_secs_f64() < SECONDS_PER_NEST {
        rounds += 1;
        for (code, quickest) in codes.iter().zip(&mut row.run) {
            // SAFETY: as above.
            places.iter().zip(&before).for_each(|(&place, bytes)| unsafe { (*place).copy_from_slice(bytes) });
            let started = thread_seconds();
            // SAFETY: the guard passes.
            ensure!(unsafe { pool::run(code.entry(), frame, 1) }, "there is no scratch memory");
            *quickest = quickest.min(thread_seconds() - started);
        }
    }
    Ok(row)
}

/// Processor time, which other processes disturb less than they do the clock.
fn thread_seconds() -> f64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only `now`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut now) };
    now.tv_sec as f64 + now.tv_nsec as f64 * 1e-9
}

/// Whether a loop that has no branch in it mentions the stack.
fn spills_in_inner_loop(listing: &str) -> bool {
    let lines = listing.lines().filter_map(|line| line.trim().split_once("  "));
    let mut straight: Vec<(&str, &str)> = Vec::new();
    lines.into_iter().any(|(address, instruction)| {
        straight.push((address, instruction));
        let Some((_, target)) = instruction.strip_prefix('j').and_then(|jump| jump.split_once(" 0x")) else {
            return false;
        };
        straight.drain(..).skip_while(|line| line.0 != target).any(|line| line.1.contains("[rsp"))
    })
}
