//! A nest that parses prints as text that parses to the same nest.
#![no_main]

use nestwise_ir::Nest;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(nest) = text.parse::<Nest>() {
        assert_eq!(nest.to_string().parse(), Ok(nest));
    }
});
