//! All stored state: runs of changes, oldest first, and then a tail that travels in the checkpoint's own file.

use std::collections::{BTreeSet, HashMap};

use bytes::Bytes;

use super::objects::{Objects, Trouble};
use super::section::{Section, merge, visit_latest};
use super::segment::{File, Run, RunWriter, Scan, decode};
use crate::{Entry, Failure};

/// Changes are rewritten with each checkpoint until there are this many bytes, so that a quiet stream makes
/// one file a checkpoint and little to compact.
const TAIL_BYTES: usize = 64 << 10;

#[derive(Clone, Default)]
pub struct Chain {
    pub runs: Vec<Run>,
    /// Sorted by place.
    pub tail: Vec<Section<Bytes>>,
}

fn bytes_of(sections: &[Section<Bytes>]) -> usize {
    sections.iter().map(|section| section.entries.len()).sum()
}

impl Chain {
    /// Checks every file. It also returns the bodies of as many as fit in `room` bytes.
    pub fn verify(
        objects: &Objects,
        runs: &[Vec<File>],
        tail: &Bytes,
        mut room: u64,
    ) -> Result<(Self, HashMap<String, Bytes>), Trouble> {
        let (mut chain, mut at_hand) = (Self::default(), HashMap::new());
        for files in runs {
            let mut live = BTreeSet::new();
            for file in files {
                let body = file.read(objects)?;
                let sections = decode(&body)?;
                chain.hide_replaced(&sections);
                live.extend(sections.iter().map(Section::place));
                if let Some(left) = room.checked_sub(file.bytes) {
                    room = left;
                    at_hand.insert(file.name.clone(), body);
                }
            }
            chain.runs.push(Run { files: files.clone(), live });
        }
        // A copy, so that the tail does not keep the pending output beside it in memory.
        chain.add(decode(&Bytes::copy_from_slice(tail))?)?;
        Ok((chain, at_hand))
    }

    fn hide_replaced(&mut self, sections: &[Section<Bytes>]) {
        for replaced in sections.iter().filter(|section| section.replaces) {
            self.runs.iter_mut().for_each(|run| _ = run.live.remove(&replaced.place()));
        }
        self.runs.retain(|run| !run.live.is_empty());
    }

    /// Forgets the state of operators whose slots are not `kept`. Its bytes go with the next compaction.
    pub fn keep_slots(&mut self, kept: impl Fn(u32) -> bool) {
        self.runs.iter_mut().for_each(|run| run.live.retain(|(slot, _)| kept(*slot)));
        self.runs.retain(|run| !run.live.is_empty());
        self.tail.retain(|section| kept(section.slot));
    }

    /// Adds changes to the tail.
    pub fn add(&mut self, mut changes: Vec<Section<Bytes>>) -> Result<(), Trouble> {
        changes.retain(|section| section.replaces || !section.entries.is_empty());
        self.hide_replaced(&changes);
        // Much at once is written as it is, and merged in the background.
        let is_little = bytes_of(&changes) <= TAIL_BYTES;
        self.tail.append(&mut changes);
        self.tail.sort_by_key(Section::place);
        if is_little {
            let merged =
                self.tail.chunk_by(|a, b| a.place() == b.place()).map(|all| merge(all, self.runs.is_empty()));
            self.tail = merged.filter_map(Result::transpose).collect::<Result<_, _>>()?;
        }
        Ok(())
    }

    /// Makes a run of the tail if that has grown long, and returns the bytes written. It can be tried again.
    pub fn spill(&mut self, objects: &Objects, stem: &str) -> Result<u64, Failure> {
        if bytes_of(&self.tail) <= TAIL_BYTES {
            return Ok(0);
        }
        let mut writer = RunWriter::new(objects, stem);
        self.tail.iter().try_for_each(|section| writer.push(section))?;
        let run = writer.finish()?;
        let bytes = run.bytes();
        self.runs.push(run);
        self.tail.clear();
        Ok(bytes)
    }

    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.runs.iter().flat_map(|run| &run.files)
    }

    /// Gives `visit` the slot, the group and the entries of each place that has any, until it returns false.
    pub fn load(
        &self,
        objects: &Objects,
        at_hand: HashMap<String, Bytes>,
        mut visit: impl FnMut(u32, usize, &[Entry]) -> Result<bool, Failure>,
    ) -> Result<(), Trouble> {
        let mut scan = Scan::new(objects, &self.runs, &self.tail, at_hand);
        while let Some(sections) = scan.next_place()? {
            let mut entries = Vec::new();
            visit_latest(&sections, |(key, value)| entries.extend(value.map(|value| (key, value))))?;
            if !entries.is_empty() && !visit(sections[0].slot, sections[0].group as usize, &entries)? {
                break;
            }
        }
        Ok(())
    }
}
