//! The blocks that the primary has read and a `skip` query has not taken. When it is full or stale the oldest are
//! let go, so putting one in never waits.
//!
//! A *lane* is a sequence in which records are numbered: a partition by its offsets, or any other spout by its count.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;

/// Each partition's origin, and whether it is idle. `None` for a spout of one lane.
pub type Partitions = Option<Vec<(u64, bool)>>;

/// Consecutive numbers of one lane.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stretch {
    pub from: u64,
    /// The first that it leaves out.
    pub to: u64,
    /// Fewer than its numbers where a partition has offsets that are no records.
    pub records: u64,
    /// The place of its first record.
    pub first: Option<u64>,
    /// The place of the last record before `to`.
    pub last: Option<u64>,
}

pub type Stretches = BTreeMap<u32, Stretch>;

impl Stretch {
    /// The empty one at its end.
    pub fn end(self) -> Self {
        Self { from: self.to, records: 0, first: None, ..self }
    }
}

/// Lengthens each lane by what follows it.
pub fn extend(stretches: &mut Stretches, later: &Stretches) {
    for (lane, later) in later {
        let own = stretches.entry(*lane).or_insert(Stretch { from: later.from, ..Stretch::default() });
        (own.to, own.records) = (later.to, own.records + later.records);
        (own.first, own.last) = (own.first.or(later.first), later.last.or(own.last));
    }
}

/// A block as the primary read it.
pub struct Piece {
    pub batch: RecordBatch,
    pub available: (Instant, Instant),
    pub stretches: Stretches,
    pub partitions: Partitions,
    pub bytes: usize,
    pub read_at: Instant,
}

pub struct Tap {
    pieces: VecDeque<Arc<Piece>>,
    bytes: usize,
    most_bytes: usize,
    /// A megabyte may be hours of lookups, and the query is to be fresh.
    longest_wait: Duration,
    /// What has been let go since a piece was last taken. Each lane ends where the next piece begins.
    pub passed: Stretches,
}

impl Tap {
    pub fn new(most_bytes: usize, longest_wait: Duration) -> Self {
        Self { pieces: VecDeque::new(), bytes: 0, most_bytes, longest_wait, passed: Stretches::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn put(&mut self, piece: Arc<Piece>) {
        if self.is_stale(piece.read_at) || self.bytes + piece.bytes > self.most_bytes {
            // One long gap spoils fewer windows than many short ones.
            self.let_go(self.bytes / 2);
        }
        self.bytes += piece.bytes;
        self.pieces.push_back(piece);
    }

    fn is_stale(&self, now: Instant) -> bool {
        self.pieces.front().is_some_and(|oldest| now - oldest.read_at > self.longest_wait)
    }

    /// Pieces also age while none is put in.
    pub fn let_go_of_stale(&mut self, now: Instant) {
        while self.is_stale(now) {
            self.let_go(self.bytes / 2);
        }
    }

    /// Keeps no more than the newest `bytes`.
    pub fn let_go(&mut self, bytes: usize) {
        while self.bytes > bytes && self.pop().is_some() {}
    }

    /// The caller has dealt with what has `passed`.
    pub fn take(&mut self) -> Option<Arc<Piece>> {
        let piece = self.pop();
        self.passed.values_mut().for_each(|stretch| *stretch = stretch.end());
        piece
    }

    fn pop(&mut self) -> Option<Arc<Piece>> {
        let piece = self.pieces.pop_front()?;
        self.bytes -= piece.bytes;
        extend(&mut self.passed, &piece.stretches);
        Some(piece)
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::Schema;

    use super::*;

    fn piece(from: u64, bytes: usize, read_at: Instant) -> Arc<Piece> {
        let batch = RecordBatch::new_empty(Arc::new(Schema::empty()));
        let stretches = [(0, Stretch { from, to: from + 1, records: 1, ..Stretch::default() })].into();
        Arc::new(Piece { batch, available: (read_at, read_at), stretches, partitions: None, bytes, read_at })
    }

    fn passed(tap: &Tap) -> u64 {
        tap.passed.get(&0).map_or(0, |passed| passed.records)
    }

    /// The records that have been let go after each of ten pieces of one record.
    fn let_go(bytes: usize, apart: Duration) -> Vec<u64> {
        let (mut tap, start) = (Tap::new(400, Duration::from_secs(3)), Instant::now());
        let put = |from: u64| {
            tap.put(piece(from, bytes, start + apart * from as u32));
            passed(&tap)
        };
        (0..10).map(put).collect()
    }

    #[test]
    fn stale_pieces_go_although_none_follows() {
        let (mut tap, start) = (Tap::new(400, Duration::from_secs(3)), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        (0..4).for_each(|from| tap.put(piece(from, 1, at(from))));
        let passed_by = |seconds| {
            tap.let_go_of_stale(at(seconds));
            passed(&tap)
        };
        assert_eq!([3, 4, 60].map(passed_by), [0, 2, 4]);
    }

    #[test]
    fn the_older_half_goes_when_it_is_full_or_stale() {
        let halved = [0, 0, 0, 0, 2, 2, 4, 4, 6, 6];
        assert_eq!(let_go(100, Duration::ZERO), halved);
        assert_eq!(let_go(1, Duration::from_secs(1)), halved);
        assert_eq!(let_go(1, Duration::ZERO), [0; 10]);
    }
}
