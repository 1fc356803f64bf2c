//! What has come to each partition and when, and how far it has been read. It reads no clock.
//!
//! Offsets are not records: markers, aborted transactions and compaction leave gaps. So every count is
//! a distance in offsets, scaled by the records per offset that the reader has lately found.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use orientstream_runtime::Arrivals;
use orientstream_spec::PartitionShare;

use super::Offsets;
use super::lanes::Lanes;

/// A long backlog keeps its times more coarsely, and not in more memory.
const MOST_MARKS: usize = 512;
/// About how many of the latest offsets the records per offset are taken from.
const DENSITY_WINDOW: f64 = 10_000.0;
/// Over about this time, the partitions' shares of the arrivals are taken.
const SHARE_SECONDS: f64 = 10.0;

pub struct Ledger {
    /// By lane.
    partitions: Vec<Partition>,
    /// Replaced whole at each change, so that a change is cheap to see.
    pub lanes: Arc<Lanes>,
    pub brokers: u32,
    received: (f64, Instant),
    records_read: f64,
    offsets_read: f64,
    /// Records whose value was null.
    pub nulls: u64,
    /// A topic whose name another has taken.
    pub replaced: Option<String>,
}

struct Partition {
    /// The first offset that is in no block yet.
    next: u64,
    /// The offsets below this were there at the start.
    bulk_end: u64,
    end: u64,
    /// The offsets that it has gained, the older ones faded.
    gained: f64,
    /// When `end` was first seen.
    moved: Instant,
    /// Ends beyond `next`, rising, each with when it was first seen.
    marks: VecDeque<(u64, Instant)>,
}

impl Ledger {
    pub fn new(brokers: u32, now: Instant) -> Self {
        Self {
            partitions: Vec::new(),
            lanes: Arc::default(),
            brokers,
            received: (0.0, now),
            records_read: 1.0,
            offsets_read: 1.0,
            nulls: 0,
            replaced: None,
        }
    }

    /// Adds a partition that is read from `start`. What lies before `bulk_end` does not count as arriving.
    pub fn add_partition(&mut self, start: u64, bulk_end: u64) {
        self.partitions.push(Partition {
            next: start,
            bulk_end,
            end: bulk_end.max(start),
            gained: 0.0,
            moved: self.received.1,
            marks: VecDeque::new(),
        });
    }

    /// Adds one whose records before `end` have waited since the start.
    pub fn add_live_partition(&mut self, start: u64, end: u64) {
        self.add_partition(start, start);
        if let Some(partition) = self.partitions.last_mut().filter(|_| end > start) {
            partition.end = end;
            partition.marks.push_back((end, partition.moved));
        }
    }

    fn is_present(&self, lane: usize) -> bool {
        self.lanes.all.get(lane).is_none_or(|lane| lane.is_present)
    }

    fn present(&self) -> impl Iterator<Item = (usize, &Partition)> + Clone {
        self.partitions.iter().enumerate().filter(|(lane, _)| self.is_present(*lane))
    }

    /// Where reading goes on in a lane, and its end at the start.
    pub fn span(&self, lane: usize) -> (u64, u64) {
        (self.partitions[lane].next, self.partitions[lane].bulk_end)
    }

    /// The offsets that a lane is known to have and that are in no block yet.
    pub fn unread(&self, lane: usize) -> u64 {
        self.partitions[lane].end.saturating_sub(self.partitions[lane].next)
    }

    fn density(&self) -> f64 {
        self.records_read / self.offsets_read
    }

    /// Notes every partition's end, and says whether any has moved.
    pub fn note_ends(&mut self, ends: &[u64], now: Instant) -> bool {
        let mut new_offsets = 0;
        let kept = (-now.saturating_duration_since(self.received.1).as_secs_f64() / SHARE_SECONDS).exp();
        self.partitions.iter_mut().for_each(|partition| partition.gained *= kept);
        for (partition, &end) in self.partitions.iter_mut().zip(ends).filter(|(it, end)| **end > it.end) {
            new_offsets += end - partition.end;
            partition.gained += (end - partition.end) as f64;
            (partition.end, partition.moved) = (end, now);
            if partition.marks.len() == MOST_MARKS {
                // A merged pair keeps the earlier time, so that a wait is never understated.
                let pairs = partition.marks.make_contiguous().chunks(2);
                partition.marks = pairs.map(|pair| (pair[pair.len() - 1].0, pair[0].1)).collect();
            }
            if end > partition.next {
                partition.marks.push_back((end, now));
            }
        }
        self.received = (self.received.0 + new_offsets as f64 * self.density(), now);
        new_offsets > 0
    }

    /// Notes a block of `records` after which reading goes on at `position`.
    pub fn note_read(&mut self, position: &Offsets, records: usize) {
        for (&number, &next) in position {
            let partition = &mut self.partitions[number as usize];
            self.offsets_read += next.saturating_sub(partition.next) as f64;
            partition.next = next;
            partition.marks.drain(..partition.marks.partition_point(|(end, _)| *end <= next));
        }
        self.records_read += records as f64;
        let fade = (DENSITY_WINDOW / self.offsets_read).min(1.0);
        self.records_read *= fade;
        self.offsets_read *= fade;
    }

