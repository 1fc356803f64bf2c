//! What a running topology offers its components.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::Keeping;
use crate::plan::component_of;

/// What one small row can come to, as a new key with its state and its result.
pub const MOST_BYTES_PER_ROW: u64 = 2048;

/// Where a topology's warnings and alarms go, a line at a time.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

/// Given to each operator when the topology starts.
#[derive(Clone)]
pub struct Context {
    pub topology: String,
    /// The id of the operator.
    pub operator: String,
    pub memory_limit: u64,
    pub key_groups: usize,
    /// Requested when the topology has failed or must end at once. Whatever waits on an outside
    /// service gives up then, with any failure.
    pub abort: Stop,
    pub notify: Notify,
    /// Whatever takes long over one block adds to this as it goes, so that it is not taken to be stuck.
    pub progress: Arc<AtomicU64>,
    pub stalls: Stalls,
    /// `None` where no checkpoints are kept, and so no changes need to be tracked.
    pub keeping: Option<Keeping>,
}

impl Context {
    /// Held changes all leave in one turn, which backpressure cannot slow, so a low memory limit allows few.
    pub fn most_held_changes(&self) -> usize {
        (self.memory_limit / MOST_BYTES_PER_ROW) as usize
    }

    /// For a component's client that is used outside any topology.
    pub fn outside(operator: &str, abort: Stop, notify: Notify) -> Self {
        Self {
            topology: String::new(),
            operator: operator.to_owned(),
            memory_limit: u64::MAX,
            key_groups: 1,
            abort,
            notify,
            progress: Arc::default(),
            stalls: Stalls::default(),
            keeping: None,
        }
    }

    /// Tells the user of something that does not stop the topology.
    pub fn warn(&self, message: &str) {
        (self.notify)(&format!("`{}`: {message}", component_of(&self.operator)));
    }
}

/// Counts the callers that are waiting out an outage.
#[derive(Clone, Default)]
pub struct Stalls(Arc<AtomicU32>);

/// One of them, until it is dropped.
pub struct Stall(Stalls);

impl Stalls {
    pub fn begin(&self) -> Stall {
        self.0.fetch_add(1, Ordering::Relaxed);
        Stall(self.clone())
    }

    pub(crate) fn count(&self) -> u32 {
        self.0.load(Ordering::Relaxed)
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// A request to stop, which also ends any sleep taken through it.
#[derive(Clone, Default)]
pub struct Stop(Arc<(AtomicBool, Mutex<()>, Condvar)>);

impl Stop {
    pub fn request(&self) {
        let (requested, lock, changed) = &*self.0;
        let _guard = lock.lock();
        requested.store(true, Ordering::Release);
        changed.notify_all();
    }

    pub fn is_requested(&self) -> bool {
        self.0.0.load(Ordering::Acquire)
    }

    /// Returns false if the sleep was cut short.
    pub fn sleep_until(&self, deadline: Instant) -> bool {
        let (_, lock, changed) = &*self.0;
        let mut guard = lock.lock();
        while !self.is_requested() && !changed.wait_until(&mut guard, deadline).timed_out() {}
        !self.is_requested()
    }

    /// Returns false if the sleep was cut short.
    pub fn sleep(&self, duration: Duration) -> bool {
        self.sleep_until(Instant::now() + duration)
    }
}
