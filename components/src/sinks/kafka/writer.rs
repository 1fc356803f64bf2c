//! One executor of the sink.

use std::sync::Arc;

use arrow::array::RecordBatch;
use orientstream_runtime::{Bolt, Changes, Failure, Output};

use super::addressing::Addressing;
use super::directory::Directory;
use super::framing::Framing;
use super::message::Message;
use super::opening::Way;
use super::outlet::now_millis;
use super::producer::Deliveries;
use super::record;
use crate::dead_letters::DeadLetters;
use crate::formats::{Encoder, Row, TextWriter, frame};
use crate::shape::Shape;

pub struct Writer {
    pub directory: Arc<Directory>,
    pub way: Way,
    pub encoder: Encoder,
    /// For Avro, whose values it makes in place of `encoder`.
    pub framing: Option<Arc<Framing>>,
    pub key: Option<usize>,
    pub addressing: Addressing,
    pub shape: Shape,
    pub dead_letters: DeadLetters,
    pub deliveries: Arc<Deliveries>,
    /// What it has gathered since the last barrier.
    pub held_bytes: usize,
}

impl Writer {
    fn await_deliveries(&self) -> Result<(), Failure> {
        self.way
            .producer()
            .map_or(Ok(()), |producer| producer.await_all(&self.directory.first, &self.deliveries))
    }
}

impl Bolt for Writer {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let mut keys = self.key.map(|column| TextWriter::new(batch.column(column)));
        let (mut envelopes, mut listing, now) =
            (self.addressing.rows(batch), self.directory.listing(), now_millis());
        let avro =
            self.framing.as_ref().map(|it| it.writer.rows(batch).map(|rows| (it, rows))).transpose()?;
        let (producer, mut faults, mut gathered, mut framed) =
            (self.way.producer(), Vec::new(), Vec::new(), Vec::new());
        // The inner error makes the row a dead letter.
        let mut write = |Row { index, key, value }: Row| -> Result<Result<(), String>, Failure> {
            let key = keys.as_mut().map_or(key, |keys| keys.get(index));
            let mut message = match envelopes.get(index) {
                Ok(envelope) if envelope.topic.is_none() && self.addressing.topic.is_some() => {
                    return Ok(Err("its `topic_field` is null".to_owned()));
                }
                Ok(envelope) => Message { key, value, envelope },
                Err(reason) => return Ok(Err(reason)),
            };
            let outlet = match listing.find(&message.envelope)? {
                Ok(outlet) => outlet,
                Err(reason) => return Ok(Err(reason)),
            };
            if let (Some((framing, rows)), Some(_)) = (&avro, value) {
                framed.clear();
                frame(framing.schema_id(outlet)?, &mut framed);
                if let Err(reason) = rows.write(index, &mut framed) {
                    return Ok(Err(reason));
                }
                message.value = Some(&framed);
            }
            match (outlet.refusal(&message, now), producer) {
                (Some(reason), _) => return Ok(Err(reason)),
                (None, Some(producer)) => producer.send(&outlet.topic, &message, &self.deliveries)?,
                (None, None) => record::push_message(&mut gathered, &message),
            }
            Ok(Ok(()))
        };
        self.encoder.encode(batch, true, |row| {
            let index = row.index;
            faults.extend(write(row)?.err().map(|reason| (index, reason)));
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
