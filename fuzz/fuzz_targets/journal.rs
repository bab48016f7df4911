//! A store with any journal can be read, and reading leaves the journal as it was.
#![no_main]

use std::fs;

use nestwise_fuzz::{consult, with_valid_checksums};
use nestwise_kb::Store;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let home = tempfile::tempdir().unwrap();
    let store = Store::at(home.path());
    let journal = store.folder().join("journal");
    fs::create_dir_all(store.folder()).unwrap();
    for bytes in [bytes, &with_valid_checksums(bytes)] {
        fs::write(&journal, bytes).unwrap();
        store.archive().into_iter().for_each(consult);
        assert_eq!(fs::read(&journal).unwrap(), bytes);
    }
});
