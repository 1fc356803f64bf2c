//! Keeps the process within its memory limit: first by holding less on its way, and then by stopping.

use std::time::{Duration, Instant};

use orientstream_spec::Role;
use orientstream_spec::units::show_bytes;
use parking_lot::MutexGuard;

use super::{Engine, State};
use crate::allocator::{self, Thrift};
use crate::context::MOST_BYTES_PER_ROW;
use crate::plan::component_of;
use crate::system::ProcessGauge;
use crate::{Ending, Failure, Notify};

/// As shares of the limit. What is left above the last is for finishing and for the final checkpoint.
const RELAX_BELOW: f64 = 0.7;
const SQUEEZE_ABOVE: f64 = 0.75;
const STOP_ABOVE: f64 = 0.9;
/// The tables of all key groups fill up at about the same time, and grow within one block, too fast for any check.
/// So this share of the state counts as used already.
const ROOM_TO_GROW: f64 = 1.0 / 3.0;
/// With less state than this share, stopping would not be the state's doing.
const LEAST_STATE: f64 = 0.1;
/// An optional query stops first, and for less, so that the primary need not.
const OPTIONAL_STOP_ABOVE: f64 = 0.8;
const OPTIONAL_LEAST_STATE: f64 = 0.02;
/// This share of the room that is left may be filled before the next check. The rest is for rows then on their way.
const ROOM_UNTIL_CHECK: f64 = 0.5;
/// Fewer would make blocks too small to be efficient.
const ROWS_ALWAYS_ON_THEIR_WAY: usize = 8192;
/// Memory is checked often enough to catch it growing this fast.
const FASTEST_BYTES_A_SECOND: f64 = 2e9;
const CHECK_PERIODS: (Duration, Duration) = (Duration::from_millis(10), Duration::from_secs(1));
const IDLE_CHECK_PERIOD: Duration = Duration::from_millis(200);

pub struct MemoryGuard {
    limit: f64,
    /// The memory of a machine on which other topologies share the process.
    pub shared_bytes: Option<f64>,
    pub has_state: bool,
    gauge: ProcessGauge,
    notify: Notify,
    thrift: Option<Thrift>,
    last_position: u64,
    warned: bool,
}

impl MemoryGuard {
    pub fn new(limit: u64, notify: Notify) -> Self {
        allocator::set_up();
        let gauge = ProcessGauge::of_memory();
        Self {
            limit: limit as f64,
            shared_bytes: None,
            has_state: false,
            gauge,
            notify,
            thrift: None,
            last_position: 0,
            warned: false,
        }
    }

    /// Resident memory, with room for `state` bytes of state to grow. What the allocator merely keeps must not be
    /// what stops a topology.
    fn used(&mut self, state: u64) -> f64 {
        let measure = |guard: &mut Self| guard.resident(state) + ROOM_TO_GROW * state as f64;
        let mut used = measure(self);
        if used > SQUEEZE_ABOVE * self.limit && self.thrift.is_none() {
            self.thrift = Some(Thrift::begin());
            used = measure(self);
        }
        self.thrift.take_if(|_| used < RELAX_BELOW * self.limit);
        used
    }

    /// In a shared process only its state is known to be its own. It is as full as that, or as the machine.
    fn resident(&mut self, state: u64) -> f64 {
        let process = self.gauge.memory_bytes() as f64;
        self.shared_bytes.map_or(process, |machine| (process / machine * self.limit).max(state as f64))
    }

    /// Rows that have been read are always finished, so there must be room for all that they may add to the state.
    pub fn most_unfinished_rows(&self, used: f64) -> usize {
        let room = (1.0 - ROOM_UNTIL_CHECK) * (STOP_ABOVE * self.limit - used);
        let fitting = (room / MOST_BYTES_PER_ROW as f64) as usize;
        if self.has_state { fitting.max(ROWS_ALWAYS_ON_THEIR_WAY) } else { usize::MAX }
    }

