//! The records of files, one file after another.

use std::cell::Cell;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use orientstream_runtime::Failure;

use super::bookmark::{Bookkeeper, Bookmark, Task};
use super::chunks::{Chunk, Chunks, Span};
use super::follow::Followed;
use super::reading::{Reading, Trouble};
use super::rotation::Rotation;
use super::sources::{self, Arrival, Source, unreadable};
use super::transcode::Transcoder;
use super::{Encoding, InputFile};
use crate::formats::Decoding;
use crate::places::Places;

pub type Warn<'a> = dyn Fn(&str) + 'a;

/// A glob's files tend to share their faults.
const MAX_WARNINGS: usize = 5;

pub struct FileChunks {
    decoding: Arc<Decoding>,
    places: Places,
    warn: Box<dyn Fn(&str) + Send>,
    warnings: Cell<usize>,
    /// The one being read is last.
    tasks: Vec<Task>,
    source: Option<Box<dyn Source>>,
    reading: Option<Reading>,
    /// What came with the last chunk. The end of a file takes effect once that chunk has been taken.
    arrival: Arrival,
    /// Set while what is read is an earlier file of the followed name.
    rotation: Option<Rotation>,
    /// The file before this one had its name.
    replaced: bool,
    bookkeeper: Option<Bookkeeper>,
    follow: bool,
    is_live: bool,
}

impl FileChunks {
    /// Opens the first of `files` that is still to be read. One that is to be followed is the only one.
    pub fn open(
        files: Vec<InputFile>,
        follow: bool,
        decoding: Decoding,
        places: Places,
        mut bookkeeper: Option<Bookkeeper>,
        warn: impl Fn(&str) + Send + 'static,
    ) -> Result<Self, Failure> {
        let first = files.first().map(|file| file.path.as_deref());
        let is_pipe = first.is_some_and(sources::is_pipe);
        let follow = follow && !is_pipe && first.flatten().is_some();
        let mut tasks = match &mut bookkeeper {
            Some(bookkeeper) => bookkeeper.tasks(files, follow, &places)?,
            None => files.into_iter().map(|file| Task { file, mark: None }).collect(),
        };
        tasks.reverse();
        let open = |Task { file, .. }: &Task| {
            open(file, follow).map_err(|error| Failure::new(format!("cannot read {}: {error}", file.name())))
        };
        Ok(Self {
            decoding: Arc::new(decoding),
            places,
            warn: Box::new(warn),
            warnings: 0.into(),
            source: tasks.last().map(open).transpose()?,
            tasks,
            reading: None,
            arrival: Arrival::Nothing,
            rotation: None,
            replaced: false,
            bookkeeper,
            follow,
            is_live: is_pipe || follow,
        })
    }

    fn start(&mut self) -> Chunk {
        let Some(Task { file, mark }) = self.tasks.last() else { return Chunk::End };
        let name = self.rotation.as_ref().map_or(file.name(), Rotation::name);
        // Rows of the file that it replaces may still be on their way, with a layout of their own.
        let origin = match std::mem::take(&mut self.replaced) {
            true => self.places.fresh_origin(format!("{name}:")),
            false => self.places.origin(format!("{name}:")),
        };
        let mut reading = Reading::new(&self.decoding, origin, file);
        if let Some(bookkeeper) = &mut self.bookkeeper {
            bookkeeper.begin(file);
            reading = reading.marking(mark.clone());
        }
        self.reading = Some(reading);
        Chunk::Start { origin, name, lines_before: mark.as_ref().map_or(0, |mark| mark.line) }
    }

    /// Moves on from a file that ended with the last chunk.
    fn leave_ended(&mut self) {
        let arrival = std::mem::replace(&mut self.arrival, Arrival::Nothing);
        if matches!(arrival, Arrival::Bytes(_) | Arrival::Nothing) {
            return;
        }
        let Some(task) = self.tasks.pop() else { return };
        self.reading = None;
        self.source.take_if(|_| matches!(arrival, Arrival::End));
        if self.follow {
            (self.warn)(&format!("{} was truncated or replaced; reading from its start", task.file.name()));
            (self.rotation, self.replaced) = (None, true);
            self.tasks.push(Task { mark: None, ..task });
        } else if let Some(bookkeeper) = &mut self.bookkeeper {
            bookkeeper.finish(task);
        }
    }

