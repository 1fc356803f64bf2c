//! The thread that sends barriers and the final marker, one at a time, and commits what has passed them.
//! Where no checkpoints are kept, a barrier only lets source positions move.

use std::sync::Arc;
use std::time::{Duration, Instant};

use orientstream_spec::CheckpointSample;
use parking_lot::MutexGuard;

use super::block::{Age, Order};
use super::node::Marker;
use super::task::Tally;
use super::{Engine, State};
use crate::checkpoint::{Keeper, Snapshot};
use crate::{Changes, Ending, Failure, Position, SharedState, Visible};

/// How soon an idle process finds that another has taken its state over.
const CLAIM_PERIOD: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Barriers {
    pub are_stored: bool,
    interval: Duration,
    /// Something has happened that the last barrier does not cover.
    pub changed: bool,
    /// What executors have saved at the barrier under way, by node.
    pub saved: Vec<(usize, Changes)>,
    /// What sinks have had since the last commit.
    pub delivered: Vec<(Order, Visible, Age)>,
    /// The rows of those that wait for a commit.
    pub held_rows: Vec<(Order, u64)>,
    /// Each source's position at the last commit.
    pub positions: Vec<Position>,
    pub period: CheckpointSample,
    awaited: Awaited,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Awaited {
    #[default]
    Nothing,
    Change,
    Interval,
    Passing(Order),
}

impl Barriers {
    pub fn new(are_stored: bool, interval: Duration) -> Self {
        Self { are_stored, interval, ..Self::default() }
    }

    /// When the oldest record whose effect waits for a commit became available.
    pub fn oldest_uncommitted(&self) -> Option<Instant> {
        let waiting = self.delivered.iter().filter(|(_, visible, _)| *visible != Visible::AtOnce);
        waiting.map(|(_, _, age)| age.oldest).min()
    }
}

impl State {
    /// Notes what a sink has made of its records, in a turn that began at `order`.
    pub(super) fn note_delivered(&mut self, node: usize, order: Order, tally: &Tally, now: Instant) {
        let ages = &tally.delivered;
        match self.flow.nodes[node].traits.visible {
            Visible::AtOnce => {
                ages.iter().for_each(|age| self.latencies.record(*age, now));
                // Only whether there was any matters, and a store that is down must not make the list grow.
                let delivered = &mut self.barriers.delivered;
                if let Some(age) = ages.first().filter(|_| self.barriers.are_stored) {
                    let latest = delivered.iter().rposition(|(_, visible, _)| *visible == Visible::AtOnce);
                    match latest {
                        Some(at)
                            if (delivered[at].0 > self.flow.last_barrier)
                                == (order > self.flow.last_barrier) => {}
                        _ => delivered.push((order, Visible::AtOnce, *age)),
                    }
                }
            }
            visible => {
                // A relay passes its records' ages on, and the sink at the end counts them.
                let weight = if self.flow.nodes[node].traits.relays { 0.0 } else { 1.0 };
                let weighed = |age: &Age| (order, visible, Age { records: weight * age.records, ..*age });
                self.barriers.delivered.extend(ages.iter().map(weighed));
                let rows = (tally.records as u64).saturating_sub(tally.output.dead_letters);
                self.barriers
                    .held_rows
                    .extend((rows > 0 && self.barriers.are_stored).then_some((order, rows)));
            }
        }
    }

    pub(super) fn barriers_can_go_on(&self) -> bool {
        match self.barriers.awaited {
            Awaited::Nothing => false,
            Awaited::Passing(order) => self.flow.all_have_passed(order),
            Awaited::Change => self.barriers.changed || self.ending().is_some(),
            Awaited::Interval => self.flow.holds_much_output() || self.ending().is_some(),
        }
    }

    /// How the run ends, once nothing is being read.
    fn ending(&self) -> Option<Ending> {
        let ending = if self.all_exhausted { Ending::InputEnded } else { self.stopping };
        let has_gathered = self.jobs.as_ref().is_some_and(|jobs| jobs.has_gathered());
        (!has_gathered && self.sources.iter().all(|source| !source.reading)).then_some(ending)
    }
}

pub struct Checkpoints {
    pub keeper: Keeper,
    pub shared: Option<Arc<dyn SharedState>>,
}

type Locked<'a> = MutexGuard<'a, State>;

impl Engine {
    pub(super) fn send_barriers(self: &Arc<Self>, mut checkpoints: Option<Checkpoints>) {
        let mut state = self.state.lock();
        let outcome = self.commit_until_the_end(&mut state, &mut checkpoints);
        match outcome {
            Ok(()) => self.end(&mut state),
            Err(failure) => self.fail(&mut state, failure),
        }
        // Clients close before the outcome is known, so that a restart does not meet them.
        MutexGuard::unlocked(&mut state, || drop(checkpoints));
        state.committing = false;
        self.changed.notify_all();
    }

    fn commit_until_the_end(
        self: &Arc<Self>,
        state: &mut Locked,
        checkpoints: &mut Option<Checkpoints>,
    ) -> Result<(), Failure> {
        if checkpoints.is_some() {
            self.commit(state, Marker::Barrier, checkpoints)?;
            state.flow.started = true;
            self.changed.notify_all();
        }
        let mut due = Instant::now() + state.barriers.interval;
        while !state.ended {
            self.dispatch(state, Instant::now(), None);
            if let Some(ending) = state.ending() {
                self.commit(state, Marker::Finish(ending), checkpoints)?;
                if state.barriers.changed && checkpoints.is_some() {
                    self.commit(state, Marker::Barrier, checkpoints)?;
                }
                break;
            } else if !state.barriers.changed {
                let deadline = checkpoints.as_ref().map(|_| Instant::now() + CLAIM_PERIOD);
                if !self.await_barriers(state, Awaited::Change, deadline)
                    && let Some(Checkpoints { keeper, .. }) = checkpoints
                {
                    MutexGuard::unlocked(state, || keeper.check_claim())?;
                }
            } else if Instant::now() < due && !state.flow.holds_much_output() {
                self.await_barriers(state, Awaited::Interval, Some(due));
            } else {
                due = Instant::now() + state.barriers.interval;
                self.commit(state, Marker::Barrier, checkpoints)?;
            }
        }
        Ok(())
    }

    /// Returns false if the deadline came or the topology ended first.
    fn await_barriers(&self, state: &mut Locked, awaited: Awaited, deadline: Option<Instant>) -> bool {
        state.barriers.awaited = awaited;
        let mut timed_out = false;
        while !state.ended && !timed_out && !state.barriers_can_go_on() {
            match deadline {
                Some(deadline) => timed_out = self.barrier_news.wait_until(state, deadline).timed_out(),
                None => self.barrier_news.wait(state),
            }
        }
        state.barriers.awaited = Awaited::Nothing;
        !state.ended && !timed_out
    }

    fn commit(
        self: &Arc<Self>,
        state: &mut Locked,
        marker: Marker,
        checkpoints: &mut Option<Checkpoints>,
    ) -> Result<(), Failure> {
        let (began, order) = (Instant::now(), state.flow.mark(marker));
        let positions: Vec<Position> = state.sources.iter().map(|source| source.position.clone()).collect();
        state.barriers.changed = false;
        self.dispatch(state, began, None);
        if !self.await_barriers(state, Awaited::Passing(order), None) {
            return Ok(());
        }
        if let Some(Checkpoints { keeper, shared }) = checkpoints {
            let mut snapshot = snapshot(state, order, &positions);
            // One more checkpoint then shows, to a savepoint or an edited manifest, that this one was completed.
            state.barriers.changed |= !snapshot.settled;
            let written = MutexGuard::unlocked(state, || {
                shared.iter().for_each(|shared| shared.save(&mut snapshot.shared_changes));
                keeper.commit(snapshot, &|| self.state.lock().barriers.period.failures += 1)
            })?;
            let (now, State { barriers, latencies, flow, .. }) = (Instant::now(), &mut **state);
            let committed = barriers.delivered.extract_if(.., |(at, ..)| *at <= order);
            let shown =
                committed.filter(|(_, visible, age)| *visible != Visible::AtOnce && age.records > 0.0);
            shown.for_each(|(_, _, age)| latencies.record(age, now));
            barriers.held_rows.retain(|(at, _)| *at > order);
            barriers.changed |= written.awaited_decision && matches!(marker, Marker::Finish(_));
            barriers.period.completed += 1;
            barriers.period.longest_seconds =
                barriers.period.longest_seconds.max((now - began).as_secs_f64());
            barriers.period.written_bytes += written.now;
            barriers.period.stored_bytes = written.stored;
            flow.open_gates();
            self.dispatch(state, now, None);
            MutexGuard::unlocked(state, || keeper.tidy());
        }
        state.barriers.positions = positions;
        Ok(())
    }
}

fn snapshot(state: &mut State, barrier: Order, positions: &[Position]) -> Snapshot {
    let mut before = state.barriers.delivered.iter().filter(|(order, ..)| *order <= barrier).peekable();
    let times = state.flow.nodes.iter().filter_map(|node| Some((node.id.clone(), node.time_at_barrier?)));
    Snapshot {
        settled: before.peek().is_none(),
        transacts: before.any(|(_, visible, _)| *visible == Visible::InTransaction),
        changes: std::mem::take(&mut state.barriers.saved),
        shared_changes: Changes::default(),
        positions: state.sources.iter().map(|source| source.node).zip(positions.iter().cloned()).collect(),
        event_times: times.collect(),
        configuration: state.configuration.clone(),
        may_compact: !state.flow.squeezed,
    }
}
