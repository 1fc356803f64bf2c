//! The Kafka spout. The reader cuts blocks, the watcher follows the partitions' ends, and the ledger
//! between them knows what is waiting and since when.

mod closing;
mod consumer;
mod inlet;
mod ledger;
mod reader;
mod start;
mod topic_id;
mod watcher;

use std::collections::BTreeMap;

use orientstream_spec::manifest::{Key, Placed, Size};
use orientstream_spec::settings;

use self::start::Start;
use crate::formats::{Decoding, Dialect, InputFormat};
use crate::kafka::{Brokers, Topic, TopicName};
use crate::plan::{Checkpoints, Site, Stage};
use crate::registry::ComponentType;
use crate::time::{EventTime, add_event_time};
use crate::types::Fields;

/// The next offset to read, by partition.
type Offsets = BTreeMap<u32, u64>;

settings! {
    /// Reads the committed records of every partition of a Kafka topic.
    pub struct KafkaSpout {
        /// Where the cluster is.
        brokers: Brokers,
        /// The topic, which must exist.
        topic: TopicName,
        /// Where reading starts if there is no checkpoint. `group` goes on from the group's offsets, in a topology
        /// without state.
        start: Placed<Start> = "earliest",
        /// The consumer group that offsets are committed to. By default `orientstream.TOPOLOGY.SPOUT`.
        group: Option<Placed<String>>,
        /// `json` reads an object from each record's value, `csv` and `tsv` a row with `fields` in order, and
        /// `lines` gives the value as the field `line`.
        format: Placed<InputFormat> = "json",
        /// The fields to decode, and their types.
        fields: Option<Placed<Fields>>,
        /// A field that keeps the record's bytes.
        raw: Option<Placed<String>>,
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
        Dialect::record_keys()
    }

    fn plan(self, site: &mut Site) -> Option<()> {
        if self.format.value == InputFormat::Plt {
            return site.refuse(
                self.format.place,
                "cannot read `plt`, which is a format of files",
                "write `csv`",
            );
        }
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
        let prefetch_bytes = self.prefetch.map(|size| size.value.0);
        let mut decoding = Decoding::read(site, &self.format, self.fields.as_ref(), self.raw.as_ref())?;
        decoding.check_format = self.check_format;
        let (id, topic, judged) =
            (site.component.id.value.clone(), Topic::new(self.brokers, self.topic), decoding.clone());
        let facets = vec![("type", "kafka".to_owned()), ("topic", topic.name.clone())];
        let suffix = site.optional_sink().map(|sink| format!(".{sink}")).unwrap_or_default();
        let reader = Stage::reader(move |opening| {
            let default_group = || format!("orientstream.{}.{id}", opening.context.topology);
            let group = self.group.map_or_else(default_group, |group| group.value) + &suffix;
            let reader = reader::Reader::open(topic, group, self.start.value, prefetch_bytes, opening)?;
            if reader.detail.has_read {
                judged.note_resumed();
            }
            Ok(reader)
        });
        let decoded = decoding.add(site, reader.keeps(|_| facets));
        add_event_time(site, decoded, self.event_time)
    }
}
