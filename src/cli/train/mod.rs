//! `kb train`, `kb evaluate`, `tune` and `calibrate`.

pub mod corpus;
