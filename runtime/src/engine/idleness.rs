//! Which of a spout's partitions are idle. Only its reader can tell, and only while it is reading: further
//! downstream, backpressure looks just like silence.

use std::time::{Duration, Instant};

use super::node::Node;
use crate::{Read, SourceNews, Spout};

pub struct Idleness {
    /// The operator that is told.
    pub listener: usize,
    after: Duration,
    silent_since: Option<Instant>,
    /// What was last said of each partition.
    told: Vec<bool>,
}

impl Idleness {
    /// One for each operator that asks for news of `reader`.
    pub fn of(nodes: &[Node], reader: usize) -> Vec<Self> {
        let spout_of = |mut node: usize| {
            while let Some(input) = nodes[node].inputs.first() {
                node = input.operator;
            }
            node
        };
        let new = |listener: usize| {
            Some(Self {
                listener,
                after: nodes[listener].traits.idle_after?,
                silent_since: None,
                told: Vec::new(),
            })
        };
        (0..nodes.len()).filter(|node| spout_of(*node) == reader).filter_map(new).collect()
    }

    /// What must be said before `read` goes on its way.
    pub fn news(&mut self, spout: &dyn Spout, read: &Read) -> Vec<SourceNews> {
        self.silent_since = match read {
            Read::End => return vec![SourceNews::Ended],
            Read::Block(block) if block.batch.num_rows() > 0 => None,
            Read::Block(_) | Read::Nothing => self.silent_since.or_else(|| Some(Instant::now())),
        };
        let partitions: Vec<_> = match spout.idle_partitions(self.after) {
            Some(all) => all.into_iter().map(|(origin, idle)| (Some(origin), idle)).collect(),
            None => vec![(None, self.silent_since.is_some_and(|since| since.elapsed() >= self.after))],
        };
        let told = std::mem::replace(&mut self.told, partitions.iter().map(|(_, idle)| *idle).collect());
        let changed =
            partitions.into_iter().enumerate().filter(|(at, (_, idle))| told.get(*at) != Some(idle));
        let mut changed: Vec<_> = changed.map(|(_, partition)| partition).collect();
        // One that wakes must hold time back before one that falls silent lets it go.
        changed.sort_by_key(|(_, idle)| *idle);
        changed.into_iter().map(|(origin, idle)| SourceNews::Partition { origin, idle }).collect()
    }
}
