//! Lowers a checked plan to the vector loop IR.
