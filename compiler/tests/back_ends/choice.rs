//! How an object checks its predictions, on a made-up clock.

use std::collections::BTreeMap;
use std::process::Command;

use crate::toolchain::COMPILERS;

#[test]
fn timing_finds_the_faster_arm_and_spends_little_on_the_other() {
    let source = [
        include_str!("../../src/c/host/table.c"),
        include_str!("../../src/c/host/entry.c"),
        "static unsigned long now = 1UL << 40; static unsigned long nestwise_cycles(void) { return now; }",
        include_str!("../../src/c/host/choice.c"),
        include_str!("choice.c"),
    ];
    for compiler in COMPILERS.iter() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("choice.c"), source.concat()).unwrap();
        let built = Command::new(compiler).args(["-O2", "-w", "choice.c"]).current_dir(&folder).status();
        assert!(built.unwrap().success());
        let text =
            String::from_utf8(Command::new(folder.path().join("a.out")).output().unwrap().stdout).unwrap();
        let lines = text.lines().filter_map(|line| line.split_once(' '));
        let percent: BTreeMap<&str, u32> =
            lines.map(|(name, share)| (name, share.parse().unwrap())).collect();

        let wins = [
            "right",
            "short-and-right",
            "changed",
            "dense",
            "cold-at-first",
            "interrupted",
            "many-shapes",
            "no-room-and-decisive",
        ];
        let loses = [
            "wrong",
            "short-and-overrated",
            "wrong-in-a-short-run",
            "long",
            "looks-again",
            "seldom-faster",
            "all-quicker-than-predicted",
            "no-room",
        ];
        assert!(wins.iter().all(|name| percent[name] >= 95), "{percent:?}");
        assert!(loses.iter().all(|name| percent[name] <= 20), "{percent:?}");
        assert_eq!((percent["sparse"], percent["closed"]), (0, 100));
    }
}
