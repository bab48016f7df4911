//! Dispatch, tiers, threads, code cache and outcomes.
