//! The store as the tuner uses it: a failure costs the record, never the tuning.

use orientstream_spec::{Description, Sample};

use crate::Store;

const SAMPLES_BETWEEN_PRUNES: u64 = 100;
/// A failing store may be slow to fail, so it is left alone for this many samples.
const SAMPLES_BEFORE_RETRY: u64 = 30;

pub(crate) struct Journal {
    store: Option<Store>,
    samples: u64,
    retry_at: u64,
    has_failed: bool,
    warning: Option<String>,
}

impl Journal {
    pub fn new(store: Option<Store>) -> Self {
        Self { store, samples: 0, retry_at: 0, has_failed: false, warning: None }
    }

    pub fn has_store(&self) -> bool {
        self.store.is_some()
    }

    /// Whether an operator can put orders in the store.
    pub fn is_reachable(&self) -> bool {
        self.store.as_ref().is_some_and(|store| store.is_file)
    }

    pub fn attempt<T>(&mut self, action: impl FnOnce(&mut Store) -> Result<T, String>) -> Option<T> {
        if self.samples < self.retry_at {
            return None;
        }
        let outcome = action(self.store.as_mut()?);
        if let Err(error) = &outcome {
            self.retry_at = self.samples + SAMPLES_BEFORE_RETRY;
            if !std::mem::replace(&mut self.has_failed, true) {
                self.warning = Some(format!("tuning goes on, but its history is not being stored: {error}"));
            }
        }
        outcome.ok()
    }

    pub fn add_sample(&mut self, topology: &Description, sample: &Sample) {
        self.attempt(|store| store.add_sample(topology, sample));
        if self.samples.is_multiple_of(SAMPLES_BETWEEN_PRUNES) {
            self.attempt(|store| store.prune(&topology.name));
        }
        self.samples += 1;
    }

    /// The first failure, once.
    pub fn take_warning(&mut self) -> Option<String> {
        self.warning.take()
    }

    /// Returns a failure, unless one has been reported already.
    pub fn close(self) -> Option<String> {
        self.warning.or(self.store.and_then(|store| store.close().err()).filter(|_| !self.has_failed))
    }
}
