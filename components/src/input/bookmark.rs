//! Which of a spout's files have been read, and how far.
//!
//! A position holds the mark in the current file and counts the finished ones. Those are listed in the
//! topology's shared state, where each is saved once.

use std::collections::HashMap;
use std::path::Path;
use std::time::UNIX_EPOCH;

use orientstream_runtime::{Context, Failure};
use serde::{Deserialize, Serialize};

use super::InputFile;
use super::mark::Mark;
use crate::places::{Journal, Places};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bookmark {
    finished: u32,
    current: Option<Current>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Current {
    file: u64,
    /// Names the file in a message once it is gone.
    place: u64,
    mark: Mark,
}

#[derive(Serialize, Deserialize)]
struct Finished {
    file: u64,
    stamp: Option<Stamp>,
    /// `None` if it had no record.
    mark: Option<Mark>,
}

/// A finished file with the same length and time is not opened again.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Stamp {
    bytes: u64,
    modified_nanos: u64,
}

impl Stamp {
    fn of(path: Option<&Path>) -> Option<Self> {
        let found = path?.metadata().ok()?;
        let modified = found.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
        Some(Self { bytes: found.len(), modified_nanos: modified.as_nanos() as u64 })
    }
}

/// A file that is still to be read, after its mark if it has one.
pub struct Task {
    pub file: InputFile,
    pub mark: Option<Mark>,
}

pub struct Bookkeeper {
    bookmark: Bookmark,
    journal: Journal,
    /// Of the current file, before it was read.
    stamp: Option<Stamp>,
    may_drop: bool,
    context: Context,
}

impl Bookkeeper {
    pub fn new(bookmark: Bookmark, places: &Places, context: &Context) -> Self {
        let may_drop = context.keeping.as_ref().is_some_and(|keeping| keeping.may_drop);
        let journal = places.journal(&context.operator);
        Self { bookmark, journal, stamp: None, may_drop, context: context.clone() }
    }

    /// What is left to do of `files`, starting with the one that was being read.
    pub fn tasks(
        &mut self,
        files: Vec<InputFile>,
        follow: bool,
        places: &Places,
    ) -> Result<Vec<Task>, Failure> {
        let mut finished = HashMap::new();
        for index in 0..self.bookmark.finished {
            let entry =
                self.journal.get(index).and_then(|bytes| postcard::from_bytes::<Finished>(&bytes).ok());
            let entry =
                entry.ok_or_else(|| Failure::lasting("its stored list of finished files is damaged"))?;
            finished.insert(entry.file, entry);
        }
        let (mut tasks, mut current) = (Vec::new(), self.bookmark.current.clone());
        for file in files {
            if let Some(Current { mark, .. }) = current.take_if(|current| current.file == file.id) {
                tasks.insert(0, Task { file, mark: Some(mark) });
                continue;
            }
            match finished.remove(&file.id) {
                Some(Finished { stamp: stamp @ Some(_), .. })
                    if !follow && stamp == Stamp::of(file.path.as_deref()) => {}
                entry => tasks.push(Task { file, mark: entry.and_then(|entry| entry.mark) }),
            }
        }
        if let Some(Current { place, .. }) = current {
            let trouble = format!("it had read as far as {}, and that file is gone", places.show(place));
            self.give_up(&trouble, "go on without the rest of it").map_err(Failure::lasting)?;
        }
        Ok(tasks)
    }

    /// Forgets the current file if the user allows that, and otherwise says how to.
    pub fn give_up(&mut self, trouble: &str, remedy: &str) -> Result<(), String> {
        if !self.may_drop {
            let spout = self.context.operator.split('/').next().unwrap_or_default();
            return Err(format!(
                "{trouble}\n  put the file back as it was, or run with `--drop-state {spout}` to {remedy}"
            ));
        }
        self.context.warn(&format!("{trouble}; `--drop-state` says to {remedy}"));
        self.bookmark.current = None;
        Ok(())
    }

    pub fn begin(&mut self, file: &InputFile) {
        self.stamp = Stamp::of(file.path.as_deref());
    }

    pub fn advance(&mut self, file: &InputFile, place: u64, mark: Mark) {
        self.bookmark.current = Some(Current { file: file.id, place, mark });
    }

    /// Every record of the file is in a block.
    pub fn finish(&mut self, Task { file, mark }: Task) {
        let mark = self.bookmark.current.take().map(|current| current.mark).or(mark);
        let entry = postcard::to_allocvec(&Finished { file: file.id, stamp: self.stamp, mark });
        self.journal.put(self.bookmark.finished, entry.expect("numbers can be encoded"));
        self.bookmark.finished += 1;
    }

    pub fn bookmark(&self) -> Bookmark {
        self.bookmark.clone()
    }
}
