//! The C compilers and instruction sets at hand.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use nestwise_compiler::Isa;

pub static COMPILERS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let runs = |name: &String| Command::new(name).arg("--version").output().is_ok();
    let clang =
        ["clang".to_owned()].into_iter().chain((14..30).rev().map(|n| format!("clang-{n}"))).find(runs);
    if clang.is_none() {
        eprintln!("clang is not installed: testing with cc only");
    }
    ["cc".to_owned()].into_iter().chain(clang).collect()
});

pub fn isas() -> impl Iterator<Item = Isa> {
    [Isa::Baseline, Isa::Avx2, Isa::Avx512].into_iter().filter(|&isa| isa <= Isa::detect())
}

/// Writes `source` to `name` in `folder`, and gives the path of what the compiler makes of it.
pub fn compile(compiler: &str, folder: &Path, name: &str, source: &str, flags: &[&str]) -> PathBuf {
    let (input, output) = (folder.join(name), folder.join("output"));
    std::fs::write(&input, source).unwrap();
    let result = Command::new(compiler).arg(&input).args(flags).arg("-o").arg(&output).output().unwrap();
    let errors: String = String::from_utf8_lossy(&result.stderr).chars().take(3000).collect();
    assert!(result.status.success(), "{compiler} {flags:?}: {errors}");
    output
}

/// clang 14 gives a call to `fma` the licences of the command line, whatever a pragma says.
pub fn ignores_pragmas_in_calls(compiler: &str) -> bool {
    let macros = Command::new(compiler).args(["-dM", "-E", "-xc", "/dev/null"]).output().unwrap().stdout;
    String::from_utf8_lossy(&macros).contains("__clang_major__ 14")
}
