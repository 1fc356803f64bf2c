//! Keeps spouts that are read at full speed level in event time. An operator goes by its slowest input, so
//! whatever a faster one reads ahead would only pile up as state.

use super::State;
use super::node::Node;
use crate::Watermark;

/// Two origins of watermarks that meet in one operator: one of this source, and one of `source`.
pub struct Meeting {
    own: usize,
    other: usize,
    source: usize,
}

/// The meetings of the spout that `reader` reads. `readers` has the node of each source.
pub fn meetings(nodes: &[Node], readers: &[usize], reader: usize) -> Vec<Meeting> {
    let origins = || (0..nodes.len()).filter(|node| nodes[*node].traits.sets_watermark);
    let mut meetings = Vec::new();
    for own in origins().filter(|own| reader_of(nodes, *own) == reader) {
        for other in origins().filter(|other| reader_of(nodes, *other) != reader) {
            let meet = |node: &Node| {
                node.traits.event_time && [own, other].iter().all(|it| node.event_time.follows(*it))
            };
            let source = readers.iter().position(|node| *node == reader_of(nodes, other));
            meetings.extend(source.filter(|_| nodes.iter().any(meet)).map(|source| Meeting {
                own,
                other,
                source,
            }));
        }
    }
    meetings
}

/// The reader upstream of a node that has one spout.
pub fn reader_of(nodes: &[Node], mut node: usize) -> usize {
    while let Some(input) = nodes[node].inputs.first() {
        node = input.operator;
    }
    node
}

impl State {
    /// Whether `source` must not read now, because its consumers are full, memory is short or it is ahead.
    pub(super) fn holds_back(&self, source: usize) -> bool {
        if self.is_only_tapped(source) {
            return !self.flow.started;
        }
        let is_full = match &self.jobs {
            Some(jobs) if !self.sources[source].bulk => self.room_in_jobs(jobs, source).is_none(),
            // What it reads now must not overtake what it read for a job.
            Some(jobs) if jobs.has_gathered_from(source) => true,
            _ => self.flow.is_blocked(self.sources[source].node, None),
        };
        !self.flow.started
            || self.shut_out
            || is_full
            || self.flow.is_short_of_memory()
            || self.is_ahead(source)
            || self.feeds_full_relay(source)
    }

    /// A passage between shards takes any amount, so this stands in for its backpressure. Shards get about equal
    /// loads, so each goes by its own end of it.
    fn feeds_full_relay(&self, source: usize) -> bool {
        let mut later = self.sources[source + 1..].iter().map(|it| it.node);
        later.any(|node| self.flow.nodes[node].traits.relays && self.flow.is_blocked(node, None))
    }

    /// Live input is never held back and never waited for, since its latency counts. Each source is judged
    /// by its slowest origin, so the slowest of all always goes on.
    fn is_ahead(&self, source: usize) -> bool {
        let time = |origin: usize| match self.flow.nodes[origin].watermark {
            Watermark::At(time) => Some(time),
            Watermark::Idle => None,
        };
        let own = &self.sources[source];
        let Some(slowest) = own.meetings.iter().map(|it| time(it.own)).min().flatten().filter(|_| own.bulk)
        else {
            return false;
        };
        own.meetings.iter().any(|Meeting { other, source, .. }| {
            self.sources[*source].reading
                && self.sources[*source].bulk
                && time(*other).is_some_and(|other| other < slowest)
        })
    }
}
