//! The feature vector of a nest.
