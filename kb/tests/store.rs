//! Storing, exchanging, repairing and pruning.

mod common;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use common::*;
use nestwise_features::{Feature, Features};
use nestwise_kb::{Archive, Error, Flaw, Instance, LARGEST_EXPORT, Origin, Scope, Store, Strategy, Subject};
use tempfile::TempDir;

const FAST: &str = "vectorize(lane, 2)";
const SLOW: &str = "unroll(2)";

fn empty_store() -> (TempDir, Store) {
    let home = tempfile::tempdir().unwrap();
    let store = Store::at(home.path());
    (home, store)
}

fn compared(subject: &Subject) -> Vec<Instance> {
    vec![outcome(subject, ORIGINAL, 1.0), outcome(subject, FAST, 0.1), outcome(subject, SLOW, 0.5)]
}

fn is_measured(store: &Store, scope: Scope, subject: &Subject) -> bool {
    let first = store.knowledge(scope).candidates(&query(subject), Strategy::Learned, 0).remove(0);
    first.basis == nestwise_kb::Basis::Measured
}

/// Changes the payload of an export, and makes its checksum fit again.
fn forged(bytes: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let at = bytes.windows(from.len()).position(|window| window == from).unwrap();
    bytes[at..at + to.len()].copy_from_slice(to);
    let hash = blake3::hash(&bytes[32..]);
    bytes[16..32].copy_from_slice(&hash.as_bytes()[..16]);
    bytes
}

#[test]
fn instances_come_back_from_the_journal_and_through_the_snapshot() {
    let (_home, store) = empty_store();
    let (early, late) = (nest(1, &[]), nest(2, &[]));
    assert!(!is_measured(&store, Scope::Everything, &early) && !store.folder().exists());
    let mut instances = compared(&early);
    store.append(&instances).unwrap();
    instances.sort_by_key(|instance| instance.id);
    let mut stored = store.instances().unwrap();
    stored.sort_by_key(|instance| instance.id);
    assert_eq!(stored, instances);
    store.snapshot().unwrap();
    store.append(&compared(&late)).unwrap();
    for _ in 0..2 {
        assert!([&early, &late].iter().all(|subject| is_measured(&store, Scope::Everything, subject)));
        store.snapshot().unwrap();
    }
    store.prune(0).unwrap();
    assert!(!is_measured(&store, Scope::Everything, &early), "the snapshot outlived its instances");
    assert_eq!(store.check(|_| None).unwrap().instances, 0);
}

#[test]
fn the_snapshot_spares_reading_the_journal_and_a_ruined_index_is_rebuilt() {
    let (_home, store) = empty_store();
    store.append(&compared(&nest(1, &[]))).unwrap();
    store.snapshot().unwrap();
    fs::write(store.folder().join("index/db"), vec![7; 9000]).unwrap();
    fs::write(store.folder().join("index/conf"), "ruined").unwrap();
    store.append(&compared(&nest(2, &[]))).unwrap();
    store.snapshot().unwrap();
    let mut journal = fs::read(store.folder().join("journal")).unwrap();
    journal[40..60].fill(0);
    fs::write(store.folder().join("journal"), journal).unwrap();
    assert!(is_measured(&store, Scope::Everything, &nest(1, &[])));
}

#[test]
fn runs_change_neither_builds_nor_the_revision() {
    let (_home, store) = empty_store();
    let subject = nest(1, &[]);
    let from = |origin| {
        compared(&subject).into_iter().map(|instance| Instance { origin, ..instance }).collect::<Vec<_>>()
    };
    store.append(&from(Origin::Run)).unwrap();
    assert!(
        is_measured(&store, Scope::Everything, &subject)
            && !is_measured(&store, Scope::AheadOfTime, &subject)
    );
    assert_eq!(store.revision(), 0);
    store.append(&from(Origin::Tune)).unwrap();
    assert!(is_measured(&store, Scope::AheadOfTime, &subject) && store.revision() != 0);
}

#[test]
fn an_export_holds_no_source_and_a_second_import_changes_nothing() {
    let ((_first, here), (home, there)) = (empty_store(), empty_store());
    let private =
        Subject { program: "secret_solver".into(), ir: Some("secret_array".into()), ..nest(1, &[]) };
    let corpus = Subject { program: "jacobi".into(), family: "stencil".into(), ..nest(2, &[]) };
    here.append(&[compared(&private), compared(&corpus)].concat()).unwrap();
    let file = home.path().join("shared.nwkb");
    here.archive().unwrap().write(&file).unwrap();
    let text = |path: &Path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    assert!(text(&here.folder().join("journal")).contains("secret_array"));
    assert!(!text(&file).contains("secret") && text(&file).contains("jacobi"));

    assert_eq!(there.import(&[&file, &file]).unwrap(), 6);
    let journal = fs::read(there.folder().join("journal")).unwrap();
    assert_eq!((there.import(&[&file]).unwrap(), here.import(&[&file]).unwrap()), (0, 0));
    assert_eq!(fs::read(there.folder().join("journal")).unwrap(), journal);
    assert_eq!(chosen(&there.knowledge(Scope::AheadOfTime), &private), FAST);
}

