//! Which processor this is.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::LazyLock;

const FIELDS: [&str; 7] = ["vendor_id", "cpu family", "model", "cache size", "flags", "CPU ", "Features"];

/// Its model and features, from which `-march=native` is resolved.
pub fn description() -> &'static [String] {
    static LINES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let lines = File::open("/proc/cpuinfo").into_iter().flat_map(|file| BufReader::new(file).lines());
        let first = lines.map_while(Result::ok).take_while(|line| !line.is_empty());
        first.filter(|line| FIELDS.iter().any(|field| line.starts_with(field))).collect()
    });
    &LINES
}

pub fn name() -> &'static str {
    let name = description().iter().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    name.map_or(std::env::consts::ARCH, |(_, name)| name.trim())
}
