//! How topics and their partitions are named.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use orientstream_spec::manifest::Placed;
use orientstream_spec::scalar_setting;
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};
use regex::{Regex, RegexBuilder};

use super::Cluster;
use crate::plan::Site;

const MOST_PATTERN_BYTES: usize = 4 << 10;

/// Kafka's own topics, and ours.
static INTERNAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^(__|orientstream-.+-[0-9a-f]{16}(-|$))").expect("the pattern is valid"));

#[derive(Clone, Debug)]
pub struct TopicName(pub(crate) String);

scalar_setting!(TopicName, "a name of letters, digits, `.`, `_` and `-`", |text| {
    let legal = text.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it));
    (legal && (1..=249).contains(&text.len())).then(|| TopicName(text.to_owned()))
});

#[derive(Clone, Debug)]
pub struct TopicPattern {
    written: String,
    whole: Regex,
}

scalar_setting!(TopicPattern, "a regular expression of up to 4KiB, such as `'orders-.*'`", |text| {
    let compile = |text: &str| RegexBuilder::new(text).size_limit(4 << 20).build().ok();
    // Alone first, or a stray bracket could close the group around it.
    Some(text).filter(|text| text.len() <= MOST_PATTERN_BYTES).and_then(compile)?;
    Some(TopicPattern { written: text.to_owned(), whole: compile(&format!("^(?:{text})$"))? })
});

/// A topic, and where its cluster is.
#[derive(Clone)]
pub struct Topic {
    pub name: String,
    pub cluster: Cluster,
}

impl fmt::Display for Topic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "topic `{}` at {}", self.name, self.cluster.brokers())
    }
}

/// The topics of a spout or a sink.
#[derive(Clone)]
pub enum Topics {
    /// In order, and at least one.
    Named(Vec<String>),
    Matching(TopicPattern),
}

impl fmt::Display for Topics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(names) if names.len() == 1 => write!(out, "topic `{}`", names[0]),
            Self::Named(names) => write!(out, "topics `{}`", names.join("`, `")),
            Self::Matching(pattern) => write!(out, "topics like `{}`", pattern.written),
        }
    }
}

impl Topics {
    /// From the keys `topic` and `topic_pattern`.
    pub fn plan(
        names: Option<Vec<TopicName>>,
        pattern: Option<Placed<TopicPattern>>,
        site: &mut Site,
    ) -> Option<Self> {
        let node = &site.component.node;
        match (names, pattern) {
            (Some(_), Some(pattern)) => {
                site.refuse(pattern.place, "has `topic` and `topic_pattern`", "keep one")
            }
            (None, Some(pattern)) => Some(Self::Matching(pattern.value)),
            (Some(names), None) if !names.is_empty() => {
                let mut names: Vec<String> = names.into_iter().map(|name| name.0).collect();
                names.sort();
                names.dedup();
                Some(Self::Named(names))
            }
            // What is written but wrong has been reported already.
            (None, None) if node.get("topic").or(node.get("topic_pattern")).is_some() => None,
            _ => site.refuse(
                node.place,
                "needs `topic`",
                "add `topic:` with a name or a list, or `topic_pattern:`",
            ),
        }
    }

    pub fn single(&self) -> Option<&str> {
        match self {
            Self::Named(names) if names.len() == 1 => Some(&names[0]),
            _ => None,
        }
    }

    pub fn contains(&self, name: &str) -> bool {
        match self {
            Self::Named(names) => names.iter().any(|it| it == name),
            Self::Matching(pattern) => pattern.whole.is_match(name) && !INTERNAL.is_match(name),
        }
    }

    /// What a checkpoint is tied to. With several topics it names each, so the list or the pattern may change.
    pub fn facet(&self) -> (&'static str, String) {
        ("topic", self.single().unwrap_or("a list or a pattern").to_owned())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    pub topic: Arc<str>,
    pub number: i32,
}

pub fn partition_list<'a>(
    offsets: impl IntoIterator<Item = (&'a Partition, Offset)>,
) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition(&partition.topic, partition.number).set_offset(offset)?;
    }
    Ok(list)
}

/// The offset that `answers` has for each of `partitions`, if it has one.
pub fn offsets_in(answers: &TopicPartitionList, partitions: &[Partition]) -> KafkaResult<Vec<Option<u64>>> {
    let (answers, mut found) = (answers.elements(), HashMap::new());
    for answer in &answers {
        answer.error()?;
        if let Offset::Offset(offset) = answer.offset() {
            found.insert((answer.topic(), answer.partition()), offset as u64);
        }
    }
    Ok(partitions.iter().map(|it| found.get(&(&*it.topic, it.number)).copied()).collect())
}

#[cfg(test)]
mod tests {
    use orientstream_spec::manifest::{Node, Place, Problems, Setting};

    use super::*;

    fn matching(pattern: &str) -> Option<Topics> {
        TopicPattern::read(&Node::text(Place::START, pattern), "", &mut Problems::default())
            .map(Topics::Matching)
    }

    #[test]
    fn a_pattern_matches_whole_names_and_no_internal_topic() {
        let (either, all) = (matching("a|b.").unwrap(), matching(".*").unwrap());
        assert_eq!(["a", "ab", "bc", "abc"].map(|name| either.contains(name)), [true, false, true, false]);
        let names = ["__consumer_offsets", "orientstream-job-0123456789abcdef", "orientstream-out"];
        assert_eq!(names.map(|name| all.contains(name)), [false, false, true]);
        assert!(matching("a)|(b").is_none() && matching(&"a".repeat(5000)).is_none());
    }
}
