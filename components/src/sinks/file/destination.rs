//! An open file as its writer and its committer share it. Where checkpoints are kept, nothing is written
//! before the first of them, so that the next run always knows the file as its own.

use std::io::SeekFrom;
use std::sync::{Arc, OnceLock};

use orientstream_runtime::{CheckpointId, Committer, Failure};
use parking_lot::Mutex;

use super::opening::Start;
use super::record::{Record, Tail, fingerprint};
use crate::line_file::LineFile;
use crate::plan::Delivery;
use crate::sinks::held::Held;

pub struct Destination {
    file: LineFile,
    /// `None` where it takes no part in checkpoints.
    delivery: Option<Delivery>,
    starts_at: u64,
    begun: OnceLock<Result<(), Failure>>,
    held: Held,
    /// Of a file that is written through, what has yet to precede the first record.
    preamble: Mutex<Vec<u8>>,
    /// The length that the next checkpoint records, and what may follow it.
    mark: Mutex<(u64, Tail)>,
}

impl Destination {
    pub fn new(Start { file, length, mut preamble }: Start, delivery: Option<Delivery>) -> Self {
        let held = Held::default();
        let tail = match delivery {
            Some(Delivery::ExactlyOnce) => {
                held.gather(&mut preamble);
                Tail::Nothing
            }
            Some(Delivery::BestEffort) => Tail::Irreplaceable,
            _ => Tail::Repeatable,
        };
        held.seal();
        let (preamble, mark) = (Mutex::new(preamble), Mutex::new((length, tail)));
        Self { file, delivery, starts_at: length, begun: OnceLock::new(), held, preamble, mark }
    }

    pub fn holds(&self) -> bool {
        self.delivery == Some(Delivery::ExactlyOnce)
    }

    /// The first call removes what is replaced or was never committed, and the others repeat its result.
    pub fn begin(&self) -> Result<(), Failure> {
        let begin = || {
            if self.file.length()? > self.starts_at {
                self.file.cut_to(self.starts_at)?;
                self.file.sync()?;
            }
            if self.delivery.is_none() { self.write_preamble() } else { Ok(()) }
        };
        self.begun.get_or_init(begin).clone()
    }

    fn write_preamble(&self) -> Result<(), Failure> {
        let mut preamble = self.preamble.lock();
        self.file.append(&std::mem::take(&mut *preamble))
    }

    /// Takes all of `lines`.
    pub fn write(&self, lines: &mut Vec<u8>) -> Result<(), Failure> {
        self.begin()?;
        if self.holds() {
            self.held.gather(lines);
        } else if !lines.is_empty() {
            self.write_preamble()?;
            self.file.append(lines)?;
            lines.clear();
        }
        Ok(())
    }

    /// All that has been written so far belongs to the next checkpoint.
    pub fn seal(&self) -> Result<(), Failure> {
        if self.holds() {
            self.held.seal();
        } else {
            self.mark.lock().0 = self.file.length()?;
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<(), Failure> {
        if self.holds() {
            return Ok(());
        }
        self.write_preamble()?;
        *self.mark.lock() = (self.file.length()?, Tail::Nothing);
        self.file.sync()
    }
}

pub struct FileCommitter(pub Arc<Destination>);

impl Committer for FileCommitter {
    fn prepare(&mut self) -> Result<Vec<u8>, Failure> {
        let Destination { file, held, mark, .. } = &*self.0;
        self.0.begin()?;
        let (length, tail) = *mark.lock();
        if !self.0.holds() {
            file.sync()?;
        } else if file.length()? != length || !file.path().exists() {
            // Not a lasting failure, since it is also what a process sees once it has been replaced.
            return Err(Failure::new(format!("something else has changed {}", file.path().display())));
        }
        let mut record =
            Record { tail, length, fingerprint: fingerprint(file, length)?, pending: &[] }.to_bytes();
        held.copy_sealed(&mut record);
        Ok(record)
    }

    fn commit(&mut self, _: CheckpointId, prepared: &[u8]) -> Result<(), Failure> {
        let Record { length, pending, .. } = Record::read(prepared)?;
        if !pending.is_empty() {
            self.0.file.write_durably(SeekFrom::Start(length), pending)?;
            self.0.held.release(pending.len());
            self.0.mark.lock().0 = length + pending.len() as u64;
        }
        self.0.write_preamble()
    }
}
