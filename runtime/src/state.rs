//! State as checkpoints see it: in each key group of an operator, a map from bytes to bytes.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::checkpoint::section::{Section, merge, visit_latest, write_entry};
use crate::{Division, Failure};

/// A key and its value.
pub type Entry<'a> = (&'a [u8], &'a [u8]);

/// What has changed in one executor's state since it was last saved or restored.
#[derive(Default)]
pub struct Changes {
    sections: Vec<Section<Vec<u8>>>,
    value: Vec<u8>,
}

impl Changes {
    /// Changes some entries of a group. Of two changes to one key, the later holds.
    pub fn update(&mut self, group: usize) -> GroupChanges<'_> {
        self.open(group, false)
    }

    /// Empties a group, to write it anew. Each key may be put once. This is cheaper than `update` when most
    /// entries have changed, since nothing has to be merged later.
    pub fn replace(&mut self, group: usize) -> GroupChanges<'_> {
        self.open(group, true)
    }

    pub(crate) fn into_sections(self, slot: u32) -> impl Iterator<Item = Section<Bytes>> {
        let finish = move |Section { group, replaces, entries, .. }: Section<Vec<u8>>| Section {
            slot,
            group,
            replaces,
            entries: entries.into(),
        };
        self.sections.into_iter().map(finish)
    }

    fn open(&mut self, group: usize, replaces: bool) -> GroupChanges<'_> {
        let index = self.sections.len();
        self.sections.push(Section { slot: 0, group: group as u32, replaces, entries: Vec::new() });
        GroupChanges { entries: &mut self.sections[index].entries, value: &mut self.value }
    }
}

/// What checkpoints would hold of one operator, for testing a bolt outside a topology.
#[derive(Default)]
pub struct Saved(BTreeMap<u32, Vec<Section<Bytes>>>);

impl Saved {
    pub fn add(&mut self, changes: Changes) {
        for section in changes.into_sections(0) {
            let sections = self.0.entry(section.group).or_default();
            sections.push(section);
            *sections = Vec::from_iter(merge(sections, true).expect("they were written a moment ago"));
        }
    }

    pub fn groups(&self) -> impl Iterator<Item = (usize, Vec<Entry<'_>>)> {
        self.0.iter().map(|(group, sections)| {
            let mut entries = Vec::new();
            let _ = visit_latest(sections, |(key, value)| entries.extend(value.map(|value| (key, value))));
            (*group as usize, entries)
        })
    }
}

pub struct GroupChanges<'a> {
    entries: &'a mut Vec<u8>,
    value: &'a mut Vec<u8>,
}

impl GroupChanges<'_> {
    #[inline]
    pub fn put(&mut self, key: &[u8], value: &[u8]) {
        write_entry(self.entries, key, Some(value));
    }

    /// Puts the value that `write` appends to an empty buffer.
    #[inline]
    pub fn put_with(&mut self, key: &[u8], write: impl FnOnce(&mut Vec<u8>)) {
        self.value.clear();
        write(self.value);
        write_entry(self.entries, key, Some(self.value));
    }

    /// The key need not have been stored.
    #[inline]
    pub fn remove(&mut self, key: &[u8]) {
        write_entry(self.entries, key, None);
    }
}

/// What an operator's state means. A later run resumes the state only if its facets are the same.
#[derive(Clone, Debug, Default)]
pub struct StateShape {
    pub facets: Vec<Facet>,
    /// The operators whose updates it has folded in. Neither state is right without the other.
    pub follows: Vec<usize>,
    pub division: Division,
}

/// One thing that state depends on, as a message shows it: its `key`, which is `word (string)`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facet {
    pub name: String,
    pub value: String,
}

/// State of the whole topology, in group 0. It is restored before any operator opens, and saved after all
/// have passed the barrier, so it may only grow.
pub trait SharedState: Send + Sync {
    fn save(&self, changes: &mut Changes);

    fn restore(&self, entries: &[Entry]) -> Result<(), Failure>;
}
