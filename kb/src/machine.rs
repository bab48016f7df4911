//! The description of a machine, and how alike two are.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::instance::shortened;

/// Machines with equal descriptions count as the same machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Machine {
    pub processor: String,
    pub vector_bytes: u32,
    /// The data caches from level 1 to 3, or 0 where unknown.
    pub cache_kib: [u32; 3],
}

impl Machine {
    pub fn detect() -> Machine {
        static HERE: LazyLock<Machine> = LazyLock::new(|| Machine {
            processor: processor().unwrap_or_else(|| std::env::consts::ARCH.into()),
            vector_bytes: vector_bytes(),
            cache_kib: [1, 2, 3].map(|level| cache_kib(level).unwrap_or(0)),
        });
        HERE.clone()
    }

    /// 0 for the same machine. Otherwise 1, plus 3 for each doubling of vector width and 1 for each of a cache.
    pub(crate) fn unlikeness(&self, other: &Machine) -> u32 {
        let doublings = |a: u32, b: u32| a.max(1).ilog2().abs_diff(b.max(1).ilog2()).min(2);
        let caches: u32 = self.cache_kib.iter().zip(other.cache_kib).map(|(&a, b)| doublings(a, b)).sum();
        u32::from(self != other) + 3 * doublings(self.vector_bytes, other.vector_bytes) + caches
    }
}

fn processor() -> Option<String> {
    let mut lines = BufReader::new(File::open("/proc/cpuinfo").ok()?).lines().map_while(Result::ok);
    let line = lines.find(|line| line.starts_with("model name"))?;
    Some(shortened(line.split_once(':')?.1.trim()))
}

fn vector_bytes() -> u32 {
    #[cfg(target_arch = "x86_64")]
    {
        if is_x86_feature_detected!("avx512vl") {
            return 64;
        }
        if is_x86_feature_detected!("avx2") {
            return 32;
        }
    }
    16
}

fn cache_kib(level: u32) -> Option<u32> {
    (0..5).find_map(|index| {
        let read =
            |file| fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{file}")).ok();
        let wanted = read("level")?.trim().parse() == Ok(level) && read("type")?.trim() != "Instruction";
        wanted.then(|| read("size")?.trim().strip_suffix('K')?.parse().ok())?
    })
}
