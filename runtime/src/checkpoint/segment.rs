//! Files of sections, sorted by place. A *run* is several of them that follow each other in that order, and
//! each is small enough to be read whole.

use std::collections::{BTreeSet, HashMap, VecDeque};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::envelope;
use super::objects::{Objects, Trouble};
use super::section::{Malformed, Place, Section, read_number, write_number};
use crate::Failure;

/// A file ends with the section that takes it past this.
const FILE_BYTES: usize = 4 << 20;
pub const EXTENSION: &str = ".state";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    pub bytes: u64,
    pub checksum: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Run {
    pub files: Vec<File>,
    /// Its places that nothing later has replaced.
    pub live: BTreeSet<Place>,
}

impl Run {
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }
}

pub fn encode(section: &Section<Bytes>, out: &mut Vec<u8>) {
    let Section { slot, group, replaces, entries } = section;
    for number in [*slot as usize, *group as usize, usize::from(*replaces), entries.len()] {
        write_number(out, number);
    }
    out.extend_from_slice(entries);
}

pub fn decode(body: &Bytes) -> Result<Vec<Section<Bytes>>, Malformed> {
    let (mut sections, mut rest) = (Vec::new(), &body[..]);
    while !rest.is_empty() {
        let [slot, group, replaces, length] = [(); 4].map(|()| read_number(&mut rest));
        let entries = body.slice_ref(rest.split_off(..length?).ok_or(Malformed)?);
        sections.push(Section {
            slot: slot? as u32,
            group: group? as u32,
            replaces: replaces? == 1,
            entries,
        });
    }
    Ok(sections)
}

impl File {
    pub fn read(&self, objects: &Objects) -> Result<Bytes, Trouble> {
        match objects.read(&self.name)? {
            (body, checksum) if checksum == self.checksum => Ok(body),
            _ => Err(objects.damaged(&self.name, "is not the file that was written")),
        }
    }
}

/// Writes a run. Its files are named `stem`, a number and the extension.
pub struct RunWriter<'a> {
    objects: &'a Objects,
    stem: &'a str,
    file: Vec<u8>,
    holds_sections: bool,
    run: Run,
}

impl<'a> RunWriter<'a> {
    pub fn new(objects: &'a Objects, stem: &'a str) -> Self {
        Self { objects, stem, file: envelope::begin(), holds_sections: false, run: Run::default() }
    }

    pub fn push(&mut self, section: &Section<Bytes>) -> Result<(), Failure> {
        encode(section, &mut self.file);
        self.holds_sections = true;
        self.run.live.insert(section.place());
        if self.file.len() >= FILE_BYTES { self.end_file() } else { Ok(()) }
    }

    fn end_file(&mut self) -> Result<(), Failure> {
        if std::mem::take(&mut self.holds_sections) {
            let (file, checksum) = envelope::seal(std::mem::replace(&mut self.file, envelope::begin()));
            let name = format!("{}-{}{EXTENSION}", self.stem, self.run.files.len());
            self.run.files.push(File { name: name.clone(), bytes: file.len() as u64, checksum });
            self.objects.write(&name, file)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Run, Failure> {
        self.end_file()?;
        Ok(std::mem::take(&mut self.run))
    }
}

impl Drop for RunWriter<'_> {
    /// Half a run would only keep a full disk full.
    fn drop(&mut self) {
        self.run.files.iter().for_each(|file| _ = self.objects.remove(&file.name));
    }
}

/// Reads runs side by side, a place at a time, with one file of each in memory.
pub struct Scan<'a> {
    objects: &'a Objects,
    /// Oldest first: the files yet to be read, and the rest of the one that was.
    cursors: Vec<(&'a [File], VecDeque<Section<Bytes>>)>,
    /// The bodies of files that need not be read again.
    at_hand: HashMap<String, Bytes>,
}

impl<'a> Scan<'a> {
    /// `tail` is newer than all the runs.
    pub fn new(
        objects: &'a Objects,
        runs: &'a [Run],
        tail: &[Section<Bytes>],
        at_hand: HashMap<String, Bytes>,
    ) -> Self {
        let cursors = runs.iter().map(|run| (&run.files[..], VecDeque::new()));
        Self {
            objects,
            cursors: cursors.chain([(&[][..], tail.iter().cloned().collect())]).collect(),
            at_hand,
        }
    }

    fn head(&mut self, cursor: usize) -> Result<Option<Place>, Trouble> {
        let (files, sections) = &mut self.cursors[cursor];
        while sections.is_empty()
            && let Some(file) = files.split_off_first()
        {
            let body = self.at_hand.remove(&file.name).map_or_else(|| file.read(self.objects), Ok)?;
            *sections = decode(&body)?.into();
        }
        Ok(sections.front().map(Section::place))
    }

    /// All the sections of the next place, oldest first.
    pub fn next_place(&mut self) -> Result<Option<Vec<Section<Bytes>>>, Trouble> {
        let heads: Result<Vec<_>, _> = (0..self.cursors.len()).map(|cursor| self.head(cursor)).collect();
        let Some(place) = heads?.into_iter().flatten().min() else { return Ok(None) };
        let mut sections = Vec::new();
        for cursor in 0..self.cursors.len() {
            while self.head(cursor)? == Some(place) {
                sections.extend(self.cursors[cursor].1.pop_front());
            }
        }
        Ok(Some(sections))
    }
}