#[test]
fn a_bad_file_is_refused_with_its_cause_and_nothing_is_imported() {
    let (home, store) = empty_store();
    let good = Archive::of(&compared(&nest(1, &[]))).to_bytes();
    let (good_file, bad_file) = (home.path().join("good"), home.path().join("bad"));
    fs::write(&good_file, &good).unwrap();
    let refusal = || match store.import(&[&good_file, &bad_file]) {
        Err(Error::Refused { flaw, .. }) => flaw,
        other => panic!("{other:?}"),
    };
    let flaw_of = |bytes: &[u8]| fs::write(&bad_file, bytes).map(|()| refusal()).unwrap();
    assert_eq!(flaw_of(b"int main(void) {}"), Flaw::Foreign);
    assert_eq!(flaw_of(&[&good[..4], &[2], &good[5..]].concat()), Flaw::Newer(2));
    assert_eq!(flaw_of(&[&good[..50], &[!good[50]], &good[51..]].concat()), Flaw::Checksum);
    for length in [0, 3, 20, good.len() - 1] {
        assert_eq!(flaw_of(&good[..length]), Flaw::Truncated);
    }
    assert!(flaw_of(&forged(&good, b"unroll(2)", b"unroll(0)")).to_string().contains("a recipe is invalid"));
    let impossible = forged(&good, &0.1f64.to_le_bytes(), &f64::NAN.to_le_bytes());
    assert!(flaw_of(&impossible).to_string().contains("impossible time"));
    fs::File::options().write(true).open(&bad_file).unwrap().set_len(LARGEST_EXPORT + 1).unwrap();
    assert_eq!(refusal(), Flaw::Oversized);
    assert!(!store.folder().exists());
}

#[test]
fn damage_costs_one_record_and_check_repairs_it() {
    let (_home, store) = empty_store();
    (1..=3).for_each(|hash| store.append(&compared(&nest(hash, &[]))).unwrap());
    let path = store.folder().join("journal");
    let mut damaged = fs::read(&path).unwrap();
    let middle = damaged.len() / 2;
    damaged[middle] ^= 1;
    fs::write(&path, &damaged).unwrap();
    assert!(store.knowledge(Scope::Everything).warning().unwrap().contains("kb check"));
    assert_eq!(
        [1, 2, 3].map(|hash| is_measured(&store, Scope::Everything, &nest(hash, &[]))),
        [true, false, true]
    );
    assert!(matches!(store.prune(1), Err(Error::Damaged(_))));

    let checked = store.check(|_| None).unwrap();
    assert_eq!((checked.instances, fs::read(checked.backup.unwrap()).unwrap()), (6, damaged));
    assert_eq!(store.knowledge(Scope::Everything).warning(), None);
    assert_eq!(store.check(|_| None).unwrap().backup, None);
}

fn pruned_store(nests: u128) -> (TempDir, Store, Vec<Instance>) {
    let (home, store) = empty_store();
    store.append(&(1..=nests).flat_map(|hash| compared(&nest(hash, &[]))).collect::<Vec<_>>()).unwrap();
    assert_eq!(store.prune(usize::MAX).unwrap().removed, 0);
    let instances = store.instances().unwrap();
    (home, store, instances)
}

#[test]
fn damage_to_the_journal_costs_nothing_while_the_index_has_the_data() {
    let flip = |at: usize, bit: u8| move |bytes: &mut Vec<u8>| bytes[at] ^= bit;
    type Harm<'a> = &'a dyn Fn(&mut Vec<u8>);
    let harms: [Harm; 7] = [
        &flip(0, 1),
        &flip(4, 2),
        &flip(12, 1),
        &flip(20, 1),
        &flip(200, 8),
        &|bytes| bytes.truncate(bytes.len() / 2),
        &Vec::clear,
    ];
    for (number, harm) in harms.into_iter().enumerate() {
        let (_home, store, instances) = pruned_store(40);
        let path = store.folder().join("journal");
        let mut bytes = fs::read(&path).unwrap();
        harm(&mut bytes);
        fs::write(&path, bytes).unwrap();
        assert!(
            [1, 40].iter().all(|&hash| is_measured(&store, Scope::Everything, &nest(hash, &[]))),
            "{number}"
        );
        assert_eq!(store.instances().unwrap(), instances, "{number}");
        assert!(matches!(store.prune(1), Err(Error::Damaged(_))), "{number}");

        fs::remove_file(store.folder().join("snapshot")).unwrap();
        assert!(store.check(|_| None).unwrap().recovered > 0, "{number}");
        fs::remove_dir_all(store.folder().join("index")).unwrap();
        fs::remove_file(store.folder().join("snapshot")).unwrap();
        assert_eq!(store.instances().unwrap(), instances, "{number}");
    }
}

