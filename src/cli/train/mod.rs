//! `kb train`, `kb evaluate`, `tune` and `calibrate`.
