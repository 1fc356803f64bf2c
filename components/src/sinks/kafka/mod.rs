//! The Kafka sink.

mod producer;
mod publisher;
mod size_limit;

use std::sync::Arc;

use arrow::array::RecordBatch;
use orientstream_runtime::{Bolt, Failure, Output, Route, Traits};
use orientstream_spec::manifest::Placed;
use orientstream_spec::settings;

use self::producer::{Deliveries, Producer, Sent};
pub use self::publisher::Publisher;
use crate::dead_letters::DeadLetters;
use crate::formats::{Encoder, OutputFormat, Row, TextWriter};
use crate::kafka::{Brokers, Topic, TopicName};
use crate::plan::{Scaling, Site, Stage};
use crate::registry::ComponentType;
use crate::shape::Shape;

settings! {
    /// Writes records to a Kafka topic, keeping the order of each key. An updating stream's key is a JSON
    /// object of its key fields, and a row that disappears is a tombstone.
    pub struct KafkaSink {
        /// Where the cluster is.
        brokers: Brokers,
        /// The topic, which must exist.
        topic: TopicName,
        /// `json` writes an object, `csv` and `tsv` a row, `lines` the only field or `line`, and `raw` the
        /// field of bytes.
        format: Placed<OutputFormat> = "json",
        /// In an append-only stream, the field whose text is the record's key.
        key: Option<Placed<String>>,
    }
}

impl ComponentType for KafkaSink {
    fn plan(self, site: &mut Site) -> Option<()> {
        let inputs = site.inputs()?;
        let shape = inputs.shape;
        let encoder = Encoder::plan(site, &self.format, &shape);
        let key = match &self.key {
            None => None,
            Some(key) if shape.key.is_some() => {
                return site.refuse(
                    key.place,
                    "reads an updating stream, which has a key of its own",
                    "remove `key`",
                );
            }
            Some(key) => Some(site.key_columns(&shape, std::slice::from_ref(key), "is keyed by")?[0]),
        };
        let (route, encoder) = (route(site, &shape, key)?, encoder?);
        let reads = encoder.reads().into_iter().chain(key);
        let stage = Stage::new("kafka", move |opening| {
            let producer = Arc::new(Producer::open(Topic::new(self.brokers, self.topic), opening.context)?);
            let dead_letters = opening.dead_letters.clone();
            Ok(move || Writer {
                producer: producer.clone(),
                deliveries: Arc::default(),
                encoder: encoder.clone(),
                key,
                shape: shape.clone(),
                dead_letters: dead_letters.clone(),
            })
        });
        let traits = Traits { ordered: true, waits: true, ..Traits::default() };
        site.add(
            stage
                .fed(&inputs.streams, route, reads)
                .with_traits(traits)
                .scaled(Scaling::UpTo(1))
                .can_fail(true),
        );
        Some(())
    }
}

/// A route that takes all the records of a key to one executor.
fn route(site: &mut Site, shape: &Shape, key: Option<usize>) -> Option<Route> {
    let route = match key {
        None => site.stateless_route(shape)?,
        Some(key) => match site.written_route(shape)? {
            None => Route::Fields(vec![key]),
            Some(written) if [Route::Global, Route::Fields(vec![key])].contains(&written.value) => {
                written.value
            }
            Some(written) => {
                let message = "has a `key`, and this grouping could reorder a key's records";
                return site.refuse(written.place, message, "leave `grouping` out, or group by that field");
            }
        },
    };
    Some(if site.component.common.parallelism.is_some() { route } else { Route::Global })
}

struct Writer {
    producer: Arc<Producer>,
    deliveries: Arc<Deliveries>,
    encoder: Encoder,
    key: Option<usize>,
    shape: Shape,
    dead_letters: DeadLetters,
}

impl Bolt for Writer {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let mut keys = self.key.map(|column| TextWriter::new(batch.column(column)));
        let mut faults = Vec::new();
        self.encoder.encode(batch, true, |Row { index, key, value }| {
            let key = keys.as_mut().map_or(key, |keys| keys.get(index));
            if let Sent::Refused(reason) = self.producer.send(key, value, &self.deliveries)? {
                faults.push((index, reason));
            }
            Ok(())
        })?;
        self.dead_letters.report(&self.shape, batch, &faults, out)
    }

    fn flush(&mut self, _: &mut Output) -> Result<(), Failure> {
        self.producer.await_all(&self.deliveries)
    }
}
