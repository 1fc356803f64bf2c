//! A spout's partitions, numbered in the order in which it found them. Positions go by these numbers, so a lane
//! is never removed. With one topic, a lane's number is its partition's.

use std::collections::BTreeMap;
use std::sync::Arc;

use orientstream_runtime::{Shard, hash_key};
use serde::{Deserialize, Serialize};

use super::topic_id::TopicId;
use crate::kafka::{Partition, Survey};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lanes {
    pub all: Vec<Lane>,
    pub ids: BTreeMap<String, TopicId>,
    /// `None` if it reads them all. Otherwise it still numbers them all, so that every shard does so alike.
    pub share: Option<Share>,
}

/// The partitions that one shard reads. Stored positions depend on this.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Share {
    shard: Shard,
    has_one_topic: bool,
}

impl Share {
    pub fn new(shard: Shard, has_one_topic: bool) -> Self {
        Self { shard, has_one_topic }
    }

    pub fn has(self, Partition { topic, number }: &Partition) -> bool {
        // Many small topics must not all start at the first shard.
        let first = if self.has_one_topic { 0 } else { hash_key(topic.as_bytes()) >> 32 };
        (first + *number as u64) % u64::from(self.shard.of) == u64::from(self.shard.number)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Lane {
    pub partition: Partition,
    /// False if it is another shard's, once it is deleted, or if the manifest no longer names its topic.
    pub is_present: bool,
}

/// As a checkpoint has them, for a list or a pattern.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredLanes {
    pub version: u32,
    /// Each is a topic and a number of its partitions, which follow those of its earlier runs.
    runs: Vec<(String, u32)>,
    ids: BTreeMap<String, TopicId>,
}

impl StoredLanes {
    pub const VERSION: u32 = 1;
}

impl Lanes {
    pub fn restored(stored: StoredLanes) -> Self {
        let mut lanes = Self { all: Vec::new(), ids: stored.ids, share: None };
        stored.runs.iter().for_each(|(topic, more)| lanes.grow(topic, lanes.count_of(topic) + more));
        lanes
    }

    pub fn stored(&self) -> StoredLanes {
        let runs = self.all.chunk_by(|one, next| one.partition.topic == next.partition.topic);
        let runs = runs.map(|run| (run[0].partition.topic.to_string(), run.len() as u32)).collect();
        StoredLanes { version: StoredLanes::VERSION, runs, ids: self.ids.clone() }
    }

    fn count_of(&self, topic: &str) -> u32 {
        self.all.iter().filter(|lane| &*lane.partition.topic == topic).count() as u32
    }

    /// Gives `topic` at least this many lanes.
    pub fn grow(&mut self, topic: &str, partitions: u32) {
        let (numbers, topic) = (self.count_of(topic) as i32..partitions as i32, Arc::<str>::from(topic));
        let lane = |number| Lane { partition: Partition { topic: topic.clone(), number }, is_present: true };
        self.all.extend(numbers.map(lane));
    }

    /// Takes in what the cluster has now, and returns the topics whose names have been taken by others.
    pub fn follow(&mut self, survey: &Survey, ids: BTreeMap<String, TopicId>) -> Vec<String> {
        survey.partitions.iter().for_each(|(topic, partitions)| self.grow(topic, *partitions));
        for Lane { partition, is_present } in &mut self.all {
            *is_present = self.share.is_none_or(|share| share.has(partition))
                && survey.partitions.get(&*partition.topic).is_some_and(|it| partition.number < *it as i32);
        }
        let has_changed = |(topic, id): &(String, TopicId)| {
            self.ids.insert(topic.clone(), *id).is_some_and(|old| old != *id)
        };
        ids.into_iter().filter(has_changed).map(|(topic, _)| topic).collect()
    }

    pub fn is_own(&self, lane: &Lane) -> bool {
        self.share.is_none_or(|share| share.has(&lane.partition))
    }

    /// The numbers and the partitions of those that are present.
    pub fn present(&self) -> (Vec<usize>, Vec<Partition>) {
        let present = self.all.iter().enumerate().filter(|(_, lane)| lane.is_present);
        present.map(|(number, lane)| (number, lane.partition.clone())).unzip()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survey(topics: &[(&str, u32)]) -> Survey {
        Survey {
            brokers: 1,
            partitions: topics.iter().map(|(name, count)| (name.to_string(), *count)).collect(),
        }
    }

    fn names(lanes: &Lanes) -> Vec<String> {
        lanes.all.iter().map(|lane| format!("{}{}", lane.partition.topic, lane.partition.number)).collect()
    }

    #[test]
    fn lanes_keep_their_numbers_as_topics_come_grow_and_go() {
        let mut lanes = Lanes::default();
        assert!(lanes.follow(&survey(&[("b", 2), ("c", 1)]), [("b".to_owned(), [1, 1])].into()).is_empty());
        assert_eq!(lanes.follow(&survey(&[("a", 1), ("b", 3)]), [("b".to_owned(), [1, 2])].into()), ["b"]);
        assert_eq!(names(&lanes), ["b0", "b1", "c0", "a0", "b2"]);
        assert_eq!(lanes.present().0, [0, 1, 3, 4]);

        let version_1 = r#"{"version":1,"runs":[["b",2],["c",1],["a",1],["b",1]],"ids":{"b":[1,2]}}"#;
        assert_eq!(serde_json::to_string(&lanes.stored()).unwrap(), version_1);
        assert_eq!(names(&Lanes::restored(serde_json::from_str(version_1).unwrap())), names(&lanes));
    }
}
