//! Where writing starts: after what a checkpoint committed, or as `if_exists` says. Opening removes nothing,
//! since another sink may yet refuse to start.

use std::fs::{File, OpenOptions};
use std::io::{Read, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use orientstream_runtime::{Context, Failure, Resumed};

use super::IfExists;
use super::record::{Record, Tail, fingerprint};
use crate::line_file::{LineFile, cannot_write};
use crate::plan::Delivery;

const HAS_CONTENT_FIX: &str =
    "pass `--overwrite`, or give the sink `if_exists: replace` or `if_exists: append`";

pub struct Target {
    pub path: PathBuf,
    pub if_exists: IfExists,
    /// Empty unless it is a table with a row of names.
    pub header: Vec<u8>,
}

pub struct Start {
    pub file: LineFile,
    /// The file is cut to this length once every sink has opened.
    pub length: u64,
    /// What must precede the first record.
    pub preamble: Vec<u8>,
}

impl Target {
    /// Why a sink that is not resuming may not write here, and what to do.
    pub fn objection(&self) -> Option<(String, &'static str)> {
        let path = self.path.display();
        match self.if_exists {
            _ if !self.path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0) => None,
            IfExists::Refuse => {
                Some((format!("writes to {path}, which already has content"), HAS_CONTENT_FIX))
            }
            IfExists::Append => Some((
                format!("appends to {path}, which {}", self.lacks_header()?),
                "write to another file, or set `header: false` to append regardless",
            )),
            IfExists::Replace => None,
        }
    }

    /// Rows must not be appended under the names of other columns.
    fn lacks_header(&self) -> Option<String> {
        let (header, mut start) = (self.header.strip_suffix(b"\n")?, Vec::new());
        File::open(&self.path).ok()?.take(header.len() as u64 + 4).read_to_end(&mut start).ok()?;
        let found = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start);
        let has_it = start.is_empty() || matches!(found.strip_prefix(header), Some([] | [b'\r' | b'\n', ..]));
        (!has_it).then(|| format!("does not start with the header `{}`", String::from_utf8_lossy(header)))
    }

    /// `delivery` is `None` where it takes no part in checkpoints.
    pub fn open(&self, delivery: Option<Delivery>, context: &Context) -> Result<Start, Failure> {
        let keeping = context.keeping.as_ref().filter(|_| delivery.is_some());
        let mut resumed_at = None;
        if let Some((keeping, resumed)) = keeping.and_then(|it| Some((it, it.take_resumed()?))) {
            match self.resume(&resumed, context) {
                Err(failure) if failure.is_lasting() && keeping.may_drop => {
                    context
                        .warn(&format!("it cannot resume {}, so its state is dropped", self.path.display()));
                }
                length => resumed_at = Some(length?),
            }
        }
        if let Some((objection, fix)) = self.objection().filter(|_| resumed_at.is_none()) {
            return Err(Failure::refusal(format!("it {objection}; {fix}")));
        }
        // A fenced process that wakes must only write the same bytes to the same place again.
        let appends = delivery != Some(Delivery::ExactlyOnce);
        let mut options = OpenOptions::new();
        let file = LineFile::open(
            &self.path,
            options.read(delivery.is_some()).write(true).append(appends),
            context,
        )?;
        let length = match resumed_at {
            Some(length) => length,
            None if self.if_exists == IfExists::Replace => 0,
            None => file.length()?,
        };
        let preamble = match length {
            0 => self.header.clone(),
            _ if ends_a_line(&self.path, length)? => Vec::new(),
            // An unfinished last line must not swallow our first record.
            _ => b"\n".to_vec(),
        };
        Ok(Start { file, length, preamble })
    }

    /// Finishes the checkpoint's commit, and returns where the file must end.
    fn resume(&self, resumed: &Resumed, context: &Context) -> Result<u64, Failure> {
        let record = Record::read(&resumed.prepared)?;
        let (path, sink) = (self.path.display(), &context.operator);
        let refuse = |trouble: &str| {
            let overwrite = if self.objection().is_some() { " with `--overwrite`" } else { "" };
            Err(Failure::lasting(format!(
                "cannot resume {path}, which {trouble}; put back the file as it was, or pass \
                 `--drop-state {sink}`{overwrite} to start a new one that lacks the earlier results"
            )))
        };
        if record.length > 0 && !self.path.exists() {
            return refuse("is missing");
        }
        let file = LineFile::open(&self.path, OpenOptions::new().read(true).write(true), context)?;
        let (found, end) = (file.length()?, record.length.saturating_add(record.pending.len() as u64));
        if found < record.length {
            return refuse(&format!("has {found} bytes, although {end} were written"));
        }
        // A power cut can leave zeros in place of what was not synced.
        let begun = file.read(record.length, found.min(end))?;
        if fingerprint(&file, record.length)? != record.fingerprint
            || begun.iter().zip(record.pending).any(|(found, meant)| found != meant && *found != 0)
        {
            return refuse("something else has changed");
        }
        if found > end && record.tail == Tail::Nothing && !resumed.rewound {
            return refuse(&format!("has {} bytes at its end that something else wrote", found - end));
        }
        if !record.pending.is_empty() {
            file.write_durably(SeekFrom::Start(record.length), record.pending)?;
        }
        let length = if record.tail == Tail::Irreplaceable { file.end_of_lines(end)? } else { end };
        if let Some(trouble) = self.lacks_header().filter(|_| length > 0) {
            return Err(Failure::lasting(format!(
                "cannot resume {path}, which {trouble}; write to another file, or set `header: false` to go \
                 on regardless"
            )));
        }
        if found > length && resumed.rewound {
            context.warn(&format!("{path} is cut back from {found} to {length} bytes, as of {}", resumed.id));
        }
        Ok(length)
    }
}

fn ends_a_line(path: &Path, length: u64) -> Result<bool, Failure> {
    let mut last = [0];
    let read = File::open(path).and_then(|file| file.read_exact_at(&mut last, length - 1));
    read.map(|()| last == *b"\n").map_err(|error| cannot_write(path, &error))
}
