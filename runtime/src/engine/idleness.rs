//! Which of a spout's partitions are idle. Only its reader can tell, and only while it is reading: further
//! downstream, backpressure looks just like silence.

use std::time::{Duration, Instant};

use super::alignment::reader_of;
use super::node::Node;
use crate::{Read, SourceNews, Spout};

pub struct Idleness {
    /// The operator that is told.
    pub listener: usize,
    after: Duration,
    silent_since: Option<Instant>,
    /// When a record last ended the silence of all partitions.
    woke: Option<Instant>,
    /// What was last said of each partition.
    told: Vec<bool>,
}

impl Idleness {
    /// One for each operator that asks for news of `reader`.
    pub fn of(nodes: &[Node], reader: usize) -> Vec<Self> {
        let new = |listener: usize| {
            Some(Self {
                listener,
                after: nodes[listener].traits.idle_after?,
                silent_since: None,
                woke: None,
                told: Vec::new(),
            })
        };
        (0..nodes.len()).filter(|node| reader_of(nodes, *node) == reader).filter_map(new).collect()
    }

    /// What must be said before `read` goes on its way.
    pub fn news(&mut self, spout: &dyn Spout, read: &Read) -> Vec<SourceNews> {
        self.silent_since = match read {
            Read::End => return vec![SourceNews::Ended],
            Read::Stop => return Vec::new(),
            Read::Block(block) if block.batch.num_rows() > 0 => None,
            Read::Block(_) | Read::Nothing => self.silent_since.or_else(|| Some(Instant::now())),
        };
        let partitions: Vec<_> = match spout.idle_partitions(self.after) {
            Some(all) => all.into_iter().map(|(origin, idle)| (Some(origin), idle)).collect(),
            None => vec![(None, self.silent_since.is_some_and(|since| since.elapsed() >= self.after))],
        };
        self.changes(partitions, Instant::now())
    }

    fn changes(&mut self, mut partitions: Vec<(Option<u64>, bool)>, now: Instant) -> Vec<SourceNews> {
        // When a producer resumes, the partition that it happens to reach first must not make the rest late.
        if !self.told.is_empty()
            && self.told.iter().all(|idle| *idle)
            && partitions.iter().any(|(_, idle)| !idle)
        {
            self.woke = Some(now);
        }
        if self.woke.is_some_and(|woke| now < woke + self.after) {
            partitions.iter_mut().for_each(|(_, idle)| *idle = false);
        }
        let told = std::mem::replace(&mut self.told, partitions.iter().map(|(_, idle)| *idle).collect());
        let changed =
            partitions.into_iter().enumerate().filter(|(at, (_, idle))| told.get(*at) != Some(idle));
        let mut changed: Vec<_> = changed.map(|(_, partition)| partition).collect();
        // One that wakes must hold time back before one that falls silent lets it go.
        changed.sort_by_key(|(_, idle)| *idle);
        changed.into_iter().map(|(origin, idle)| SourceNews::Partition { origin, idle }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_silence_of_all_partitions_each_gets_time_to_resume() {
        let (start, after) = (Instant::now(), Duration::from_secs(5));
        let mut idleness = Idleness { listener: 0, after, silent_since: None, woke: None, told: Vec::new() };
        let mut changes = |second, idle: [bool; 2]| {
            idleness.changes((0..).map(Some).zip(idle).collect(), start + Duration::from_secs(second))
        };
        let news = |origin, idle| SourceNews::Partition { origin: Some(origin), idle };
        assert_eq!(changes(0, [true, true]), [news(0, true), news(1, true)]);
        assert_eq!(changes(10, [false, true]), [news(0, false), news(1, false)]);
        assert_eq!(changes(14, [false, true]), []);
        assert_eq!(changes(15, [false, true]), [news(1, true)]);
        assert_eq!(changes(16, [true, false]), [news(1, false), news(0, true)]);
    }
}
