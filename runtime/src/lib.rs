//! Runs a DAG of operators over Arrow blocks. It knows no concrete component.
//!
//! This crate is internal to `orientstream`, and any release may change it.

mod allocator;
mod bolt;
mod checkpoint;
mod children;
mod commit;
mod context;
mod engine;
mod failure;
mod hosting;
mod keys;
mod optional;
mod output;
mod permits;
mod plan;
mod restarts;
mod shard;
mod spout;
mod state;
mod system;
mod topology;

pub use bolt::{Bolt, Ending, GroupState};
pub use checkpoint::faults::reach as reach_fault;
pub use checkpoint::{Fate, Resume, Savepoint, StateLocation, StateStore};
pub use children::ChildMeter;
pub use commit::{CheckpointId, Committer, Decider, Keeping, OpenDecider, OpenedDecider, Resumed, Visible};
pub use context::{Context, Notify, Stall, Stalls, Stop};
pub use engine::{guarded, next_beat};
pub use failure::Failure;
pub use hosting::{Hosting, Observer};
pub use keys::{Grouped, Keys, hash_key, key_group};
pub use optional::{OptionalOutcome, OptionalPlan, Reach};
pub use output::{Output, Watermark};
pub use permits::Permits;
pub use plan::{Body, Input, MakeBolt, OpenBolt, OpenSpout, Operator, Plan, Route, Traits};
pub use restarts::Restarts;
pub use shard::{Division, Shard};
pub use spout::{Arrivals, Cut, Inlet, Position, Read, SourceBlock, SourceNews, Spout};
pub use state::{Changes, Entry, Facet, GroupChanges, Saved, SharedState, StateShape};
pub use system::{ProcessMeter, machine, random_id};
pub use topology::{Handle, Outcome, Topology};