    /// While state is being restored: fails if the `bytes` that `operator` holds so far leave no room to run.
    pub fn check_restored(&mut self, operator: &str, bytes: u64) -> Result<(), Failure> {
        match bytes as f64 > LEAST_STATE * self.limit && self.used(bytes) > STOP_ABOVE * self.limit {
            true => Err(self.outgrown(operator, bytes, true)),
            false => Ok(()),
        }
    }

    fn outgrown(&mut self, operator: &str, bytes: u64, is_stored: bool) -> Failure {
        let [bytes, used, limit] = [bytes, self.gauge.memory_bytes(), self.limit as u64].map(show_bytes);
        let fate = match is_stored {
            true => {
                "All state is in the last checkpoint. Raise `tuning.limits.memory` and run it again to go on"
            }
            false => "Raise `tuning.limits.memory`, and run with `--state-dir` to be able to resume",
        };
        Failure::lasting(format!(
            "`{}`: its state has outgrown the memory limit, so its query has stopped. It holds {bytes} and needs \
             room to grow, and the process has {used} of {limit}. {fate}",
            component_of(operator)
        ))
    }
}

impl Engine {
    pub(super) fn guard_memory(&self, state: &mut MutexGuard<State>, guard: &mut MemoryGuard) {
        let bolts = || state.flow.nodes.iter().filter(|node| node.role == Role::Bolt);
        let all_state = bolts().map(|node| node.state_bytes()).sum::<u64>();
        let largest =
            bolts().max_by_key(|node| node.state_bytes()).map(|node| (node.id.clone(), node.state_bytes()));
        let (limit, used) = (guard.limit, MutexGuard::unlocked(state, || guard.used(all_state)));
        let is_optional = self.part.is_optional();
        let (stop_above, least_state) =
            if is_optional { (OPTIONAL_STOP_ABOVE, OPTIONAL_LEAST_STATE) } else { (STOP_ABOVE, LEAST_STATE) };
        if used > stop_above * limit
            && all_state as f64 > least_state * limit
            && !self.stop_reading.is_requested()
            && let Some((operator, bytes)) = largest
        {
            state.outgrown = Some(guard.outgrown(&operator, bytes, state.barriers.are_stored));
            self.stop_with(state, Ending::Stopped);
        }
        state.flow.squeezed = used > limit * if state.flow.squeezed { RELAX_BELOW } else { SQUEEZE_ABOVE };
        state.flow.most_unfinished_rows = guard.most_unfinished_rows(used);
        if state.flow.squeezed && !is_optional && !std::mem::replace(&mut guard.warned, true) {
            let [used, limit] = [used, limit].map(|bytes| show_bytes(bytes as u64));
            let message = format!(
                "memory, with room for state to grow, is at {used} of the limit of {limit}, so spouts are slowed and buffers shrunk"
            );
            MutexGuard::unlocked(state, || (guard.notify)(&message));
        }
        let room = ROOM_UNTIL_CHECK * (stop_above * limit - used).max(0.0);
        let room = Duration::from_secs_f64(room / FASTEST_BYTES_A_SECOND);
        let is_idle = std::mem::replace(&mut guard.last_position, state.flow.next_block)
            == state.flow.next_block
            && state.pools.iter().all(|pool| pool.tasks() == 0);
        let shortest = if is_idle { IDLE_CHECK_PERIOD } else { CHECK_PERIODS.0 };
        state.next_memory_check = Instant::now() + room.clamp(shortest, CHECK_PERIODS.1);
        state.guard_dozes = is_idle && room < IDLE_CHECK_PERIOD;
    }

    /// A burst after a lull could fill what room there is before the next check.
    pub(super) fn wake_guard(&self, state: &mut State) {
        if std::mem::take(&mut state.guard_dozes) {
            state.next_memory_check = self.started;
            self.alarm.notify_one();
        }
    }
}
