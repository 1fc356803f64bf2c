//! What the process that runs a topology may ask of it, besides the plan.

use std::sync::Arc;

use arrow::array::RecordBatch;

use crate::Stop;

/// Sees every block that is emitted, with the index of its operator and the number of its stream. It must be quick.
pub type Observer = Arc<dyn Fn(usize, usize, &RecordBatch) + Send + Sync>;

#[derive(Clone, Default)]
pub struct Hosting {
    /// Gives up a start that is waiting for a service.
    pub abort: Stop,
    /// Other topologies run in the process, so its memory is not all this one's.
    pub is_shared: bool,
    pub observer: Option<Observer>,
}
