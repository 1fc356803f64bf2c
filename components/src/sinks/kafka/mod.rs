//! The Kafka sink.

mod admin;
mod deciding;
mod follower;
mod marker;
mod opening;
mod outlet;
mod patience;
mod producer;
mod publisher;
mod record;
mod transactions;
mod writer;

use std::sync::Arc;

use orientstream_runtime::{Route, Traits, Visible};
use orientstream_spec::manifest::Placed;
use orientstream_spec::settings;

pub use self::deciding::DecidingCluster;
use self::opening::Target;
pub use self::publisher::Publisher;
use self::record::Role;
pub use self::transactions::LONGEST_TRANSACTION;
use self::writer::Writer;
use crate::formats::{Encoder, OutputFormat};
use crate::kafka::{Brokers, Topic, TopicName};
use crate::plan::{Delivery, Scaling, Site, Stage};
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
        let shape = inputs.shape.clone();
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
        let (topic, deciding) = (Topic::new(self.brokers, self.topic), site.deciding_cluster());
        let exactly_once = site.delivery(&inputs, None) == Delivery::ExactlyOnce;
        let member = exactly_once.then(|| deciding.join(&topic)).flatten();
        let (role, visible) = match member {
            Some(_) => (Role::Deciding, Visible::InTransaction),
            None if exactly_once => (Role::Following, Visible::AfterCommit),
            None => (Role::Direct, Visible::AtOnce),
        };
        let facets = vec![("topic", topic.name.clone())];
        let stage = Stage::new("kafka", move |opening| {
            let (outlet, way) = Target { topic, role, deciding, member }.open(opening.context)?;
            let dead_letters = opening.dead_letters.clone();
            Ok(move || Writer {
                outlet: outlet.clone(),
                way: way.clone(),
                deliveries: Arc::default(),
                held_bytes: 0,
                encoder: encoder.clone(),
                key,
                shape: shape.clone(),
                dead_letters: dead_letters.clone(),
            })
        });
        let traits = Traits { ordered: true, waits: true, visible, ..Traits::default() };
        site.add(
            stage
                .fed(&inputs.streams, route, reads)
                .keeps(|_| facets)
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
