//! The running topology. All of its bookkeeping is behind one lock, which is taken a few times a block
//! and never while a bolt works.

mod alignment;
mod backlog;
mod barriers;
mod batch;
mod block;
mod clock;
mod event_time;
mod flow;
mod idleness;
mod jobs;
mod latency;
mod memory;
mod node;
mod pool;
mod queue;
mod reader;
mod resize;
mod routing;
mod sampler;
mod sharing;
mod start;
mod task;
mod turns;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use orientstream_spec::{Configuration, Description, Redeploy, Role, Sample};
use parking_lot::{Condvar, Mutex};

use self::barriers::Barriers;
pub use self::clock::next_beat;
use self::flow::Flow;
use self::jobs::Jobs;
use self::latency::Latencies;
use self::pool::{Pool, PoolKind};
use self::reader::Source;
pub use self::sharing::{Part, Slots, Usage};
pub use self::task::guarded;
use crate::{CheckpointId, Ending, Failure, Permits, Stalls, Stop};

/// The most recent redeploys that a run remembers.
const REDEPLOYS_KEPT: usize = 10_000;

pub struct Engine {
    pub description: Description,
    pub resumed: Option<CheckpointId>,
    pub progress: Arc<AtomicU64>,
    part: Part,
    started: Instant,
    state: Mutex<State>,
    /// One redeploy at a time.
    redeploying: Mutex<()>,
    stop_reading: Stop,
    abort: Stop,
    stalls: Stalls,
    permits: Option<Permits>,
    /// For each pool.
    work_ready: [Condvar; 2],
    /// For each source.
    room: Vec<Condvar>,
    /// Wakes the clock.
    alarm: Condvar,
    /// Wakes the thread that sends barriers.
    barrier_news: Condvar,
    /// Wakes the thread that releases jobs.
    job_news: Condvar,
    /// A sample was taken, or a resize, the first checkpoint or the run has ended.
    changed: Condvar,
}

struct State {
    flow: Flow,
    pools: [Pool; 2],
    sources: Vec<Source>,
    /// With `blocks.period`.
    jobs: Option<Jobs>,
    configuration: Configuration,
    redeploys: Vec<Redeploy>,
    redeployed: bool,
    /// A redeploy waits for resizes, and this is when the last of them ended.
    resized_at: Option<Option<Instant>>,
    latencies: Latencies,
    samples: VecDeque<Sample>,
    samples_taken: usize,
    next_sample: Instant,
    /// The records of bulk input after which the first sample is taken early.
    bulk_until_sample: Option<usize>,
    sampling: bool,
    next_memory_check: Instant,
    /// That check is later than it would be if anything were being read.
    guard_dozes: bool,
    clock_wakes_at: Instant,
    barriers: Barriers,
    /// The thread that sends barriers has not finished.
    committing: bool,
    /// Every spout that has finished did so at the end of its input.
    all_exhausted: bool,
    stopping: Ending,
    /// It is an optional query that is not admitted, so it reads nothing.
    shut_out: bool,
    /// It is stopping for lack of memory.
    outgrown: Option<Failure>,
    failure: Option<Failure>,
    ended: bool,
}

impl Engine {
    /// Starts whatever can run now. Every change to the state ends with this. `caller` is the pool whose
    /// thread is calling, and will take a task itself.
    fn dispatch(self: &Arc<Self>, state: &mut State, now: Instant, caller: Option<PoolKind>) {
        if !state.ended
            && let Err(failure) = self.try_dispatch(state, now, caller)
        {
            self.fail(state, failure);
        }
    }

    fn try_dispatch(
        self: &Arc<Self>,
        state: &mut State,
        now: Instant,
        caller: Option<PoolKind>,
    ) -> Result<(), Failure> {
        state.flow.advance(now)?;
        if state.follow_jobs(now) {
            self.job_news.notify_one();
        }
        if state.barriers_can_go_on() {
            self.barrier_news.notify_one();
        }
        if state.resized_at == Some(None) && state.flow.nodes.iter().all(|node| node.resizing_to.is_none()) {
            state.resized_at = Some(Some(Instant::now()));
            self.changed.notify_all();
        }
        let waiting = state.flow.nodes.iter().filter(|node| node.traits.waits && node.role != Role::Reader);
        state.pools[PoolKind::Waiting as usize].size = waiting.map(|node| node.executors.len()).sum();
        state.pools[PoolKind::Computing as usize].size = state.configuration.threads as usize;
        // Starting a task makes room in a queue, which may let the other pool go on.
        let (mut started, mut grant) = (true, self.grant(state));
        while std::mem::take(&mut started) {
            for kind in [PoolKind::Waiting, PoolKind::Computing] {
                let (pool, waits) = (&mut state.pools[kind as usize], kind == PoolKind::Waiting);
                while pool.has_room()
                    && grant.room.allows(waits)
                    && let Some(task) = state.flow.start_next(waits, now)
                {
                    grant.room.take(waits);
                    pool.ready.push_back(task);
                    started = true;
                }
            }
        }
        self.publish_demand(state, grant);
        for kind in [PoolKind::Waiting, PoolKind::Computing] {
            self.staff(&mut state.pools[kind as usize], kind, caller == Some(kind))?;
        }
        for (source, room) in self.room.iter().enumerate() {
            if state.sources[source].waiting_for_room && !state.holds_back(source) {
                room.notify_one();
            }
        }
        if let Some(due) = state.flow.next_deadline(now).filter(|due| *due < state.clock_wakes_at) {
            state.clock_wakes_at = due;
            self.alarm.notify_one();
        }
        Ok(())
    }

