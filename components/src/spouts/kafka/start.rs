//! Where reading starts: at the checkpoint's offsets, and without one where `start` says.

use std::collections::BTreeSet;

use orientstream_runtime::{Context, Failure, Position, Shard};
use orientstream_spec::scalar_setting;
use rdkafka::Offset;
use serde::{Deserialize, Serialize};

use super::consumer::Consumer;
use super::lanes::{Lanes, Share, StoredLanes};
use super::topic_id::{TopicId, topic_ids};
use super::{Offsets, watcher};
use crate::formats::{Notation, read_timestamp};
use crate::kafka::{Cluster, OPEN_TIMEOUT, Partition, Probe, Survey, Topic, Topics};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Earliest,
    Latest,
    Group,
    /// Milliseconds since 1970.
    Time(i64),
}

scalar_setting!(Start, "`earliest`, `latest`, `group`, or a time such as `2026-01-31T08:00:00Z`", |text| {
    match text.trim().to_lowercase().as_bytes() {
        b"earliest" => Some(Start::Earliest),
        b"latest" => Some(Start::Latest),
        b"group" => Some(Start::Group),
        // A bare number could be meant as an offset.
        [_, _, _, _, b'-', ..] => read_timestamp(text, &Notation::default())
            .ok()
            .map(|micros| Start::Time((micros.max(0) + 999) / 1000)),
        _ => None,
    }
});

/// What a position holds besides its offsets.
#[derive(Default, Serialize, Deserialize)]
pub struct Detail {
    /// Where it is missing, it is 1.
    version: Option<u64>,
    /// For a spout of one topic.
    topic_id: Option<TopicId>,
    /// Whether any run has read a record.
    has_read: bool,
    /// For any other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lanes: Option<StoredLanes>,
}

impl Detail {
    const VERSION: u64 = 1;

    pub fn of(topics: &Topics, lanes: &Lanes, has_read: bool) -> Option<serde_json::Value> {
        let topic_id = topics.single().and_then(|topic| lanes.ids.get(topic).copied());
        let lanes = topics.single().is_none().then(|| lanes.stored());
        serde_json::to_value(Self { version: Some(Self::VERSION), topic_id, has_read, lanes }).ok()
    }
}

#[derive(Default)]
pub struct Starting {
    pub lanes: Lanes,
    /// For each lane, the first offset to read and its end now.
    pub spans: Vec<(u64, u64)>,
    pub has_read: bool,
    pub is_resumed: bool,
}

/// The position of one process that goes on where all the shards stand.
pub fn join_positions(all: Vec<Position>) -> Result<Position, Failure> {
    let has_one_topic =
        all.iter().all(|it| it.detail.as_ref().is_none_or(|detail| detail["lanes"].is_null()));
    // A position does not name its one topic, and of several it needs to know only that they are several.
    let topics = Topics::Named(vec![String::new(); if has_one_topic { 1 } else { 2 }]);
    let (mut whole, mut next) = (Starting::default(), Vec::<(Partition, u64)>::new());
    for (shard, position) in Shard::all(all.len() as u32).zip(all) {
        let (Starting { lanes, has_read, .. }, offsets) = Starting::stored(position, &topics)?;
        for (lane, offset) in offsets {
            let Some(partition) = lanes.all.get(lane as usize).map(|it| &it.partition) else { continue };
            whole.lanes.grow(&partition.topic, partition.number as u32 + 1);
            // The last entry holds. Another shard's serves if its own had not yet found the partition.
            let at = if Share::new(shard, has_one_topic).has(partition) { next.len() } else { 0 };
            next.insert(at, (partition.clone(), offset));
        }
        whole.lanes.ids.extend(lanes.ids);
        whole.has_read |= has_read;
    }
    let lane_of = |partition| whole.lanes.all.iter().position(|lane| lane.partition == partition);
    let mut offsets = Offsets::new();
    offsets.extend(next.into_iter().filter_map(|(partition, next)| Some((lane_of(partition)? as u32, next))));
    Ok(Position { offsets, detail: Detail::of(&topics, &whole.lanes, whole.has_read) })
}

