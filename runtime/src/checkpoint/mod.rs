//! Checkpoints in an object store. The layout and the formats are in `docs/checkpoints.md`.

mod chain;
mod compaction;
mod envelope;
pub mod faults;
mod keeper;
mod objects;
mod ownership;
mod preview;
mod record;
mod recovery;
mod regions;
mod savepoints;
pub mod section;
mod segment;
mod shards;
mod store;
mod upgrade;

pub use keeper::{Keeper, Snapshot};
pub use objects::StateLocation;
pub use preview::Fate;
pub use recovery::{Recovered, Resume};
pub use savepoints::Savepoint;
pub use store::StateStore;
