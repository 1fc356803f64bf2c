//! What a bolt produces during one call.

use arrow::array::RecordBatch;

#[derive(Default)]
pub struct Output {
    pub(crate) blocks: Vec<(usize, RecordBatch)>,
    pub(crate) held: bool,
    pub(crate) dead_letters: u64,
    pub(crate) retries: u64,
}

impl Output {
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

    /// Removes what was emitted, with each block's stream.
    pub fn take(&mut self) -> Vec<(usize, RecordBatch)> {
        std::mem::take(&mut self.blocks)
    }
}
