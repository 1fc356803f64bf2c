//! What a bolt produces during one call.

use std::time::{Duration, Instant};

use arrow::array::RecordBatch;

/// How far event time has got at a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watermark {
    /// No record with an earlier time, in microseconds, is still expected.
    At(i64),
    /// The source has nothing to give, and holds no other back.
    Idle,
}

#[derive(Default)]
pub struct Output {
    pub(crate) blocks: Vec<(usize, RecordBatch)>,
    pub(crate) held: bool,
    pub(crate) dead_letters: u64,
    pub(crate) retries: u64,
    pub(crate) late_records: u64,
    pub(crate) child_cpu_seconds: f64,
    pub(crate) idle: Duration,
    pub(crate) event_time: i64,
    pub(crate) watermark: Option<Watermark>,
    pub(crate) wake_at: Option<Instant>,
    pub(crate) origins_idle: bool,
    pub(crate) available: Option<(Instant, Instant)>,
    pub(crate) wants_checkpoint: bool,
    pub(crate) at_barrier: bool,
}

impl Output {
    /// For calling a bolt outside a topology.
    pub fn at(event_time: i64) -> Self {
        Self { event_time, ..Self::default() }
    }

    /// Emits on the operator's main stream.
    pub fn emit(&mut self, batch: RecordBatch) {
        self.emit_on(0, batch);
    }

    /// Emits on the stream with this number. An empty batch is dropped.
    pub fn emit_on(&mut self, stream: usize, batch: RecordBatch) {
        if batch.num_rows() > 0 {
            self.blocks.push((stream, batch));
        }
    }

    /// Counts records that could not be processed.
    pub fn count_dead_letters(&mut self, records: usize) {
        self.dead_letters += records as u64;
    }

    /// Says that the block's effect waits for the next flush. The runtime flushes in time for the SLO,
    /// and counts the wait as latency.
    pub fn hold(&mut self) {
        self.held = true;
    }

    /// Counts an attempt that an outside service failed.
    pub fn count_retry(&mut self) {
        self.retries += 1;
    }

    /// Counts CPU time that a child process has used for this executor.
    pub fn count_child_cpu(&mut self, seconds: f64) {
        self.child_cpu_seconds += seconds;
    }

    /// Counts a wait within this call that more records would not make longer, and so is no part of their cost.
    pub fn count_idle(&mut self, waited: Duration) {
        self.idle += waited;
    }

    /// Counts records that came after their results were final.
    pub fn count_late(&mut self, records: usize) {
        self.late_records += records as u64;
    }

    /// The operator's watermark, if it acts on event time. At the start it is `i64::MIN`.
    pub fn event_time(&self) -> i64 {
        self.event_time
    }

    /// Whether every origin of its watermarks is idle.
    pub fn origins_are_idle(&self) -> bool {
        self.origins_idle
    }

    /// When the oldest and the newest record behind this call's block or watermark became available.
    pub fn available(&self) -> Option<(Instant, Instant)> {
        self.available
    }

    /// Whether this call comes just before a checkpoint.
    pub fn is_at_barrier(&self) -> bool {
        self.at_barrier
    }

    /// Asks for a checkpoint at the usual interval, although no record may have come.
    pub fn ask_for_checkpoint(&mut self) {
        self.wants_checkpoint = true;
    }

    /// Sends a watermark behind what this call emits. Only for an operator that `sets_watermark`.
    pub fn set_watermark(&mut self, watermark: Watermark) {
        self.watermark = Some(watermark);
    }

    /// Asks for a tick at `instant` or before. Each tick must ask anew for what it still needs.
    pub fn wake_at(&mut self, instant: Instant) {
        self.wake_at = Some(self.wake_at.map_or(instant, |other| other.min(instant)));
    }

    /// Removes what was emitted, with each block's stream.
    pub fn take(&mut self) -> Vec<(usize, RecordBatch)> {
        std::mem::take(&mut self.blocks)
    }
}
