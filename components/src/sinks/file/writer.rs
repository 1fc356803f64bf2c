//! Turns blocks into lines.

use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::RecordBatch;
use orientstream_runtime::{Bolt, Changes, Ending, Failure, Output};

use super::destination::Destination;
use crate::formats::{Encoder, Row};

const WRITE_BYTES: usize = 256 << 10;

pub struct Writer {
    /// `None` for standard output.
    file: Option<Arc<Destination>>,
    encoder: Encoder,
    /// Whole lines, so that sinks which share standard output never split each other's.
    lines: Vec<u8>,
    /// What waits for the next barrier.
    held_bytes: usize,
}

impl Writer {
    pub fn new(file: Option<Arc<Destination>>, encoder: Encoder) -> Self {
        Self { file, encoder, lines: Vec::new(), held_bytes: 0 }
    }
}

pub fn print(lines: &[u8]) -> Result<(), Failure> {
    let printed = io::stdout().write_all(lines).and_then(|()| io::stdout().flush());
    printed.map_err(|error| Failure::new(format!("cannot write to standard output: {error}")))
}

impl Bolt for Writer {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        self.encoder.clone().encode(batch, false, |Row { key, value, .. }| {
            match (value, key.unwrap_or(b"{}")) {
                (Some(value), _) => self.lines.extend_from_slice(value),
                (None, b"{}") => self.lines.extend_from_slice(br#"{"_deleted":true}"#),
                (None, key) => self.lines.extend(key[..key.len() - 1].iter().chain(br#","_deleted":true}"#)),
            }
            self.lines.push(b'\n');
            if self.lines.len() >= WRITE_BYTES { self.flush(out) } else { Ok(()) }
        })
    }

    fn flush(&mut self, _: &mut Output) -> Result<(), Failure> {
        let Some(file) = &self.file else { return print(&self.lines).map(|()| self.lines.clear()) };
        if file.holds() {
            self.held_bytes += self.lines.len();
        }
        file.write(&mut self.lines)
    }

    fn save(&mut self, _: &mut Changes) -> Result<(), Failure> {
        self.held_bytes = 0;
        self.file.as_deref().map_or(Ok(()), Destination::seal)
    }

    fn finish(&mut self, _: Ending, _: &mut Output) -> Result<(), Failure> {
        self.file.as_deref().map_or(Ok(()), Destination::finish)
    }

    fn state_bytes(&self) -> usize {
        self.held_bytes
    }
}
