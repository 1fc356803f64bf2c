//! Tunes a running topology: collect a sample, learn from it, decide, apply, and check the result.
//!
//! The topology is reached only through [`orientstream_spec::Tunable`], and time only through its samples.
//!
//! This crate is internal to `orientstream`, and any release may change it.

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
mod notebook;
mod sample_note;
mod sealed;
pub mod simulator;
mod store;
mod stretch;
mod targets;
mod teacher;
mod tuner;
mod what_if;

pub use alarms::Alarm;
pub use check::{Measurement, Verdict};
pub use commons::{Commons, Tenant};
pub use decision::{Decision, Status};
pub use event::Event;
pub use notebook::{Note, Notebook};
pub use sample_note::SampleNote;
pub use sealed::{seal, unseal};
pub use store::{
    Answer, Migration, Notice, Order, Store, StoredDecision, StoredModel, StoredTrial, Training,
};
pub use tuner::{HOLD_AFTER_ROLLBACK, SAMPLES_RELEARNED, run, run_with};
pub use what_if::WhatIf;
