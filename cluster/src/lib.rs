//! One topology on many processes. Kafka shuffles, assigns and fences, an object store holds the state, and a
//! launcher starts the workers. `docs/workers.md` has what users see.
//!
//! This crate is internal to `orientstream`, and any release may change it.

mod control;
mod fleet;
mod job;
mod launch;
mod merging;
mod probes;
mod retiring;
mod runs;
mod view;
mod worker;

pub use fleet::Fleet;
pub use job::Job;
pub use launch::{ByHand, Children, Kubernetes, Launcher, Processes};
pub use probes::Probes;
pub use retiring::{drain, remove};
pub use runs::{Beginning, Run, Runs, has_workers};
pub use worker::{Worker, default_name};
