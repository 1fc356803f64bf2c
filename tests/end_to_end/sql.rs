//! The `sql` bolt.

mod answers;
mod benchmarks;
mod harness;
mod plans;
mod records;
mod refusals;
