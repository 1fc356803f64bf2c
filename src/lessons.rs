//! What the sidecar learns. A folder holds its database. An object store cannot, so there the samples that it
//! learns from at a start are kept as a note.

use std::collections::VecDeque;

use orientstream_runtime::{Failure, StateLocation, StateStore};
use orientstream_sidecar::{SAMPLES_RELEARNED, SampleNote, Store};
use orientstream_spec::{Description, Sample, Tunable};

use crate::exit::Exit;
use crate::stores::{DATABASE, open_file};

const SQLITE_BUSY: &str = "database is locked";
const SQLITE_DAMAGED: [&str; 2] = ["file is not a database", "database disk image is malformed"];
const NOTE: &str = "sidecar.samples";
const SAMPLES_BETWEEN_NOTES: usize = 30;

/// A process that has been taken over may hang with the file locked, which must not keep this one from running.
/// Nor must damage to it, since no checkpoint needs it.
pub fn open_database(location: Option<&StateLocation>, warn: &dyn Fn(&str)) -> Result<Store, Exit> {
    let file = location.and_then(StateLocation::folder).map(|folder| folder.join(DATABASE));
    let opened = match open_file(file.as_deref()) {
        Err(why) if why.ends_with(SQLITE_BUSY) => {
            warn(&format!("tuning goes on, but its history is not being stored: {why}"));
            open_file(None)
        }
        Err(why) if SQLITE_DAMAGED.iter().any(|damage| why.contains(damage)) => {
            warn(&format!("tuning starts afresh, and stores no history until this file is removed: {why}"));
            open_file(None)
        }
        opened => opened,
    };
    opened.map_err(Exit::Failed)
}

pub struct Lessons<'a> {
    state: &'a StateStore,
    topology: Description,
    samples: VecDeque<Sample>,
    taken: usize,
}

impl<'a> Lessons<'a> {
    /// Puts what an earlier run noted into `database`.
    pub fn recall(state: &'a StateStore, topology: Description, database: &Store) -> Self {
        let note = state.note(NOTE).ok().flatten();
        if let Some(SampleNote { topology: earlier, samples }) = note.as_deref().and_then(SampleNote::read) {
            samples.iter().for_each(|sample| _ = database.add_sample(&earlier, sample));
        }
        let samples = database.recent_samples(&topology, SAMPLES_RELEARNED).unwrap_or_default().into();
        Self { state, topology, samples, taken: 0 }
    }

    /// Returns once the topology has ended.
    pub fn follow(mut self, mut topology: impl Tunable) {
        std::iter::from_fn(|| topology.sample()).for_each(|sample| self.add(sample));
        let _ = self.keep();
    }

    /// A store that is down has its alarm from the checkpoints, so a note that fails just waits for the next.
    fn add(&mut self, sample: Sample) {
        self.samples.push_back(sample);
        self.samples.drain(..self.samples.len().saturating_sub(SAMPLES_RELEARNED as usize));
        self.taken += 1;
        if self.taken.is_multiple_of(SAMPLES_BETWEEN_NOTES) {
            let _ = self.keep();
        }
    }

    fn keep(&self) -> Result<(), Failure> {
        let note = SampleNote { topology: self.topology.clone(), samples: self.samples.clone().into() };
        self.state.keep_note(NOTE, &note.to_bytes())
    }
}
