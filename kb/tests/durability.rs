//! Nothing that was acknowledged is lost. The writers are this test program, started again.

mod common;

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use common::*;
use nestwise_kb::{Scope, Store};

/// Appends `WRITER_RECORDS` records, printing each id once it is acknowledged, with upkeep in between.
#[test]
#[ignore = "the child process of the other tests"]
fn writer() {
    let (Some(home), Ok(records)) = (std::env::var_os("WRITER_HOME"), std::env::var("WRITER_RECORDS")) else {
        return;
    };
    let store = Store::at(home);
    for record in 0..records.parse::<u64>().unwrap() {
        // A nest of its own, so that pruning finds nothing outdated.
        let instance = outcome(&nest(rand::random(), &[]), "parallelize", 0.5);
        match store.append(std::slice::from_ref(&instance)) {
            Ok(()) => println!("\nacknowledged {} .", instance.id),
            Err(error) => println!("\nrefused {error}"),
        }
        match record % 8 {
            2 => drop(store.snapshot()),
            6 => drop(store.prune(usize::MAX)),
            _ => {}
        }
    }
}

/// Past `file_blocks` a write is cut short and then fails, as on a full disk.
fn start_writer(home: &Path, records: u64, file_blocks: &str) -> Child {
    Command::new("sh")
        .args(["-c", r#"trap '' XFSZ; ulimit -f "$1"; exec "$0" --exact writer --ignored --nocapture"#])
        .arg(std::env::current_exe().unwrap())
        .arg(file_blocks)
        .env("WRITER_HOME", home)
        .env("WRITER_RECORDS", records.to_string())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

fn acknowledged_id(line: &str) -> Option<u128> {
    line.strip_prefix("acknowledged ")?.strip_suffix(" .")?.parse().ok()
}

fn acknowledged_by(writer: Child) -> Vec<u128> {
    let output = writer.wait_with_output().unwrap();
    String::from_utf8_lossy(&output.stdout).lines().filter_map(acknowledged_id).collect()
}

fn assert_all_stored(store: &Store, acknowledged: &[u128]) {
    let stored: HashSet<u128> = store.instances().unwrap().iter().map(|instance| instance.id).collect();
    assert_eq!(acknowledged.iter().filter(|id| !stored.contains(id)).count(), 0, "of {}", acknowledged.len());
    store.snapshot().unwrap();
    let categories = store.knowledge(Scope::Everything).categories();
    let programs = categories.iter().flat_map(|category| &category.programs);
    assert_eq!(programs.filter(|name| name.starts_with("program")).count(), stored.len(), "in the snapshot");
}

fn concurrent_writers(records: u64) {
    let home = tempfile::tempdir().unwrap();
    let store = Store::at(home.path());
    let mut writers: Vec<Child> = (0..16).map(|_| start_writer(home.path(), records, "unlimited")).collect();
    while writers.iter_mut().any(|writer| writer.try_wait().unwrap().is_none()) {
        assert_eq!(store.knowledge(Scope::AheadOfTime).warning(), None);
        std::thread::sleep(Duration::from_millis(20));
    }
    let acknowledged: Vec<u128> = writers.into_iter().flat_map(acknowledged_by).collect();
    assert_eq!(acknowledged.len() as u64, 16 * records);
    assert_all_stored(&store, &acknowledged);
}

fn killed_writers(kills: usize) {
    let home = tempfile::tempdir().unwrap();
    let mut acknowledged = Vec::new();
    for _ in 0..kills {
        let mut writer = start_writer(home.path(), u64::MAX, "unlimited");
        let lines = BufReader::new(writer.stdout.take().unwrap()).lines().map_while(Result::ok);
        let mut ids = lines.filter_map(|line| acknowledged_id(&line));
        acknowledged.extend(ids.by_ref().take(rand::random_range(1..8)));
        std::thread::sleep(Duration::from_micros(rand::random_range(0..20_000)));
        writer.kill().unwrap();
        writer.wait().unwrap();
        acknowledged.extend(ids);
    }
    assert!(acknowledged.len() >= kills);
    assert_all_stored(&Store::at(home.path()), &acknowledged);
}

#[test]
fn sixteen_writers_lose_nothing_and_readers_beside_them_see_no_damage() {
    concurrent_writers(7);
}

#[test]
fn killed_writers_lose_nothing() {
    killed_writers(12);
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn at_full_length() {
    concurrent_writers(40);
    killed_writers(200);
}

#[test]
fn a_full_disk_refuses_records_whole_and_the_store_goes_on() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::at(home.path());
    let mut acknowledged = acknowledged_by(start_writer(home.path(), 24, "10"));
    assert!((1..24).contains(&acknowledged.len()), "{} were acknowledged", acknowledged.len());
    acknowledged.extend(acknowledged_by(start_writer(home.path(), 2, "unlimited")));
    assert_all_stored(&store, &acknowledged);
    assert_eq!(store.check(|_| None).unwrap().unreadable_bytes, 0);
}

#[test]
fn a_record_torn_at_any_byte_hides_no_other() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::at(home.path());
    let append = || store.append(&[outcome(&nest(1, &[]), "parallelize", 0.5)]).unwrap();
    let path = store.folder().join("journal");
    append();
    let first = std::fs::read(&path).unwrap().len();
    append();
    let both = std::fs::read(&path).unwrap();
    for length in (first..first + 40).chain((first + 40..both.len()).step_by(37)) {
        std::fs::write(&path, &both[..length]).unwrap();
        append();
        assert_eq!(store.archive().unwrap().len(), 2, "torn after {length} bytes");
        // It would keep what the next round cuts off.
        std::fs::remove_dir_all(store.folder().join("index")).unwrap();
    }
}
