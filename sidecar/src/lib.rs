//! Tunes a running topology: collect a sample, learn from it, decide, apply, and check the result.
//!
//! The topology is reached only through [`orientstream_spec::Tunable`], and time only through its samples.

mod advice;
mod alarms;
mod check;
mod commons;
mod coverage;
mod decide;
mod decision;
mod diagnosis;
mod event;
mod harm;
mod history;
mod journal;
mod sealed;
pub mod simulator;
mod store;
mod stretch;
mod targets;
mod teacher;
mod tuner;

pub use alarms::Alarm;
pub use check::{Measurement, Verdict};
pub use commons::{Commons, Tenant};
pub use decision::{Decision, Status};
pub use event::Event;
pub use sealed::{seal, unseal};
pub use store::{Answer, Migration, Order, Store, StoredDecision, StoredModel, StoredTrial, Training};
pub use tuner::{SAMPLES_RELEARNED, run};
