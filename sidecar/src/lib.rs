//! Tunes a running topology: collect a sample, learn from it, decide, apply, and check the result.
//!
//! The topology is reached only through [`orientstream_spec::Tunable`], and time only through its samples.

mod alarms;
mod check;
mod coverage;
mod decide;
mod event;
mod history;
mod journal;
mod sealed;
mod store;
mod stretch;
mod targets;
mod tuner;

pub use check::Measurement;
pub use decide::Decision;
pub use event::Event;
pub use sealed::{seal, unseal};
pub use store::{Migration, Store, StoredModel, StoredTrial, Training};
pub use tuner::{SAMPLES_RELEARNED, run};
