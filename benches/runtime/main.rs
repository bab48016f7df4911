//! The runtime's figures: `cargo bench --bench runtime [-- SECTION...]`, on an idle machine.
#![allow(unsafe_code)]

#[path = "../../tests/common/mod.rs"]
mod common;

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use common::{Outcome, Sandbox};
use nestwise_compiler::host::Host;
use nestwise_kb::{Archive, Instance, Origin, Store};
use nestwise_runtime::pool;
use nestwise_toolchain::program::FIRST_FLAGS;

const SECTIONS: [(&str, fn()); 6] = [
    ("start", start),
    ("short", short),
    ("pool", fork_and_join),
    ("hints", hints),
    ("planted", planted),
    ("search", search),
];
const ROUNDS: usize = 21;
const SCRATCH_BYTES: usize = 4 << 20;
const SEARCH_SECONDS: &str = "30";

fn main() {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let has = |word: &str| words.iter().any(|own| own == word);
    if has("first-entry") {
        return first_entry(has("pool"), has("arena"));
    }
    let all = has("--bench") && !SECTIONS.iter().any(|(name, _)| has(name));
    for (name, section) in SECTIONS.iter().filter(|(name, _)| all || has(name)) {
        println!("== {name}");
        section();
    }
}

/// One variant of `programs.c`, with a home of its own.
struct Program(Sandbox, &'static str);

impl Program {
    fn new(flag: &'static str) -> Program {
        let sandbox = Sandbox::new();
        sandbox.write("main.c", include_str!("programs.c"));
        Program(sandbox, flag)
    }

    fn compile(&self) {
        self.0.command("cc").args(FIRST_FLAGS).args(["main.c", self.1, "-o", "native"]).succeeds();
    }

    fn native(&self) -> Command {
        self.0.command(self.0.path("native"))
    }

    fn run(&self, options: &[&str]) -> Command {
        let mut command = self.0.nestwise();
        command.arg("run").args(options).args(["main.c", self.1, "--"]);
        command
    }

    /// Lets the runs leave their compiles for idle time, and those end.
    fn settle(&self, options: &[&str], argument: &str) {
        for _ in 0..4 {
            self.run(options).arg(argument).succeeds();
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    fn last_recipe(&self) -> String {
        let report: serde_json::Value = serde_json::from_slice(&self.0.read("report.json")).unwrap();
        format!("{} on {}", report["nests"][0]["recipe"], report["nests"][0]["backend"])
    }
}

fn figures(command: &mut Command) -> Vec<f64> {
    command.text().lines().map(|line| line.parse().unwrap()).collect()
}

fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

/// Prints the median of so many rounds, with its 95% interval from the order statistics.
fn show(name: &str, unit: &str, mut round: impl FnMut() -> f64) {
    let mut samples: Vec<f64> = (0..ROUNDS).map(|_| round()).collect();
    samples.sort_by(f64::total_cmp);
    let outside = ((ROUNDS as f64 - 1.96 * (ROUNDS as f64).sqrt()) / 2.0) as usize - 1;
    let (low, median, high) = (samples[outside], samples[ROUNDS / 2], samples[ROUNDS - 1 - outside]);
    println!("{name:58} {median:9.3} {unit:5} [{low:.3}, {high:.3}]");
}

fn start() {
    let program = Program::new("-DNOTHING");
    show("cold run over compiling and running plainly", "times", || {
        _ = fs::remove_dir_all(program.0.path("home"));
        let plain = seconds(|| program.compile()) + seconds(|| program.native().succeeds());
        seconds(|| program.run(&[]).succeeds()) / plain
    });
    show("warm run, more than the native executable", "ms", || {
        1e3 * (seconds(|| program.run(&[]).succeeds()) - seconds(|| program.native().succeeds()))
    });
    show("its peak memory, more than the native executable's", "MB", || {
        (figures(&mut program.run(&[]))[0] - figures(&mut program.native())[0]) / 1024.0
    });
}

fn short() {
    let program = Program::new("-DSHORT");
    program.compile();
    for length in ["24", "5000"] {
        program.settle(&[], length);
        show(&format!("entries of {length} iterations, over the native time"), "times", || {
            figures(program.run(&[]).arg(length))[0] / figures(program.native().arg(length))[0]
        });
    }
}

/// A nest whose tasks meet, so that every thread takes part, and which touches the scratch memory that
/// its frame asks for.
unsafe extern "C" fn meeting(host: *const Host, frame: *const u64, _: i64, _: i64) -> i64 {
    unsafe extern "C" fn task(host: *const Host, progress: *const u64, index: i64, _: i64) -> i64 {
        // SAFETY: the progress word lives until all tasks have ended.
        unsafe {
            ((*host).wait)(host, progress.cast(), index);
            ((*host).post)(host, progress.cast_mut().cast(), index + 1);
            ((*host).wait)(host, progress.cast(), ((*host).workers)(host));
        }
        1
    }
    // SAFETY: the frame has one word, and so many bytes are allocated.
    unsafe {
        let scratch = ((*host).allocate)(host, *frame as i64 + 8);
        (0..=*frame as usize)
            .step_by(4096)
            .for_each(|offset| scratch.add(offset).cast::<u64>().write_volatile(0));
        ((*host).parallel_for)(host, task, scratch.cast(), ((*host).workers)(host), 1);
        ((*host).release)(host, scratch);
    }
    1
}

fn meet(threads: usize, scratch_bytes: usize) {
    // SAFETY: the frame suits the code.
    assert!(unsafe { pool::run(meeting, &[scratch_bytes as u64], threads) });
}

fn fork_and_join() {
    let threads = pool::default_threads();
    show(&format!("fork, meeting and join of {threads} spinning threads"), "µs", || {
        1e3 * seconds(|| (0..1000).for_each(|_| meet(threads, 0)))
    });
    show("the same when they are parked", "µs", || {
        std::thread::sleep(Duration::from_millis(5));
        1e6 * seconds(|| meet(threads, 0))
    });
}

/// Runs in a process of its own.
fn first_entry(pool_hint: bool, arena_hint: bool) {
    let threads = pool::default_threads();
    pool::warm_up(if pool_hint { threads } else { 1 }, if arena_hint { SCRATCH_BYTES + 8 } else { 0 });
    std::thread::sleep(Duration::from_millis(5));
    println!("{}", seconds(|| meet(threads, SCRATCH_BYTES)));
}

fn hints() {
    for hints in [&[][..], &["pool"], &["arena"], &["pool", "arena"]] {
        show(&format!("first entry with 4 MB of scratch, hints {hints:?}"), "µs", || {
            1e6 * figures(Command::new(std::env::current_exe().unwrap()).arg("first-entry").args(hints))[0]
        });
    }
    let program = Program::new("-DMULTIPLY");
    let entry = || 1e3 * figures(program.run(&["--no-learn"]).arg("500"))[0];
    program.settle(&["--no-learn"], "500");
    show("one entry of a multiplication, with its history", "ms", entry);
    show("with the code cached, but no history", "ms", || {
        fs::remove_dir_all(program.0.path("home/cache/histories")).unwrap();
        entry()
    });
}

/// Tells the knowledge base that a slow recipe is the fastest, for a nest entered once in a run.
fn planted() {
    let program = Program::new("-DMULTIPLY");
    program.compile();
    program.run(&["--recipe", "interchange(middle, inner)"]).arg("700").succeeds();
    let store = Store::at(program.0.path("home"));
    let slow = store.instances().unwrap().remove(0);
    let claim = |recipe, share: f64| {
        Instance::new(&slow.subject, &slow.conditions, Origin::Tune, recipe, share * slow.seconds, slow.work)
    };

    let lies: Vec<_> = (0..8)
        .flat_map(|_| [claim(slow.recipe.clone(), 1e-3), claim(Some(Default::default()), 1.0)])
        .collect();
    store.append(&lies).unwrap();
    println!("native  {:8.1} ms", 1e3 * figures(program.native().arg("700"))[0]);
    for run in 1..=6 {
        let entry = figures(program.run(&["--report", "report.json"]).arg("700"))[0];
        println!("run {run}   {:8.1} ms  {}", 1e3 * entry, program.last_recipe());
    }
}

/// From a knowledge base with nothing in it, against `tune`.
fn search() {
    const SIZE: &str = "384";
    let curve = |name: &str, program: &Program, command: &mut Command| {
        let entries = figures(command);
        let points: Vec<_> = entries.iter().map(|entry| format!("{:.2}", 1e3 * entry)).collect();
        let end = entries.iter().rev().take(3).copied().fold(f64::INFINITY, f64::min);
        println!(
            "{name}: ends at {:.3} ms with {}\n  ms, second by second: {}",
            1e3 * end,
            program.last_recipe(),
            points.join(" ")
        );
    };
    let tuned = Program::new("-DMULTIPLY");
    tuned.0.nestwise().args(["tune", "--budget", "60s", "main.c", tuned.1, "--", SIZE]).succeeds();
    let quiet = ["--no-learn", "--report", "report.json"];
    tuned.settle(&quiet, SIZE);
    curve("tune", &tuned, tuned.run(&quiet).args([SIZE, "5"]));
    for search in ["off", "rmhc", "ga"] {
        let program = Program::new("-DMULTIPLY");
        Archive::default().write(&program.0.path("empty.nwkb")).unwrap();
        let mut run = program.run(&["--search", search, "--report", "report.json"]);
        curve(search, &program, run.env("NESTWISE_KB", "empty.nwkb").args([SIZE, SEARCH_SECONDS]));
    }
}
