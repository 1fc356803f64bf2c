//! Which stages need rows from other shards, and which of those need watermarks too.

use std::time::Duration;

use orientstream_runtime::Route;
use orientstream_spec::manifest::{Grouping, Manifest};

use super::graph::{Graph, Planned};
use super::stage::Feed;

/// Where a stage's records are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Placement {
    /// Each stays in the shard that it was in.
    Local,
    /// All are in the first shard already.
    First,
    /// They come through an exchange.
    Crossing { to_first: bool },
}

impl Placement {
    pub fn is_first(self) -> bool {
        matches!(self, Self::First | Self::Crossing { to_first: true })
    }
}

pub(super) fn key_of(feed: &Feed) -> Option<&Vec<usize>> {
    if let Route::Fields(columns) = &feed.route { Some(columns) } else { None }
}

impl Graph {
    pub(super) fn placements(&self, manifest: &Manifest) -> Vec<Placement> {
        let mut all: Vec<Placement> = Vec::new();
        for Planned { stage, component, .. } in &self.stages {
            let component = manifest.components.iter().find(|it| it.id.value == *component);
            // Code that we cannot see into may count on the grouping that it is given.
            let is_entry = stage
                .feeds
                .iter()
                .any(|it| Some(&self.stages[it.stream.stage].component) != component.map(|it| &it.id.value));
            let written =
                component.filter(|it| is_entry && stage.traits.idle_after.is_none() && !self.keeps_keys(it));
            let written = written.and_then(|it| it.common.grouping.as_ref()).map(|it| &it.value);
            let is_keyed = stage.feeds.iter().all(|feed| key_of(feed).is_some());
            // A row that moves to another key could be taken back by one shard after another has put it anew.
            let may_move = |feed: &Feed| {
                let keys = feed.stream.shape.key.as_ref().zip(key_of(feed));
                stage.kind != "aggregate"
                    && keys.is_some_and(|(own, by)| by.iter().any(|it| !own.contains(it)))
            };
            let to_first = match written {
                _ if stage.stateful => Some(!is_keyed || stage.feeds.iter().any(may_move)),
                Some(Grouping::Global) => Some(true),
                Some(Grouping::Fields(_)) if is_keyed => Some(false),
                _ => None,
            };
            let is_there =
                !stage.feeds.is_empty() && stage.feeds.iter().all(|it| all[it.stream.stage].is_first());
            all.push(match to_first {
                Some(true) | None if is_there => Placement::First,
                Some(to_first) => Placement::Crossing { to_first },
                None => Placement::Local,
            });
        }
        all
    }

    /// For each stage that watermarks reach and that they are needed at or after: the longest `idle_after` upstream.
    pub(super) fn graces(&self) -> Vec<Option<Duration>> {
        let (mut sent, mut reaching): (Vec<Option<Duration>>, Vec<_>) = Default::default();
        for Planned { stage, .. } in &self.stages {
            let upstream = stage.feeds.iter().filter_map(|feed| sent[feed.stream.stage]).max();
            reaching.push(upstream);
            sent.push(if stage.traits.sets_watermark {
                Some(stage.traits.idle_after.unwrap_or_default())
            } else {
                upstream
            });
        }
        let mut is_needed = vec![false; self.stages.len()];
        for (index, Planned { stage, .. }) in self.stages.iter().enumerate().rev() {
            is_needed[index] = stage.traits.event_time || is_needed[index] && !stage.traits.sets_watermark;
            let passes_on = is_needed[index];
            stage.feeds.iter().for_each(|feed| is_needed[feed.stream.stage] |= passes_on);
        }
        reaching.into_iter().zip(is_needed).map(|(grace, is_needed)| grace.filter(|_| is_needed)).collect()
    }
}
