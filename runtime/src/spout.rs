//! What a source of records implements. Each spout is read by one thread of its own.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use orientstream_spec::PartitionShare;
use serde::{Deserialize, Serialize};

use crate::{Failure, Stop};

pub trait Spout: Send {
    /// Where it stands before the first `read`, resumed or not. The first checkpoint stores this.
    fn starting_position(&self) -> Position {
        Position::default()
    }

    /// Waits for the next block. It returns soon after `cut.stop` is requested, handing over any
    /// records that it has gathered.
    fn read(&mut self, cut: &Cut) -> Result<Read, Failure>;

    /// After a stop, hands over what it has taken from a source that cannot be read again.
    fn remainder(&mut self) -> Result<Option<SourceBlock>, Failure> {
        Ok(None)
    }

    /// Each partition's number and whether it is idle: caught up, silent for `after`, and with no record in
    /// what `read` has just returned. New ones come last. `None` for a source of one partition, which is
    /// idle once `read` has given nothing for that long.
    fn idle_partitions(&self, _after: Duration) -> Option<Vec<(u64, bool)>> {
        None
    }

    /// The partitions, named as in [`SourceNews`], of which it has left records out just before what `read` has
    /// returned.
    fn missed(&self) -> Vec<Option<u64>> {
        Vec::new()
    }

    /// The part that other threads use while `read` waits or is held back.
    fn inlet(&self) -> Arc<dyn Inlet>;
}

/// When to cut a block: once its oldest record has waited for `interval`, or at a cap. Input with no
/// pace of its own is cut at once.
pub struct Cut<'a> {
    pub interval: Duration,
    /// At least 1.
    pub max_records: usize,
    /// A block may pass this by one record.
    pub max_bytes: usize,
    pub stop: &'a Stop,
}

pub enum Read {
    Block(SourceBlock),
    /// Nothing came. Call again.
    Nothing,
    /// A bounded input is exhausted.
    End,
    /// It gives no more in this run, though its input has not ended.
    Stop,
}

/// What a spout tells the origin of its watermarks, in order with its blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceNews {
    /// Every partition is announced before its first record. `origin` is `None` where there is only one.
    Partition {
        origin: Option<u64>,
        idle: bool,
    },
    /// Records of this partition have been left out.
    Missed {
        origin: Option<u64>,
    },
    Ended,
}

pub struct SourceBlock {
    /// May be empty, when only the position has moved.
    pub batch: RecordBatch,
    /// When its oldest and its newest record became available.
    pub available: (Instant, Instant),
    /// Where reading goes on after this block. What is left out has not moved.
    pub position: Position,
}

impl SourceBlock {
    /// The size of its records. Small blocks share the buffer that they were read into, so its size says little.
    pub fn bytes(&self) -> usize {
        let bytes = |column: &ArrayRef| match column.as_binary_view_opt() {
            Some(records) => records.views().inner().len() + records.total_buffer_bytes_used(),
            None => column.get_array_memory_size(),
        };
        self.batch.columns().iter().map(bytes).sum()
    }
}

/// Where a spout stands. It is stored with each checkpoint, so it is small and holds no secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// The next offset to read, by partition.
    pub offsets: BTreeMap<u32, u64>,
    /// Whatever else the spout needs to find its place.
    pub detail: Option<serde_json::Value>,
}

impl Position {
    /// Takes in what a later position says, and keeps what that leaves out.
    pub(crate) fn advance(&mut self, later: Position) {
        self.offsets.extend(later.offsets);
        self.detail = later.detail.or(self.detail.take());
    }
}

pub trait Inlet: Send + Sync {
    /// Must not block.
    fn arrivals(&self, now: Instant) -> Arrivals;

    /// Every effect of the records before `position` has reached the sinks. `last` marks the final
    /// call, which may block until the position is stored.
    fn commit(&self, _position: &Position, _last: bool) {}
}

/// What has come to a source, whether or not it has been read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrivals {
    /// Records received since the start, and the instant for which that figure holds. `None` where
    /// input has no pace of its own.
    pub received: Option<(f64, Instant)>,
    /// Records received and not yet in a block.
    pub backlog: u64,
    /// When the oldest of those became available.
    pub oldest: Option<Instant>,
    /// It is reading input that was there at the start.
    pub bulk: bool,
    pub brokers: u32,
    pub partitions: u32,
    pub busiest_partition: Option<PartitionShare>,
}
