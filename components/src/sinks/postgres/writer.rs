//! Turns blocks into changes.

use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray};
use orientstream_runtime::{Bolt, Changes, Failure, Output};
use parking_lot::Mutex;

use super::database::Database;
use super::record::Change;
use crate::dead_letters::DeadLetters;
use crate::formats::{Encoder, Row};
use crate::shape::{FIRST_FIELD, Shape, block_of};
use crate::sinks::held::Held;

/// Without checkpoints to wait for, this much is written without waiting for a flush.
const WRITE_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub struct Writer {
    /// Its key is the table's.
    shape: Shape,
    encoder: Encoder,
    database: Arc<Mutex<Database>>,
    /// `None` where rows are written at once.
    held: Option<Arc<Held>>,
    dead_letters: DeadLetters,
    changes: Vec<u8>,
    /// What waits for the next barrier.
    held_bytes: usize,
}

impl Writer {
    pub fn new(
        shape: Shape,
        database: Arc<Mutex<Database>>,
        held: Option<Arc<Held>>,
        dead_letters: DeadLetters,
    ) -> Self {
        Self {
            encoder: Encoder::json(&shape),
            shape,
            database,
            held,
            dead_letters,
            changes: Vec::new(),
            held_bytes: 0,
        }
    }
}

/// Fields of bytes as PostgreSQL spells them.
fn with_hex(batch: &RecordBatch) -> RecordBatch {
    let hex = |bytes: &[u8]| {
        let mut text = String::from("\\x");
        bytes.iter().for_each(|byte| _ = write!(text, "{byte:02x}"));
        text
    };
    let spell = |(index, column): (usize, &ArrayRef)| match column
        .as_binary_view_opt()
        .filter(|_| index >= FIRST_FIELD)
    {
        Some(values) => Arc::new(StringViewArray::from_iter(values.iter().map(|it| it.map(hex)))) as ArrayRef,
        None => column.clone(),
    };
    block_of(batch.columns().iter().enumerate().map(spell).collect(), batch.num_rows())
}

impl Bolt for Writer {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let mut faults = Vec::new();
        self.encoder.encode(&with_hex(batch), true, |Row { index, key, value }| {
            match self.shape.key.iter().flatten().find(|column| batch.column(**column).is_null(index)) {
                None => Change { key, row: value }.push(&mut self.changes),
                // Such a row was never written, so there is none to delete.
                Some(_) if value.is_none() => {}
                Some(column) => {
                    faults.push((index, format!("its key `{}` is null", self.shape.name(*column))))
                }
            }
            Ok(())
        })?;
        self.dead_letters.report(&self.shape, batch, &faults, out)?;
        if self.held.is_some() || self.changes.len() >= WRITE_BYTES { self.flush(out) } else { Ok(()) }
    }

    fn flush(&mut self, _: &mut Output) -> Result<(), Failure> {
        if let Some(held) = &self.held {
            self.held_bytes += self.changes.len();
            held.gather(&mut self.changes);
        } else if !self.changes.is_empty() {
            self.database.lock().write(&self.changes, None)?;
            self.changes.clear();
        }
        Ok(())
    }

    fn save(&mut self, _: &mut Changes) -> Result<(), Failure> {
        self.held_bytes = 0;
        self.held.iter().for_each(|held| held.seal());
        Ok(())
    }

    fn state_bytes(&self) -> usize {
        self.held_bytes
    }
}