#[test]
fn without_the_index_the_snapshot_serves_and_without_both_one_short_record_is_lost() {
    for (lost_files, expected) in [(&["index"][..], 300), (&["index", "snapshot"], 300 - 64)] {
        let (_home, store, _) = pruned_store(100);
        let path = store.folder().join("journal");
        let mut bytes = fs::read(&path).unwrap();
        bytes[100] ^= 1;
        fs::write(&path, bytes).unwrap();
        for path in lost_files.iter().map(|name| store.folder().join(name)) {
            fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path)).unwrap();
        }
        assert_eq!(store.check(|_| None).unwrap().instances, expected);
    }
}

#[test]
fn a_journal_that_is_foreign_or_newer_is_not_overwritten() {
    let (_home, store) = empty_store();
    store.append(&compared(&nest(1, &[]))).unwrap();
    let path = store.folder().join("journal");
    let mut newer = fs::read(&path).unwrap();
    newer[4] = 2;
    fs::write(&path, &newer).unwrap();
    assert!(store.check(|_| None).is_err() && store.prune(0).is_err());
    assert_eq!(fs::read(&path).unwrap(), newer);

    fs::write(&path, "something else").unwrap();
    assert!(matches!(store.append(&compared(&nest(1, &[]))), Err(Error::Damaged(_))));
    assert_eq!(fs::read(&path).unwrap(), b"something else");
}

#[test]
fn check_recomputes_missing_features_from_the_stored_nest() {
    let (_home, store) = empty_store();
    let full = nest(1, &[Feature::TimeLoop]);
    store
        .append(&compared(&Subject {
            features: Features::default(),
            ir: Some("text".into()),
            ..full.clone()
        }))
        .unwrap();
    assert_eq!(store.check(|text| (text == "text").then_some(full.features)).unwrap().completed_nests, 1);
    assert_eq!(store.instances().unwrap()[0].subject.features, full.features);
}

#[test]
fn pruning_drops_replaced_measurements_first_and_keeps_each_nests_best() {
    let (_home, store) = empty_store();
    let subject = nest(1, &[]);
    store.append(&trained(&subject, &[(FAST, 9.0)], 2.0)).unwrap();
    store.append(&(0..20).map(|_| outcome(&subject, SLOW, 0.5)).collect::<Vec<_>>()).unwrap();
    assert_eq!(store.prune(1000).unwrap().removed, 15);
    assert_eq!(store.prune(2).unwrap().kept, 2);
    let recipes: Vec<_> = store.instances().unwrap().into_iter().map(|instance| instance.recipe).collect();
    assert!(recipes.len() == 2 && recipes.contains(&None) && recipes.contains(&FAST.parse().ok()));
}

#[test]
fn features_are_stored_by_name_and_a_missing_or_strange_name_is_unknown() {
    let named =
        BTreeMap::from([("depth".to_string(), 2), ("from_the_future".into(), 1), ("calls".into(), 200)]);
    let features: Features = serde_json::from_value(serde_json::json!(named)).unwrap();
    assert_eq!(features.known().collect::<Vec<_>>(), [(Feature::Depth, 2)]);
}

#[test]
fn files_of_version_1_still_open() {
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/version-1");
    let (_home, store) = empty_store();
    fs::create_dir(store.folder()).unwrap();
    fs::copy(files.join("journal"), store.folder().join("journal")).unwrap();
    let export = Archive::read(&files.join("export.nwkb")).unwrap();
    assert_eq!(export.weights.as_ref().unwrap().get(Feature::Depth), 77);
    for instances in [store.instances().unwrap(), export.instances()] {
        let [original, tiled] = &instances[..] else { panic!("{instances:?}") };
        assert_eq!((original.id, &original.recipe, original.seconds, original.work), (1, &None, 1.0, 1e8));
        assert_eq!(tiled.recipe, "tile(32, 64, 0, 0); parallelize".parse().ok());
        assert_eq!((tiled.origin, tiled.conditions.backend), (Origin::Tune, nestwise_kb::Backend::Wide));
        assert_eq!(
            (tiled.subject.program.as_str(), tiled.subject.features.get(Feature::TimeLoop)),
            ("jacobi", Some(1))
        );
        assert_eq!(tiled.conditions.machine.cache_kib, [32, 1024, 8192]);
    }
}

#[test]
fn the_shipped_knowledge_is_a_valid_export_under_two_megabytes() {
    assert!(include_bytes!("../shipped.nwkb.gz").len() < 2_000_000);
    let shipped = Archive::built_in();
    assert!(shipped.len() > 10_000 && shipped.weights.is_some());
    assert_eq!(Archive::from_bytes(&shipped.to_bytes()).unwrap(), shipped);
}
