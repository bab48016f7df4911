//! Any bytes parse without a panic, and each nest that is found verifies and can be rewritten.
#![no_main]

use nestwise_frontend::{Hookup, Options, Unit, parse_function};

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    let options = Options { openmp: source.len() % 2 == 1, ..Options::default() };
    let unit = Unit::parse(source, &options);
    let hookups = unit.sites().iter().map(|site| {
        site.nest.as_ref().ok()?.verify().unwrap();
        Some(Hookup { least_work: "0".into(), enter: "0".into(), leave: None })
    });
    unit.rewrite(b"", &hookups.collect::<Vec<_>>());
    if let Ok(function) = parse_function(&String::from_utf8_lossy(source), &options) {
        function.nest.verify().unwrap();
    }
});
