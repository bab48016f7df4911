//! An exported file is refused, or can be used and exported again.
#![no_main]

use nestwise_fuzz::{consult, with_valid_checksums};
use nestwise_kb::Archive;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for archive in [bytes, &with_valid_checksums(bytes)].into_iter().flat_map(Archive::from_bytes) {
        Archive::from_bytes(&archive.to_bytes()).unwrap();
        consult(archive);
    }
});
