//! The store as the tuner uses it: a failure costs the record, never the tuning.

use orientstream_spec::Sample;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::{Note, Notebook};

pub(crate) struct Journal {
    notebook: Option<Box<dyn Notebook>>,
    has_failed: bool,
    warning: Option<String>,
}

impl Journal {
    pub fn new(notebook: Option<Box<dyn Notebook>>) -> Self {
        Self { notebook, has_failed: false, warning: None }
    }

    pub fn has_store(&self) -> bool {
        self.notebook.is_some()
    }

    /// Whether an operator can give orders.
    pub fn is_reachable(&self) -> bool {
        self.notebook.as_ref().is_some_and(|notebook| notebook.is_reachable())
    }

    pub fn ask<T: DeserializeOwned>(&mut self, note: Note) -> Option<T> {
        let reply = self.notebook.as_mut()?.call(note);
        self.noting_failure(
            reply.and_then(|reply| serde_json::from_value(reply).map_err(|error| error.to_string())),
        )
    }

    pub fn write(&mut self, note: Note) -> Option<()> {
        self.ask::<IgnoredAny>(note).map(drop)
    }

    pub fn add_sample(&mut self, sample: &Sample) {
        if let Some(outcome) = self.notebook.as_mut().map(|notebook| notebook.add_sample(sample)) {
            self.noting_failure(outcome);
        }
    }

    fn noting_failure<T>(&mut self, outcome: Result<T, String>) -> Option<T> {
        if let Err(error) = &outcome
            && !std::mem::replace(&mut self.has_failed, true)
        {
            self.warning = Some(format!("tuning goes on, but its history is not being stored: {error}"));
        }
        outcome.ok()
    }

    /// The first failure, once.
    pub fn take_warning(&mut self) -> Option<String> {
        self.warning.take()
    }
}
