//! Where reading starts: at the checkpoint's offsets, and without one where `start` says.

use orientstream_runtime::{Context, Failure, Position};
use orientstream_spec::choice_setting;
use rdkafka::Offset;
use serde::{Deserialize, Serialize};

use super::consumer::Consumer;
use super::topic_id::{TopicId, topic_id};
use super::{Offsets, watcher};
use crate::kafka::{OPEN_TIMEOUT, Probe, Topic};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Earliest,
    Latest,
    Group,
}

choice_setting!(Start { "earliest" => Start::Earliest, "latest" => Start::Latest, "group" => Start::Group });

/// What a position holds besides its offsets.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Detail {
    pub topic_id: Option<TopicId>,
    /// Whether any run has read a record.
    pub has_read: bool,
}

pub struct Starting {
    /// For each partition, the first offset to read and its end now.
    pub partitions: Vec<(u64, u64)>,
    pub detail: Detail,
}

impl Start {
    pub fn find(
        self,
        probe: &Probe,
        consumer: &Consumer,
        partitions: u32,
        context: &Context,
    ) -> Result<Starting, Failure> {
        let edge = |edge| probe.insist(context, || probe.offsets(edge, partitions, OPEN_TIMEOUT));
        let (beginnings, ends) = (edge(Offset::Beginning)?, edge(Offset::End)?);
        let mut detail = Detail { topic_id: topic_id(probe, watcher::TIMEOUT), has_read: false };
        let (topic, keeping) = (&probe.topic, context.keeping.as_ref());
        let may_drop = keeping.is_some_and(|keeping| keeping.may_drop);
        let resumed = keeping.and_then(|keeping| keeping.take_resumed()).map(|resumed| resumed.position);
        let is_resumed = resumed.is_some();
        let give_up = |trouble: String| {
            if !may_drop {
                return Err(lost(&trouble, is_resumed, context));
            }
            context.warn(&format!("{trouble}; `--drop-state` says to go on from the earliest record there"));
            Ok(())
        };
        let mut starts = match (resumed, self) {
            (Some(Position { offsets, detail: stored }), _) => {
                let stored: Detail =
                    stored.map_or(Ok(Detail::default()), serde_json::from_value).map_err(|error| {
                        Failure::lasting(format!("its stored position cannot be read: {error}"))
                    })?;
                let has_other_id = stored.topic_id.zip(detail.topic_id).is_some_and(|(old, new)| old != new);
                if has_other_id || offsets.keys().any(|partition| *partition >= partitions) {
                    give_up(replaced(topic))?;
                    beginnings.clone()
                } else {
                    detail = Detail { topic_id: detail.topic_id.or(stored.topic_id), ..stored };
                    // All that a partition has had since it was added is still to be read.
                    filled(&offsets, &vec![0; partitions as usize])
                }
            }
            (None, Start::Earliest) => beginnings.clone(),
            (None, Start::Latest) => ends.clone(),
            (None, Start::Group) => {
                filled(&probe.insist(context, || consumer.committed(partitions))?, &beginnings)
            }
        };
        let mut losses = Vec::new();
        for (partition, (next, (&beginning, &end))) in
            (0..).zip(starts.iter_mut().zip(beginnings.iter().zip(&ends)))
        {
            // An end may lag for a moment, so only a fetch can prove that an offset lies beyond it.
            if *next < beginning || *next > end && may_drop {
                losses.push(gone(topic, partition, *next, Some(beginning)));
                *next = beginning;
            }
        }
        if !losses.is_empty() {
            give_up(losses.join("\n  "))?;
        }
        Ok(Starting { partitions: starts.into_iter().zip(ends).collect(), detail })
    }
}

fn filled(offsets: &Offsets, defaults: &[u64]) -> Vec<u64> {
    (0..).zip(defaults).map(|(partition, default)| *offsets.get(&partition).unwrap_or(default)).collect()
}

pub fn replaced(topic: &Topic) -> String {
    format!(
        "{topic} is not the one that was being read: it was deleted and created again, or this is another cluster"
    )
}

pub fn gone(topic: &Topic, partition: i32, next: u64, beginning: Option<u64>) -> String {
    let why = match beginning.filter(|beginning| *beginning > next) {
        Some(beginning) => {
            format!(
                "it now starts at {beginning}, so {} offsets were deleted before they were read",
                beginning - next
            )
        }
        None => "the partition was truncated or created anew".to_owned(),
    };
    format!("offset {next} is gone from partition {partition} of {topic}: {why}")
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