impl Starting {
    fn stored(Position { offsets, detail }: Position, topics: &Topics) -> Result<(Self, Offsets), Failure> {
        let unreadable = |why: String| Failure::lasting(format!("its stored position cannot be read: {why}"));
        let too_new = || unreadable("a later release wrote it; upgrade OrientStream".to_owned());
        if detail.as_ref().and_then(|it| it["version"].as_u64()).is_some_and(|it| it > Detail::VERSION) {
            return Err(too_new());
        }
        let detail = detail.map_or(Ok(Detail::default()), serde_json::from_value);
        let detail = detail.map_err(|error| unreadable(error.to_string()))?;
        let mut lanes = Lanes::default();
        match (topics.single(), detail.lanes) {
            (Some(topic), _) => {
                lanes.grow(topic, offsets.last_key_value().map_or(0, |(last, _)| last + 1));
                lanes.ids.extend(detail.topic_id.map(|id| (topic.to_owned(), id)));
            }
            (None, Some(stored)) if stored.version == StoredLanes::VERSION => lanes = Lanes::restored(stored),
            (None, _) => return Err(too_new()),
        }
        Ok((Self { lanes, spans: Vec::new(), has_read: detail.has_read, is_resumed: true }, offsets))
    }

    /// Adds the lanes that are new, and returns the topics that are not those of the checkpoint.
    fn follow(&mut self, probe: &Probe, survey: &Survey, stored: &Offsets) -> BTreeSet<String> {
        let ids = topic_ids(probe, survey, watcher::TIMEOUT);
        let mut replaced = BTreeSet::from_iter(self.lanes.follow(survey, ids));
        for (number, lane) in (0..).zip(&self.lanes.all) {
            let was_read = stored.get(&number).is_some_and(|next| *next > 0);
            if was_read
                && !lane.is_present
                && self.lanes.is_own(lane)
                && survey.partitions.contains_key(&*lane.partition.topic)
            {
                replaced.insert(lane.partition.topic.to_string());
            }
        }
        replaced
    }
}

impl Start {
    pub fn find(
        self,
        probe: &Probe,
        consumer: &Consumer,
        survey: &Survey,
        share: Option<Share>,
        context: &Context,
    ) -> Result<Starting, Failure> {
        let keeping = context.keeping.as_ref();
        let may_drop = keeping.is_some_and(|keeping| keeping.may_drop);
        let resumed = keeping.and_then(|keeping| keeping.take_resumed());
        let is_resumed = resumed.is_some();
        let give_up = |trouble: String| {
            if !may_drop {
                return Err(lost(&trouble, is_resumed, context));
            }
            context.warn(&format!("{trouble}; `--drop-state` says to go on from the earliest record there"));
            Ok(())
        };
        let resumed = resumed.map(|resumed| Starting::stored(resumed.position, &probe.topics));
        let (mut starting, stored) = resumed.transpose()?.unwrap_or_default();
        starting.lanes.share = share;
        let mut known: BTreeSet<_> =
            starting.lanes.all.iter().map(|it| it.partition.topic.to_string()).collect();
        let others = starting.follow(probe, survey, &stored);
        if starting.lanes.all.is_empty() {
            return Err(probe.found_nothing());
        }
        for topic in &others {
            give_up(replaced(&probe.cluster.topic(topic)))?;
            known.remove(topic);
        }
        // All that a partition has had since it was added to a known topic is still to be read.
        let stored = |number: usize| {
            let is_known = known.contains(&*starting.lanes.all[number].partition.topic);
            is_known.then(|| stored.get(&(number as u32)).copied().unwrap_or(0))
        };
        let (numbers, partitions) = starting.lanes.present();
        let edge = |edge| probe.insist(context, || probe.offsets(edge, &partitions, OPEN_TIMEOUT));
        let (beginnings, ends) = (edge(Offset::Beginning)?, edge(Offset::End)?);
        let (chosen, defaults) = match self {
            _ if is_resumed => (numbers.iter().map(|number| stored(*number)).collect(), &beginnings),
            _ if numbers.is_empty() => (Vec::new(), &beginnings),
            Start::Earliest => (vec![None; numbers.len()], &beginnings),
            Start::Latest => (vec![None; numbers.len()], &ends),
            Start::Group => (probe.insist(context, || consumer.committed(&partitions))?, &beginnings),
            Start::Time(time) => {
                let ask = || probe.offsets_at(Offset::Offset(time), &partitions, OPEN_TIMEOUT);
                (probe.insist(context, ask)?, &ends)
            }
        };
        let absent = (0..starting.lanes.all.len()).map(|number| stored(number).unwrap_or(0));
        let (mut spans, mut losses) = (Vec::from_iter(absent.map(|next| (next, next))), Vec::new());
        for (at, number) in numbers.into_iter().enumerate() {
            let (mut next, beginning, end) = (chosen[at].unwrap_or(defaults[at]), beginnings[at], ends[at]);
            // An end may lag for a moment, so only a fetch can prove that an offset lies beyond it.
            if next < beginning || next > end && may_drop {
                losses.push(gone(&probe.cluster, &partitions[at], next, Some(beginning)));
                next = beginning;
            }
            spans[number] = (next, end);
        }
        if !losses.is_empty() {
            give_up(losses.join("\n  "))?;
        }
        Ok(Starting { spans, ..starting })
    }
}

