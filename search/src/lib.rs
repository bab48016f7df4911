//! Search over any space with a measure.
