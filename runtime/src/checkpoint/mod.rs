//! Checkpoints in an object store.

pub mod section;