pub fn replaced(topic: &Topic) -> String {
    format!(
        "{topic} is not the one that was being read: it was deleted and created again, or this is another cluster"
    )
}

pub fn gone(cluster: &Cluster, partition: &Partition, next: u64, beginning: Option<u64>) -> String {
    let why = match beginning.filter(|beginning| *beginning > next) {
        Some(beginning) => {
            format!(
                "it now starts at {beginning}, so {} offsets were deleted before they were read",
                beginning - next
            )
        }
        None => "the partition was truncated or created anew".to_owned(),
    };
    let (number, topic) = (partition.number, cluster.topic(&partition.topic));
    format!("offset {next} is gone from partition {number} of {topic}: {why}")
}

/// Reading cannot go on where it should. `is_stored` says whether a checkpoint holds that place.
pub fn lost(trouble: &str, is_stored: bool, context: &Context) -> Failure {
    let spout = context.operator.split('/').next().unwrap_or_default();
    Failure::lasting(match is_stored {
        true => format!(
            "{trouble}\n  run with `--drop-state {spout}` to go on from the earliest record there; all other \
             positions and state are kept"
        ),
        false => format!(
            "{trouble}\n  run with `start: earliest` to read what is left, or `start: latest` to skip it"
        ),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn each_partition_goes_on_where_its_own_shard_stands() {
        let at = |runs: Value, offsets: &[u64]| Position {
            offsets: (0..).zip(offsets.iter().copied()).collect(),
            detail: Some(json!({"has_read": true, "lanes": {"version": 1, "runs": runs, "ids": {}}})),
        };
        let plain = |offsets: &[u64]| Position { detail: None, ..at(Value::Null, offsets) };
        let joined = join_positions(vec![plain(&[5, 9, 7]), plain(&[9, 2, 9, 4])]).unwrap();
        assert_eq!(joined.offsets, plain(&[5, 2, 7, 4]).offsets);

        // The shards found the topics in different orders, and give a lane 1 if it is their own.
        let own = |number, topic: &str| {
            u64::from(
                Share::new(Shard { number, of: 2 }, false).has(&Partition { topic: topic.into(), number: 0 }),
            )
        };
        let first = at(json!([["a", 1], ["b", 1]]), &[10 * own(0, "a"), 20 * own(0, "b")]);
        let second = at(json!([["b", 1], ["a", 1]]), &[20 * own(1, "b"), 10 * own(1, "a")]);
        let joined = join_positions(vec![first, second]).unwrap();
        assert_eq!(joined.offsets, [(0, 10), (1, 20)].into());
        assert_eq!(joined.detail.unwrap()["lanes"]["runs"], json!([["a", 1], ["b", 1]]));
    }

    #[test]
    fn version_1_stays_readable_and_a_later_one_is_refused() {
        let topics = Topics::Named(vec!["a".to_owned()]);
        let read = |detail: Value| {
            Starting::stored(Position { offsets: [(1, 7)].into(), detail: Some(detail) }, &topics)
        };
        let version_1 = json!({"version": 1, "topic_id": [1, 2], "has_read": true});
        for stored in [version_1.clone(), json!({"topic_id": [1, 2], "has_read": true})] {
            let (Starting { lanes, has_read, .. }, _) = read(stored).unwrap();
            assert_eq!(lanes.all.len(), 2);
            assert_eq!(Detail::of(&topics, &lanes, has_read).as_ref(), Some(&version_1));
        }
        assert!(read(json!({"version": 2})).is_err_and(|it| it.to_string().contains("a later release")));
    }
}
