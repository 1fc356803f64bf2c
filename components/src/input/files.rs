//! The records of files, one file after another.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::chunks::{Chunk, Chunks};
use super::documents::{DocumentCutter, is_json_lines};
use super::follow::Followed;
use super::lines::LineCutter;
use super::rows::RowCutter;
use super::sources::{self, Arrival, Source};
use super::transcode::Transcoder;
use super::{Encoding, InputFile};
use crate::formats::{Decoding, InputFormat};
use crate::places::{Origin, Places};

pub type Warn<'a> = dyn Fn(&str) + 'a;

/// A glob's files tend to share their faults.
const MAX_WARNINGS: usize = 5;

pub struct FileChunks {
    decoding: Arc<Decoding>,
    places: Places,
    warn: Box<dyn Fn(&str) + Send>,
    warnings: std::cell::Cell<usize>,
    /// The one being read is last.
    files: Vec<InputFile>,
    source: Option<Box<dyn Source>>,
    reading: Option<Reading>,
    is_live: bool,
}

/// How far one file has got.
struct Reading {
    transcoder: Transcoder,
    cutter: Cutter,
    /// Text that makes no whole record yet.
    text: Vec<u8>,
}

enum Cutter {
    Lines(LineCutter),
    Rows(LineCutter, RowCutter),
    /// JSON of which too little has been seen.
    Json,
    Documents(DocumentCutter),
}

impl FileChunks {
    /// Opens the first of `files`, which is the only one if it is to be followed.
    pub fn open(
        mut files: Vec<InputFile>,
        follow: bool,
        decoding: Decoding,
        places: Places,
        warn: impl Fn(&str) + Send + 'static,
    ) -> io::Result<Self> {
        files.reverse();
        let first = files.last().ok_or_else(|| io::Error::other("no file matches"))?.path.as_deref();
        let is_pipe = sources::is_pipe(first);
        let source = match first {
            Some(path) if follow && !is_pipe => Box::new(Followed::open(path)?),
            _ => sources::open(first)?,
        };
        Ok(Self {
            decoding: Arc::new(decoding),
            places,
            warn: Box::new(warn),
            warnings: 0.into(),
            is_live: is_pipe || follow && first.is_some(),
            files,
            source: Some(source),
            reading: None,
        })
    }
}

impl Chunks for FileChunks {
    fn next(&mut self, bytes: usize, patience: Duration) -> io::Result<Chunk> {
        let Some(file) = self.files.last() else { return Ok(Chunk::End) };
        let Some(reading) = &mut self.reading else {
            let origin = self.places.origin(format!("{}:", file.name()));
            self.reading = Some(Reading::new(&self.decoding, origin, file));
            return Ok(Chunk::Start(origin, file.name()));
        };
        let source = match &mut self.source {
            Some(source) => source,
            None => self.source.insert(sources::open(file.path.as_deref())?),
        };
        let warn = |message: &str| {
            if self.warnings.replace(self.warnings.get() + 1) < MAX_WARNINGS {
                (self.warn)(&format!("{}: {message}", file.name()));
            }
        };
        let known = reading.text.len();
        let arrival = source.read(&mut reading.text, bytes, patience)?;
        let (read_at, ended) = match arrival {
            Arrival::Nothing => return Ok(Chunk::Pending),
            Arrival::Bytes(read_at) => (read_at, false),
            Arrival::Replaced | Arrival::End => (Instant::now(), true),
        };
        let chunk = reading.cut(known, ended, read_at, &warn).map_err(io::Error::other)?;
        match arrival {
            Arrival::Replaced => {
                (self.warn)(&format!("{} was truncated or replaced; reading from its start", file.name()));
                self.reading = None;
            }
            Arrival::End => {
                (self.reading, self.source) = (None, None);
                self.files.pop();
            }
            _ => {}
        }
        Ok(chunk)
    }

    fn close(&mut self) -> bool {
        // The files after this one have not been touched.
        self.files.drain(..self.files.len().saturating_sub(1));
        self.source.as_mut().is_some_and(|source| source.close())
    }

    fn is_live(&self) -> bool {
        self.is_live
    }
}

impl Reading {
    fn new(decoding: &Arc<Decoding>, origin: Origin, file: &InputFile) -> Self {
        let cutter = match decoding.format {
            InputFormat::Lines => Cutter::Lines(LineCutter::default()),
            InputFormat::Json => Cutter::Json,
            InputFormat::Csv | InputFormat::Tsv | InputFormat::Plt => Cutter::Rows(
                LineCutter::default(),
                RowCutter::new(decoding.clone(), origin, file.label.clone()),
            ),
        };
        Self { transcoder: Transcoder::new(decoding.dialect.encoding), cutter, text: Vec::new() }
    }

    /// Takes the whole records out of the text, of which what follows the first `known` bytes is new.
    fn cut(&mut self, known: usize, ended: bool, read_at: Instant, warn: &Warn) -> Result<Chunk, String> {
        let text = &mut self.text;
        let mut known = self.transcoder.convert(text, known, ended)?;
        if matches!(self.cutter, Cutter::Json) {
            known = 0;
            self.cutter = match is_json_lines(text, ended) {
                Some(true) => Cutter::Lines(LineCutter::default()),
                Some(false) => Cutter::Documents(DocumentCutter::default()),
                None => Cutter::Json,
            };
        }
        let (bytes, spans) = match &mut self.cutter {
            Cutter::Json => return Ok(Chunk::Pending),
            Cutter::Lines(lines) => {
                let lines = lines.cut(text, known, ended);
                return Ok(if lines.is_empty() { Chunk::Pending } else { Chunk::Lines(lines, read_at) });
            }
            Cutter::Rows(lines, rows) => rows.cut(lines.cut(text, known, ended), ended, warn)?,
            Cutter::Documents(documents) => {
                let records = documents.cut(text, ended);
                if ended && documents.is_in_array() {
                    warn("its array has no closing `]`, so the file may have been cut short");
                }
                records
            }
        };
        Ok(if spans.is_empty() { Chunk::Pending } else { Chunk::Records(bytes, spans, read_at) })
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