    /// Whether the partition has been read to its end, and the broker has since been seen to get nothing
    /// for `after`. So neither backpressure nor an outage makes a partition idle.
    pub fn is_idle(&self, partition: usize, after: Duration) -> bool {
        let Partition { next, end, moved, .. } = self.partitions[partition];
        (next == end || !self.is_present(partition))
            && self.received.1.saturating_duration_since(moved) >= after
    }

    pub fn is_bulk(&self, partition: usize, offset: u64) -> bool {
        offset < self.partitions[partition].bulk_end
    }

    /// When the partition's end was seen to have passed `offset`. `None` if it has not been yet, or if the
    /// record was there at the start.
    pub fn available(&self, partition: usize, offset: u64) -> Option<Instant> {
        let marks = &self.partitions[partition].marks;
        let mark = marks.get(marks.partition_point(|(end, _)| *end <= offset));
        mark.filter(|_| !self.is_bulk(partition, offset)).map(|(_, seen)| *seen)
    }

    pub fn arrivals(&self) -> Arrivals {
        let unread: u64 = self.present().map(|(lane, _)| self.unread(lane)).sum();
        let waiting_since = self.present().filter_map(|(lane, it)| self.available(lane, it.next));
        Arrivals {
            received: Some(self.received),
            backlog: (unread as f64 * self.density()).round() as u64,
            oldest: waiting_since.min(),
            bulk: self.present().any(|(_, it)| it.next < it.bulk_end),
            brokers: self.brokers,
            partitions: self.present().count() as u32,
            busiest_partition: self.busiest_partition(),
        }
    }

    fn busiest_partition(&self) -> Option<PartitionShare> {
        let gains = self.partitions.iter().map(|partition| partition.gained);
        let (lane, most) = gains.clone().enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let number = self.lanes.all.get(lane).map_or(lane as u32, |lane| lane.partition.number as u32);
        (most >= 1.0).then(|| PartitionShare { number, share: most / gains.sum::<f64>() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ledger(bulk_end: u64) -> (Ledger, impl Fn(u64) -> Instant) {
        let start = Instant::now();
        let mut ledger = Ledger::new(1, start);
        ledger.add_partition(0, bulk_end);
        (ledger, move |seconds| start + Duration::from_secs(seconds))
    }

    #[test]
    fn a_backlog_from_before_the_start_has_no_age_and_no_rate() {
        let (mut ledger, at) = ledger(100);
        ledger.note_ends(&[110], at(1));
        let arrivals = ledger.arrivals();
        assert_eq!((arrivals.bulk, arrivals.backlog, arrivals.oldest), (true, 110, None));
        assert_eq!(arrivals.received, Some((10.0, at(1))));

        ledger.note_read(&[(0, 100)].into(), 100);
        let arrivals = ledger.arrivals();
        assert_eq!((arrivals.bulk, arrivals.backlog, arrivals.oldest), (false, 10, Some(at(1))));
    }

    #[test]
    fn the_busiest_partition_is_the_one_that_is_busiest_now() {
        let (mut ledger, at) = ledger(0);
        ledger.add_partition(0, 0);
        assert_eq!(ledger.arrivals().busiest_partition, None);
        ledger.note_ends(&[750, 250], at(1));
        assert_eq!(ledger.arrivals().busiest_partition, Some(PartitionShare { number: 0, share: 0.75 }));
        ledger.note_ends(&[760, 340], at(100));
        let PartitionShare { number, share } = ledger.arrivals().busiest_partition.unwrap();
        assert!(number == 1 && (share - 0.9).abs() < 0.01, "{number} {share}");
    }

    #[test]
    fn a_record_is_available_from_when_the_end_passed_it() {
        let (mut ledger, at) = ledger(0);
        ledger.note_ends(&[10], at(1));
        ledger.note_ends(&[10], at(2));
        ledger.note_ends(&[20], at(3));
        assert_eq!([9, 10, 20].map(|offset| ledger.available(0, offset)), [Some(at(1)), Some(at(3)), None]);
    }

    #[test]
    fn a_partition_is_idle_only_when_it_is_caught_up_and_silent() {
        let (mut ledger, at) = ledger(10);
        let is_idle = |ledger: &Ledger| ledger.is_idle(0, Duration::from_secs(5));
        ledger.note_ends(&[10], at(60));
        assert!(!is_idle(&ledger));
        ledger.note_read(&[(0, 10)].into(), 10);
        assert!(is_idle(&ledger));
        ledger.note_read(&[(0, 11)].into(), 1);
        assert!(!is_idle(&ledger));
        ledger.note_ends(&[11], at(61));
        assert!(!is_idle(&ledger));
        ledger.note_ends(&[11], at(66));
        assert!(is_idle(&ledger));
    }

    #[test]
    fn gaps_are_not_counted_as_records() {
        let (mut ledger, at) = ledger(2000);
        ledger.note_read(&[(0, 2000)].into(), 1000);
        ledger.note_ends(&[2200], at(1));
        assert_eq!(ledger.arrivals().backlog, 100);
        assert_eq!(ledger.arrivals().received.map(|(records, _)| records.round()), Some(100.0));
    }

    #[test]
    fn a_long_backlog_keeps_its_age_in_bounded_memory() {
        let (mut ledger, at) = ledger(0);
        for second in 1..10_000 {
            ledger.note_ends(&[second], at(second));
        }
        assert!(ledger.partitions[0].marks.len() <= MOST_MARKS);
        assert_eq!(ledger.arrivals().oldest, Some(at(1)));
        assert_eq!(ledger.available(0, 9998), Some(at(9999)));
    }
}
