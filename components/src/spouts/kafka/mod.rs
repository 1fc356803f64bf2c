//! The Kafka spout. The reader cuts blocks, the watcher follows the partitions' ends, and the ledger
//! between them knows what is waiting and since when.

mod consumer;
mod cursors;
mod inlet;
mod lanes;
mod ledger;
mod message;
mod metadata;
mod reader;
mod start;
mod topic_id;
mod watcher;

use std::collections::BTreeMap;

use orientstream_runtime::Division;
use orientstream_spec::manifest::{Key, Named, Placed, Size};
use orientstream_spec::{choice_setting, settings};

use self::lanes::Share;
use self::metadata::Part;
use self::reader::{Reader, Source};
use self::start::Start;
use crate::formats::{Decoding, Dialect, InputFormat, RegistrySetting};
use crate::kafka::{Brokers, Cluster, TopicName, TopicPattern, Topics};
use crate::plan::{Checkpoints, Site, Stage};
use crate::registry::ComponentType;
use crate::time::{EventTime, add_event_time};
use crate::types::Fields;

/// The next offset to read, by lane.
type Offsets = BTreeMap<u32, u64>;

#[derive(Clone, Copy, Debug)]
struct ValueFormat(InputFormat);

choice_setting!(ValueFormat {
    "json" => ValueFormat(InputFormat::Json),
    "avro" => ValueFormat(InputFormat::Avro),
    "lines" => ValueFormat(InputFormat::Lines),
    "csv" => ValueFormat(InputFormat::Csv),
    "tsv" => ValueFormat(InputFormat::Tsv),
});

settings! {
    /// Reads the committed records of every partition of Kafka topics.
    pub struct KafkaSpout {
        /// Where the cluster is.
        brokers: Brokers,
        /// The topics, which must exist.
        topic: Option<Vec<TopicName>>,
        /// In place of `topic`: every topic whose whole name matches, now or later.
        topic_pattern: Option<Placed<TopicPattern>>,
        /// Where reading starts if there is no checkpoint. `group` goes on from the group's offsets, in a topology
        /// without state.
        start: Placed<Start> = "earliest",
        /// Whether the input ends where the partitions ended when the run started.
        stop_at_end: bool = "false",
        /// The consumer group that offsets are committed to. By default `orientstream.TOPOLOGY.SPOUT`.
        group: Option<Placed<String>>,
        /// `json` and `avro` read an object from each record's value, `csv` and `tsv` a row with `fields` in order,
        /// and `lines` gives the value as the field `line`.
        format: Placed<ValueFormat> = "json",
        /// The schema registry, for `avro`.
        registry: Option<Placed<RegistrySetting>>,
        /// The fields to decode, and their types.
        fields: Option<Placed<Fields>>,
        /// A field that keeps the record's bytes.
        raw: Option<Placed<String>>,
        /// Fields that hold what a record has besides its value.
        metadata: Option<Named<Part>>,
        /// The field that says when each record happened, for windows and joins.
        event_time: Option<EventTime>,
        /// How much the client may read ahead, from 64KiB to 1GiB. By default 1/256 of the memory limit, between
        /// 1MiB and 4MiB.
        prefetch: Option<Placed<Size>>,
        /// Whether to stop when nearly all of the first records cannot be read.
        check_format: bool = "true",
    }
}

impl ComponentType for KafkaSpout {
    fn shared_keys() -> Vec<Key> {
        [Cluster::keys(), Dialect::record_keys()].concat()
    }

    fn plan(self, site: &mut Site) -> Option<()> {
        let (cluster, topics) =
            (Cluster::plan(self.brokers, site), Topics::plan(self.topic, self.topic_pattern, site));
        if self.start.value == Start::Group && site.options.checkpoints != Checkpoints::Stored {
            site.needs_stateless_topology(
                self.start.place,
                "starts from its group's offsets, but there is no checkpoint of the state built from the records before them",
                "name the `--state-dir` that has it, or write `start: earliest` to build it again, or `start: latest` to do without it",
            );
        }
        if let Some(group) = self.group.as_ref().filter(|it| it.value.is_empty() || it.value.contains('\0')) {
            site.refuse::<()>(
                group.place,
                "has a `group` that Kafka cannot name",
                "write a name, or leave `group` out",
            );
        }
        if let Some(size) = self.prefetch.as_ref().filter(|it| !(64 << 10..=1 << 30).contains(&it.value.0)) {
            site.refuse::<()>(
                size.place,
                "has a `prefetch` that is out of range",
                "write from `64KiB` to `1GiB`",
            );
        }
        if self.stop_at_end {
            site.needs_one_process(
                site.component.node.get("stop_at_end").map_or(site.component.id.place, |it| it.place),
                "stops where its topics ended when the run started, and workers have no one start",
                "leave `stop_at_end` out",
            );
        }
        let format = Placed { value: self.format.value.0, place: self.format.place };
        let registry =
            RegistrySetting::plan(self.registry, format.value == InputFormat::Avro, format.place, site);
        let metadata = self.metadata.map(|named| named.0).unwrap_or_default();
        let beside = metadata.iter().map(|(name, part)| (name.clone(), part.data_type())).collect();
        let mut decoding =
            Decoding::read_beside(site, &format, self.fields.as_ref(), self.raw.as_ref(), beside)?;
        (decoding.check_format, decoding.registry) = (self.check_format, registry?);
        let (cluster, topics) = (cluster?, topics?);
        site.reads_topics(&cluster, &topics);
        let source = Source {
            share: site.options.sharing.as_ref().map(|it| Share::new(it.shard, topics.single().is_some())),
            lag: site.options.sharing.as_ref().map(|it| it.lag.clone()),
            cluster,
            topics,
            start: self.start.value,
            stops_at_end: self.stop_at_end,
            prefetch_bytes: self.prefetch.map(|size| size.value.0),
            parts: metadata.into_iter().map(|(_, part)| part).collect(),
        };
        let (id, judged) = (site.component.id.value.clone(), decoding.clone());
        let facets = vec![("type", "kafka".to_owned()), source.topics.facet()];
        let suffix = site.optional_sink().map(|sink| format!(".{sink}")).unwrap_or_default();
        let reader = Stage::reader(move |opening| {
            let default_group = || format!("orientstream.{}.{id}", opening.context.topology);
            let group = self.group.map_or_else(default_group, |group| group.value) + &suffix;
            let reader = Reader::open(source, group, opening)?;
            if reader.has_read {
                judged.note_resumed();
            }
            Ok(reader)
        });
        let decoded =
            decoding.add(site, reader.keeps(|_| facets).divided(Division::Position(start::join_positions)));
        add_event_time(site, decoded, self.event_time)
    }
}
