//! The Kafka sink.

mod addressing;
mod deciding;
mod directory;
mod follower;
mod framing;
mod marker;
mod message;
mod opening;
mod outlet;
mod own_outlet;
mod producer;
mod publisher;
mod record;
mod transactions;
mod writer;

use std::sync::Arc;

use orientstream_runtime::{Route, Traits, Visible};
use orientstream_spec::manifest::{Key, PathSetting, Placed};
use orientstream_spec::{choice_setting, settings};

use self::addressing::Addressing;
pub use self::deciding::DecidingCluster;
use self::directory::Directory;
use self::framing::{AvroPlan, Framing};
pub use self::marker::MarkerPlace;
use self::opening::Target;
pub use self::own_outlet::OwnOutlet;
pub use self::publisher::Publisher;
use self::record::Role;
pub use self::transactions::LONGEST_TRANSACTION;
use self::writer::Writer;
use crate::formats::{AvroWriter, Encoder, OutputFormat, RegistrySetting};
use crate::kafka::{Brokers, Cluster, TopicName, TopicPattern, Topics};
use crate::plan::{Delivery, Scaling, Site, Stage};
use crate::registry::ComponentType;
use crate::shape::Shape;
use crate::types::check_distinct;

/// `None` is Avro, which only this sink writes.
#[derive(Clone, Copy, Debug)]
struct ValueFormat(Option<OutputFormat>);

choice_setting!(ValueFormat {
    "json" => ValueFormat(Some(OutputFormat::Json)),
    "avro" => ValueFormat(None),
    "lines" => ValueFormat(Some(OutputFormat::Lines)),
    "raw" => ValueFormat(Some(OutputFormat::Raw)),
    "csv" => ValueFormat(Some(OutputFormat::Csv)),
    "tsv" => ValueFormat(Some(OutputFormat::Tsv)),
});

settings! {
    /// Writes records to Kafka, keeping the order of each key. An updating stream's key is a JSON
    /// object of its key fields, and a row that disappears is a tombstone.
    pub struct KafkaSink {
        /// Where the cluster is.
        brokers: Brokers,
        /// The topic, which must exist, or those that `topic_field` may name.
        topic: Option<Vec<TopicName>>,
        /// In place of `topic`: `topic_field` may name any topic whose whole name matches.
        topic_pattern: Option<Placed<TopicPattern>>,
        /// `json` and `avro` write an object, `csv` and `tsv` a row, `lines` the only field or `line`, and `raw` the
        /// field of bytes.
        format: Placed<ValueFormat> = "json",
        /// The fields that go into the value. By default all do.
        value: Option<Vec<Placed<String>>>,
        /// The schema registry, for `avro`.
        registry: Option<Placed<RegistrySetting>>,
        /// The subject that the schema is registered under. By default `TOPIC-value`.
        subject: Option<Placed<String>>,
        /// A file with the Avro schema to write. By default one is made from the fields.
        schema: Option<PathSetting>,
        /// In an append-only stream, the field whose text is the record's key.
        key: Option<Placed<String>>,
    }
}

impl KafkaSink {
    fn plan_values(&self, site: &mut Site, shape: &Shape) -> Option<(Encoder, Option<AvroPlan>)> {
        let Placed { value: ValueFormat(format), place } = self.format;
        let registry = RegistrySetting::plan(self.registry.clone(), format.is_none(), place, site);
        let columns = match &self.value {
            None => shape.columns().collect(),
            Some(names) if names.is_empty() => {
                return site.refuse(place, "has an empty `value`", "name its fields");
            }
            Some(names) => {
                let columns: Vec<_> = names.iter().map(|name| site.column(shape, name, "writes")).collect();
                check_distinct(names, site.problems)
                    .then(|| columns.into_iter().collect::<Option<Vec<_>>>())??
            }
        };
        let Some(format) = format else {
            let writer = AvroWriter::plan(site, place, self.schema.as_ref(), shape, columns.clone())?;
            let subject = self.subject.clone().map(|subject| subject.value);
            return Some((
                Encoder::of_keys(shape, columns),
                Some(AvroPlan { writer, registry: registry??, subject }),
            ));
        };
        if let Some(place) =
            self.subject.as_ref().map(|it| it.place).or(self.schema.as_ref().map(|it| it.place))
        {
            return site.refuse(place, "has a key that only Avro uses", "write `format: avro`, or remove it");
        }
        let encoder = Encoder::plan_of(site, &Placed { value: format, place }, shape, columns);
        registry.and(encoder).map(|encoder| (encoder, None))
    }
}

impl ComponentType for KafkaSink {
    fn shared_keys() -> Vec<Key> {
        [Addressing::keys(), Cluster::keys()].concat()
    }

    fn plan(self, site: &mut Site) -> Option<()> {
        let cluster = Cluster::plan(self.brokers.clone(), site);
        let topics = Topics::plan(self.topic.clone(), self.topic_pattern.clone(), site);
        let inputs = site.inputs()?;
        let shape = inputs.shape.clone();
        let (values, addressing) = (self.plan_values(site, &shape), Addressing::plan(site, &shape));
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
        let (route, (encoder, avro)) = (route(site, &shape, key)?, values?);
        let (cluster, topics, addressing) = (cluster?, topics?, addressing?);
        if topics.single().is_none() && addressing.topic.is_none() {
            let fix = "add `topic_field:` with the field that says which, or give each topic a sink";
            return site.refuse(site.component.id.place, "has several topics", fix);
        }
        let reads: Vec<_> = encoder.reads().into_iter().chain(key).chain(addressing.reads()).collect();
        let deciding = site.deciding_cluster();
        let exactly_once = site.delivery(&inputs, None) == Delivery::ExactlyOnce;
        let member = exactly_once.then(|| deciding.join(&cluster, &topics)).flatten();
        let (role, visible) = match member {
            Some(_) => (Role::Deciding, Visible::InTransaction),
            None if exactly_once => (Role::Following, Visible::AfterCommit),
            None => (Role::Direct, Visible::AtOnce),
        };
        let facets = vec![topics.facet()];
        let stage = Stage::new("kafka", move |opening| {
            let (target, context) = (Target { cluster, topics, role, deciding, member }, opening.context);
            let (outlets, way) = target.open(context)?;
            let framing = avro.map(|avro| Framing::open(avro, context)).transpose()?.map(Arc::new);
            // A schema that is refused should stop the run before anything is read.
            if let (Some(framing), Topics::Named(_)) = (&framing, &target.topics) {
                outlets.iter().try_for_each(|outlet| framing.schema_id(outlet).map(drop))?;
            }
            let directory = Arc::new(Directory::new(target.topics, outlets, way.clone(), context));
            let dead_letters = opening.dead_letters.clone();
            Ok(move || Writer {
                directory: directory.clone(),
                way: way.clone(),
                deliveries: Arc::default(),
                held_bytes: 0,
                encoder: encoder.clone(),
                framing: framing.clone(),
                key,
                addressing: addressing.clone(),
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
