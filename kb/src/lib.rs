//! Instances, similarity, selection, storage and exchange.
