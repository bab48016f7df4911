//! A recipe that parses prints as text that parses to the same recipe, and is a point in its area.
#![no_main]

use nestwise_transforms::Recipe;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(recipe) = text.parse::<Recipe>() {
        assert!(recipe.point().iter().all(|coordinate| (0.0..=1.0).contains(coordinate)));
        assert_eq!(recipe.to_string().parse(), Ok(recipe));
    }
});
