//! Makes blocks and watermarks of the messages that a shard has fetched.

use std::time::Instant;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::concat_batches;
use orientstream_runtime::{Bolt, Changes, Entry, Failure, Output, Watermark};

use super::senders::Senders;
use super::wire::{self, Content};
use super::{Exchange, Stirred};
use crate::shape::RAW;
use crate::stored::{put, take};
use crate::time::micros;

pub struct Receiver {
    senders: Senders,
    grace: i64,
    stirred: Stirred,
    /// The watermark that was last sent in this run, and whether idleness has been since.
    sent: (i64, bool),
    unsaved: bool,
}

impl Receiver {
    pub fn new(exchange: &Exchange, stirred: Stirred) -> Self {
        let (senders, grace) = (Senders::new(exchange.shard.of), exchange.grace.map_or(0, micros));
        Self { senders, grace, stirred, sent: (i64::MIN, false), unsaved: false }
    }

    /// A call sends one watermark, so idleness that follows a last rise waits for a tick.
    fn send(&mut self, out: &mut Output) {
        let (watermark, idle) = (self.senders.watermark, self.senders.are_idle());
        if watermark > self.sent.0 || self.sent.1 && !idle {
            self.sent = (watermark, false);
            out.set_watermark(Watermark::At(watermark));
            idle.then(|| out.wake_at(Instant::now()));
        } else if idle && !std::mem::replace(&mut self.sent.1, true) {
            out.set_watermark(Watermark::Idle);
        }
    }
}

impl Bolt for Receiver {
    fn process(&mut self, _: usize, messages: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let mut blocks = Vec::new();
        for message in messages.column(RAW).as_binary_view().iter().flatten() {
            let (header, body) = wire::read(message)?;
            match header.content {
                Content::Rows { input } => blocks.push((input as usize, wire::read_rows(body)?)),
                Content::Time { shard, standing } => {
                    self.unsaved = true;
                    if self.senders.hear(shard, standing, self.grace).ok_or_else(wire::unreadable)? {
                        *self.stirred.lock() = Some(Instant::now());
                    }
                }
            }
        }
        for joined in joined_by_input(blocks) {
            let (input, batch) = joined?;
            out.emit_on(input, batch);
        }
        self.send(out);
        Ok(())
    }

    fn tick(&mut self, out: &mut Output) -> Result<(), Failure> {
        self.send(out);
        Ok(())
    }

    fn save(&mut self, changes: &mut Changes) -> Result<(), Failure> {
        if std::mem::take(&mut self.unsaved) {
            changes.replace(0).put_with(&[], |out| put(out, &self.senders));
        }
        Ok(())
    }

    fn restore(&mut self, _: usize, entries: &[Entry]) -> Result<(), Failure> {
        if let Some(&(_, mut value)) = entries.first() {
            self.senders = take(&mut value)?;
        }
        Ok(())
    }
}

/// As few blocks as keep each input's order. A column may be a placeholder in some and not in others.
pub fn joined_by_input(mut blocks: Vec<(usize, RecordBatch)>) -> Vec<Result<(usize, RecordBatch), Failure>> {
    blocks.sort_by_key(|(input, _)| *input);
    let runs = blocks.chunk_by(|one, next| one.0 == next.0 && one.1.schema_ref() == next.1.schema_ref());
    let join = |run: &[(usize, RecordBatch)]| {
        Ok((run[0].0, concat_batches(run[0].1.schema_ref(), run.iter().map(|(_, batch)| batch))?))
    };
    runs.map(join).collect()
}