    /// Decides what to read in place of a file that does not fit its mark.
    fn recover(&mut self, trouble: Trouble) -> io::Result<()> {
        let was_searching = self.reading.as_ref().is_some_and(Reading::is_searching);
        let trouble = match trouble {
            Trouble::Unreadable(_) if was_searching && self.rotation.is_some() => None,
            Trouble::Unreadable(error) => return Err(error),
            Trouble::Changed if self.follow => None,
            Trouble::Changed => {
                Some("it has been replaced, shortened or edited since it was read".to_owned())
            }
            Trouble::Continued(line) => Some(format!(
                "line {line} was read as a whole record, and has grown since; a file that is still being \
                 written needs `follow: true`"
            )),
        };
        let (Some(task), Some(bookkeeper)) = (self.tasks.last_mut(), &mut self.bookkeeper) else {
            return Ok(());
        };
        (self.reading, self.source) = (None, None);
        if let Some(trouble) = trouble {
            let remedy = format!("read {} from its start, which may repeat records", task.file.name());
            bookkeeper.give_up(&trouble, &remedy).map_err(unreadable)?;
        } else if let Some(path) = &task.file.path {
            self.source = self.rotation.get_or_insert_with(|| Rotation::beside(path)).open_next();
            if self.source.is_some() {
                return Ok(());
            }
            self.replaced = true;
            (self.warn)(&format!(
                "{} was truncated or replaced since the checkpoint, and no file beside it has what was read; \
                 anything that followed that is lost. Reading from its start",
                task.file.name()
            ));
        }
        (task.mark, self.rotation) = (None, None);
        Ok(())
    }
}

fn open(file: &InputFile, follow: bool) -> io::Result<Box<dyn Source>> {
    match file.path.as_deref() {
        Some(path) if follow => Ok(Box::new(Followed::open(path, path)?)),
        path => sources::open(path),
    }
}

impl Chunks for FileChunks {
    fn next(&mut self, bytes: usize, patience: Duration) -> io::Result<Chunk> {
        self.leave_ended();
        let (Some(Task { file, .. }), Some(reading)) = (self.tasks.last(), &mut self.reading) else {
            return Ok(self.start());
        };
        let source = match &mut self.source {
            Some(source) => source,
            None => self.source.insert(open(file, self.follow)?),
        };
        let warn = |message: &str| {
            if self.warnings.replace(self.warnings.get() + 1) < MAX_WARNINGS {
                (self.warn)(&format!("{}: {message}", file.name()));
            }
        };
        let was_searching = reading.is_searching();
        match reading.read(&mut **source, bytes, patience, &warn) {
            Ok((chunk, arrival)) => {
                if let Some(rotation) =
                    self.rotation.as_ref().filter(|_| was_searching && !reading.is_searching())
                {
                    (self.warn)(&rotation.found());
                }
                self.arrival = arrival;
                Ok(chunk)
            }
            Err(trouble) => self.recover(trouble).map(|()| Chunk::Skipped),
        }
    }

    fn note_taken(&mut self, chunk: &[u8], last: &Span) {
        if let (Some(task), Some(reading), Some(bookkeeper)) =
            (self.tasks.last(), &self.reading, &mut self.bookkeeper)
            && let Some(mark) = reading.mark(chunk, last)
        {
            bookkeeper.advance(&task.file, reading.origin.at(last.line), mark);
        }
    }

    fn bookmark(&self) -> Option<Bookmark> {
        self.bookkeeper.as_ref().map(Bookkeeper::bookmark)
    }

    fn close(&mut self) -> bool {
        // The files after this one have not been touched.
        self.tasks.drain(..self.tasks.len().saturating_sub(1));
        self.source.as_mut().is_some_and(|source| source.close())
    }

    fn is_live(&self) -> bool {
        self.is_live
    }
}

/// The whole text of a small file, unpacked and transcoded like any other input.
pub fn read_text(path: &Path, max_bytes: usize) -> io::Result<String> {
    let (mut source, mut text) = (sources::open(Some(path))?, Vec::new());
    while !matches!(source.read(&mut text, 1 << 20, Duration::from_secs(1))?, Arrival::End) {
        if text.len() > max_bytes {
            return Err(io::Error::other(format!("it is larger than {}MiB", max_bytes >> 20)));
        }
    }
    Transcoder::new(Encoding::Utf8).convert(&mut text, 0, true).map_err(io::Error::other)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}
