//! Keeps the process within its memory limit: first by holding less on its way, and then by stopping.

use std::time::{Duration, Instant};

use orientstream_spec::Role;
use orientstream_spec::units::show_bytes;
use parking_lot::MutexGuard;

use super::{Engine, State};
use crate::plan::component_of;
use crate::system::{ProcessGauge, release_free_memory};
use crate::{Ending, Failure, Notify};

/// As shares of the limit. What is left above the last is for finishing and for the final checkpoint.
const RELAX_BELOW: f64 = 0.7;
const SQUEEZE_ABOVE: f64 = 0.75;
const STOP_ABOVE: f64 = 0.9;
/// With less state than this share, stopping would not be the state's doing.
const LEAST_STATE: f64 = 0.1;
/// An optional query stops first, and for less, so that the primary need not.
const OPTIONAL_STOP_ABOVE: f64 = 0.8;
const OPTIONAL_LEAST_STATE: f64 = 0.02;
/// Memory is checked often enough to catch it growing this fast.
const FASTEST_BYTES_A_SECOND: f64 = 1e9;
const CHECK_PERIODS: (Duration, Duration) = (Duration::from_millis(10), Duration::from_secs(1));
const IDLE_CHECK_PERIOD: Duration = Duration::from_millis(200);
const RELEASE_PERIOD: Duration = Duration::from_millis(500);

pub struct MemoryGuard {
    limit: f64,
    gauge: ProcessGauge,
    notify: Notify,
    pub next_check: Instant,
    next_release: Instant,
    last_position: u64,
    warned: bool,
}

impl MemoryGuard {
    pub fn new(limit: u64, notify: Notify, now: Instant) -> Self {
        let gauge = ProcessGauge::of_memory();
        Self {
            limit: limit as f64,
            gauge,
            notify,
            next_check: now,
            next_release: now,
            last_position: 0,
            warned: false,
        }
    }

    /// Memory that the allocator merely keeps must not be what stops a topology.
    fn used(&mut self) -> f64 {
        let used = self.gauge.memory_bytes() as f64;
        if used < SQUEEZE_ABOVE * self.limit || Instant::now() < self.next_release {
            return used;
        }
        self.released()
    }

    /// While state is being restored: fails if what `operator` holds so far leaves no room to run.
    pub fn check_restored(&mut self, operator: &str, bytes: impl FnOnce() -> usize) -> Result<(), Failure> {
        let is_over = |used: f64, limit: f64| used > STOP_ABOVE * limit;
        if !is_over(self.used(), self.limit) {
            return Ok(());
        }
        let (bytes, used) = (bytes() as u64, self.released());
        match is_over(used, self.limit) && bytes as f64 > LEAST_STATE * self.limit {
            true => Err(outgrown(operator, bytes, used, self.limit, true)),
            false => Ok(()),
        }
    }

    fn released(&mut self) -> f64 {
        release_free_memory();
        self.next_release = Instant::now() + RELEASE_PERIOD;
        self.gauge.memory_bytes() as f64
    }
}

impl Engine {
    pub(super) fn guard_memory(&self, state: &mut MutexGuard<State>, guard: &mut MemoryGuard) {
        let (limit, mut used) = (guard.limit, MutexGuard::unlocked(state, || guard.used()));
        let bolts = || state.flow.nodes.iter().filter(|node| node.role == Role::Bolt);
        let all_state = bolts().map(|node| node.state_bytes()).sum::<u64>();
        let largest =
            bolts().max_by_key(|node| node.state_bytes()).map(|node| (node.id.clone(), node.state_bytes()));
        let is_optional = self.part.is_optional();
        let (stop_above, least_state) =
            if is_optional { (OPTIONAL_STOP_ABOVE, OPTIONAL_LEAST_STATE) } else { (STOP_ABOVE, LEAST_STATE) };
        if used > stop_above * limit
            && all_state as f64 > least_state * limit
            && !self.stop_reading.is_requested()
            && let Some((operator, bytes)) = largest
        {
            used = MutexGuard::unlocked(state, || guard.released());
            if used > stop_above * limit {
                state.outgrown = Some(outgrown(&operator, bytes, used, limit, state.barriers.are_stored));
                self.stop_with(state, Ending::Stopped);
            }
        }
        state.flow.squeezed = used > limit * if state.flow.squeezed { RELAX_BELOW } else { SQUEEZE_ABOVE };
        if state.flow.squeezed && !is_optional && !std::mem::replace(&mut guard.warned, true) {
            let [used, limit] = [used, limit].map(|bytes| show_bytes(bytes as u64));
            let message = format!(
                "memory is at {used} of the limit of {limit}, so spouts are slowed and buffers shrunk"
            );
            MutexGuard::unlocked(state, || (guard.notify)(&message));
        }
        let room = Duration::from_secs_f64((stop_above * limit - used).max(0.0) / FASTEST_BYTES_A_SECOND);
        let is_idle =
            std::mem::replace(&mut guard.last_position, state.flow.next_block) == state.flow.next_block;
        let shortest = if is_idle { IDLE_CHECK_PERIOD } else { CHECK_PERIODS.0 };
        guard.next_check = Instant::now() + room.clamp(shortest, CHECK_PERIODS.1);
    }
}

fn outgrown(operator: &str, bytes: u64, used: f64, limit: f64, is_stored: bool) -> Failure {
    let [bytes, used, limit] = [bytes, used as u64, limit as u64].map(show_bytes);
    let fate = match is_stored {
        true => "All state is in the last checkpoint. Raise `tuning.limits.memory` and run it again to go on",
        false => "Raise `tuning.limits.memory`, and run with `--state-dir` to be able to resume",
    };
    Failure::lasting(format!(
        "`{}`: its state has outgrown the memory limit, so its query has stopped. It holds {bytes}, and the \
         process {used} of {limit}. {fate}",
        component_of(operator)
    ))
}
