//! Makes blocks and watermarks of the messages that a shard has fetched.

use std::time::Instant;

use arrow::array::{AsArray, RecordBatch};
use orientstream_runtime::{Bolt, Changes, Entry, Failure, Output};

use super::senders::Senders;
use super::wire::{self, Content};
use super::{Exchange, Stirred, joined_by_input};
use crate::shape::RAW;
use crate::stored::{put, take};
use crate::time::{Announcer, micros};

pub struct Receiver {
    senders: Senders,
    grace: i64,
    stirred: Stirred,
    announcer: Announcer,
    unsaved: bool,
}

impl Receiver {
    pub fn new(exchange: &Exchange, stirred: Stirred) -> Self {
        let (senders, grace) = (Senders::new(exchange.shard.of), exchange.grace.map_or(0, micros));
        Self { senders, grace, stirred, announcer: Announcer::default(), unsaved: false }
    }

    fn send(&mut self, out: &mut Output) {
        self.announcer.send(self.senders.watermark, self.senders.are_idle(), out);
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
