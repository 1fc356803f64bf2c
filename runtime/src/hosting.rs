//! What the process that runs a topology may ask of it, besides the plan.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::RecordBatch;

use crate::{Permits, Stop};

/// Sees every block that is emitted, with the index of its operator and the number of its stream. It must be quick.
pub type Observer = Arc<dyn Fn(usize, usize, &RecordBatch) + Send + Sync>;

#[derive(Clone, Default)]
pub struct Hosting {
    /// Gives up a start that is waiting for a service.
    pub abort: Stop,
    /// Other topologies run in the process, so its memory is not all this one's.
    pub is_shared: bool,
    pub observer: Option<Observer>,
    /// Limits the threads that compute, in all the topologies that have it.
    pub permits: Option<Permits>,
    /// Samples are taken whole seconds after this, so that those of several topologies cover the same time.
    pub sample_beat: Option<Instant>,
}
