//! What `nestwise cc` adds to a compile, in time and memory, with a cold cache.
//!
//!     cargo bench --bench compile_cost                        the corpus, and generated files of growing size
//!     cargo bench --bench compile_cost -- FILE.c... [FLAGS]   your files
//!
//! The limits: a file with no loops costs at most 20% or 30 ms more; another file at most twice the plain
//! time plus a second for each optimized nest; no process grows beyond 300 MB.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Instant;

use anyhow::{Result, ensure};
use comfy_table::{Table, presets};
use nestwise_toolchain::{CommandLine, Compiler, Role};

const NESTWISE: &str = env!("CARGO_BIN_EXE_nestwise");
const ROUNDS: usize = 3;
const MOST_MEGABYTES: f64 = 300.0;

/// Makes the source of a file of some size.
type Text<'a> = &'a dyn Fn(usize) -> String;

struct Cost {
    seconds: f64,
    /// Of the largest process.
    megabytes: f64,
}

fn main() -> Result<ExitCode> {
    let words = std::env::args_os().skip(1).filter(|word| word != "--bench");
    let line = CommandLine::parse([OsString::from("-O2")].into_iter().chain(words));
    let flags: Vec<_> = line.words(&[Role::Preprocessor, Role::Flag]).collect();
    let scratch = tempfile::tempdir()?;
    let mut files: Vec<PathBuf> = line.sources().into_iter().map(Path::to_owned).collect();
    if files.is_empty() {
        files = usual_files(scratch.path())?;
    }

    let mut table = Table::new();
    let header =
        ["file", "nests", "optimized", "plain s", "nestwise s", "limit s", "plain MB", "nestwise MB", ""];
    table.load_preset(presets::NOTHING).set_header(header);
    let mut over = 0;
    for file in &files {
        let (mut plain, mut own) = (Vec::new(), Vec::new());
        let mut home = tempfile::tempdir()?;
        for _ in 0..ROUNDS {
            home = tempfile::tempdir()?;
            let finish = |command: &mut Command| {
                command.env("NESTWISE_HOME", home.path()).env("NESTWISE_STRICT", "1");
                measure(command.args(&flags).arg("-c").arg(file).arg("-o").arg(home.path().join("out.o")))
            };
            plain.push(finish(&mut Compiler::from_environment()?.command())?);
            own.push(finish(Command::new(NESTWISE).arg("cc"))?);
        }
        let mut explain = Command::new(NESTWISE);
        explain.env("NESTWISE_HOME", home.path()).args(["explain", "--json"]).arg(file).args(&flags);
        let explained: serde_json::Value = serde_json::from_slice(&explain.output()?.stdout)?;
        let nests = explained["nests"].as_array().map_or(&[][..], Vec::as_slice);
        let optimized = nests.iter().filter(|nest| nest["status"] == "optimized").count();

        let (plain, own) = (median(plain), median(own));
        let limit = match nests {
            [] => plain.seconds + (0.2 * plain.seconds).max(0.03),
            _ => 2.0 * plain.seconds + optimized as f64,
        };
        let within = own.seconds <= limit && own.megabytes <= MOST_MEGABYTES;
        over += usize::from(!within);
        let mut row = vec![file.file_name().unwrap_or_default().display().to_string()];
        row.extend([nests.len(), optimized].map(|count| count.to_string()));
        row.extend([plain.seconds, own.seconds, limit].map(|seconds| format!("{seconds:.3}")));
        row.extend([plain.megabytes, own.megabytes].map(|megabytes| format!("{megabytes:.0}")));
        row.push(if within { "" } else { "OVER" }.into());
        table.add_row(row);
    }
    println!("{table}\n{over} of {} files are over a limit", files.len());
    Ok(if over == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Files without loops and with many nests, each at a usual size and at ten times that, then the corpus.
fn usual_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let plain =
        |k| format!("double f{k}(double x) {{ printf(\"%g\\n\", x); return x > {k} ? sin(x) : x * {k}; }}\n");
    let nest = |k| {
        format!(
            "void f{k}(int n, double *a, double *b, double *c) {{\n\
               for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)\n\
                 c[i * n + j] += {k}.5 * a[i * n + k] * b[k * n + j];\n}}\n"
        )
    };
    let generated: [(&str, usize, Text); 4] =
        [("no_loops", 40, &plain), ("no_loops", 400, &plain), ("nests", 4, &nest), ("nests", 40, &nest)];
    let mut files = Vec::new();
    for (name, count, function) in generated {
        let path = folder.join(format!("{name}_{count}.c"));
        let functions: String = (0..count).map(function).collect();
        fs::write(&path, format!("#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n{functions}"))?;
        files.push(path);
    }
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus/kernels");
    let mut kernels: Vec<PathBuf> =
        corpus.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    kernels.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    kernels.sort();
    Ok([files, kernels].concat())
}

fn measure(command: &mut Command) -> Result<Cost> {
    let start = Instant::now();
    let process = command.spawn()?.id() as libc::pid_t;
    let mut status = 0;
    // SAFETY: `rusage` is plain numbers, both pointers are to live values, and nothing else waits for the child.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(process, &mut status, 0, &mut usage), usage)
    };
    ensure!(waited == process && status == 0, "{command:?} failed");
    Ok(Cost { seconds: start.elapsed().as_secs_f64(), megabytes: usage.ru_maxrss as f64 / 1024.0 })
}

fn median(mut costs: Vec<Cost>) -> Cost {
    costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    costs.swap_remove(costs.len() / 2)
}