    fn fail(&self, state: &mut State, failure: Failure) {
        if !state.ended {
            state.failure = Some(failure);
            self.abort.request();
            self.end(state);
        }
    }

    fn end(&self, state: &mut State) {
        state.ended = true;
        state.pools.iter_mut().for_each(|pool| pool.ready.clear());
        self.stop_reading.request();
        for sleepers in self.work_ready.iter().chain(&self.room).chain([
            &self.alarm,
            &self.barrier_news,
            &self.job_news,
            &self.changed,
        ]) {
            sleepers.notify_all();
        }
    }

    pub fn stop(&self, ending: Ending) {
        self.stop_with(&mut self.state.lock(), ending);
    }

    fn stop_with(&self, state: &mut State, ending: Ending) {
        // Windows must not fire as final on input that was cut off for lack of memory.
        state.stopping = if state.outgrown.is_some() { Ending::Stopped } else { ending };
        self.regions().inspect(|regions| regions.stop(state.stopping));
        self.stop_reading.request();
        self.room.iter().for_each(|room| _ = room.notify_all());
    }

    pub fn end_with(&self, failure: Failure) {
        self.regions().inspect(|regions| regions.abort(&failure));
        self.fail(&mut self.state.lock(), failure);
    }

    pub fn abort(&self) {
        self.end_with(Failure::lasting("aborted before all that was read had been finished"));
    }

    pub fn configuration(&self) -> Configuration {
        self.state.lock().configuration.clone()
    }

    /// Waits for the sample after the `seen` first. One that has fallen behind skips to those still kept.
    pub fn sample_after(&self, seen: &mut usize) -> Option<Sample> {
        let mut state = self.state.lock();
        while state.samples_taken == *seen && state.sampling {
            self.changed.wait(&mut state);
        }
        let forgotten = state.samples_taken - state.samples.len();
        let sample = state.samples.get(seen.saturating_sub(forgotten))?.clone();
        *seen = forgotten.max(*seen) + 1;
        Some(sample)
    }

    pub fn redeploy(self: &Arc<Self>, to: &Configuration, reason: &str) -> Result<Redeploy, String> {
        self.description.admits(to)?;
        let _alone = self.redeploying.lock();
        let requested = Instant::now();
        let mut guard = self.state.lock();
        let state = &mut *guard;
        if state.ended {
            return Err(ENDED.to_owned());
        }
        let from = std::mem::replace(&mut state.configuration, to.clone());
        let (flow, began) = (&mut state.flow, Instant::now());
        flow.set_queue_bytes(to.queue_bytes as usize);
        let resized = flow
            .nodes
            .iter_mut()
            .try_for_each(|it| it.resize(to.parallelism[&it.id] as usize, flow.groups, began));
        state.resized_at = Some(None);
        state.barriers.changed |= state.barriers.are_stored;
        match resized {
            Ok(()) => self.dispatch(state, began, None),
            Err(failure) => self.fail(state, failure),
        }
        let dispatched = Instant::now();
        while guard.resized_at == Some(None) && !guard.ended {
            self.changed.wait(&mut guard);
        }
        let in_force = guard.resized_at.take().flatten().ok_or(ENDED)?.max(dispatched);
        let redeploy = Redeploy {
            at_seconds: (in_force - self.started).as_secs_f64(),
            pause_ms: (in_force - began).as_secs_f64() * 1e3,
            in_force_ms: (in_force - requested).as_secs_f64() * 1e3,
            reason: reason.to_owned(),
            from,
            to: to.clone(),
        };
        if guard.redeploys.len() == REDEPLOYS_KEPT {
            guard.redeploys.remove(0);
        }
        guard.redeploys.push(redeploy.clone());
        guard.redeployed = true;
        Ok(redeploy)
    }
}

const ENDED: &str = "the topology has ended";
