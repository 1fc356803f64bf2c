//! One executor of the sink.

use std::sync::Arc;

use arrow::array::RecordBatch;
use orientstream_runtime::{Bolt, Changes, Failure, Output};

use super::opening::Way;
use super::outlet::Outlet;
use super::producer::{Deliveries, Producer};
use super::record;
use crate::dead_letters::DeadLetters;
use crate::formats::{Encoder, Row, TextWriter};
use crate::shape::Shape;

pub struct Writer {
    pub outlet: Outlet,
    pub way: Way,
    pub encoder: Encoder,
    pub key: Option<usize>,
    pub shape: Shape,
    pub dead_letters: DeadLetters,
    pub deliveries: Arc<Deliveries>,
    /// What it has gathered since the last barrier.
    pub held_bytes: usize,
}

impl Writer {
    fn producer(&self) -> Option<&Producer> {
        match &self.way {
            Way::Direct(producer) => Some(producer),
            Way::InTransaction(transactions) => Some(&transactions.producer),
            Way::Held(_) => None,
        }
    }

    fn await_deliveries(&self) -> Result<(), Failure> {
        self.producer().map_or(Ok(()), |producer| producer.await_all(&self.outlet.topic, &self.deliveries))
    }
}

impl Bolt for Writer {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let mut keys = self.key.map(|column| TextWriter::new(batch.column(column)));
        let (producer, mut faults, mut gathered) = (self.producer(), Vec::new(), Vec::new());
        self.encoder.encode(batch, true, |Row { index, key, value }| {
            let key = keys.as_mut().map_or(key, |keys| keys.get(index));
            match (self.outlet.refusal(key, value), producer) {
                (Some(reason), _) => faults.push((index, reason)),
                (None, Some(producer)) => producer.send(&self.outlet.topic, key, value, &self.deliveries)?,
                (None, None) => [key, value].into_iter().for_each(|part| record::push(&mut gathered, part)),
            }
            Ok(())
        })?;
        // Nothing stays in an executor, which a redeploy may remove before the barrier.
        if let Way::Held(held) = &self.way {
            self.held_bytes += gathered.len();
            held.gather(&mut gathered);
        }
        self.dead_letters.report(&self.shape, batch, &faults, out)
    }

    fn flush(&mut self, _: &mut Output) -> Result<(), Failure> {
        if matches!(self.way, Way::Direct(_)) { self.await_deliveries() } else { Ok(()) }
    }

    fn save(&mut self, _: &mut Changes) -> Result<(), Failure> {
        if let Way::Held(held) = &self.way {
            self.held_bytes = 0;
            held.seal();
        }
        self.await_deliveries()
    }

    fn state_bytes(&self) -> usize {
        self.held_bytes
    }
}
