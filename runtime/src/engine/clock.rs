//! The thread that keeps time: it wakes executors for flushes and ticks, takes samples, watches memory,
//! tells sources what is committed, and winds the topology up. It runs no bolt, so it stays responsive under any load.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::memory::MemoryGuard;
use super::sampler::Sampler;
use super::{Engine, State};
use crate::optional::Regions;
use crate::{Outcome, Position};

pub const SAMPLE_PERIOD: Duration = Duration::from_secs(1);
/// So many records show what each operator costs, and bulk input need not wait a second for its threads.
pub const BULK_FOR_A_SAMPLE: usize = 100_000;
const CLOSING_TIME: Duration = Duration::from_secs(5);
const SAMPLES_KEPT: usize = 64;

/// The first instant after `now` that lies whole periods after `beat`.
pub fn next_beat(beat: Instant, now: Instant) -> Instant {
    beat + SAMPLE_PERIOD * ((now - beat).div_duration_f64(SAMPLE_PERIOD) as u32 + 1)
}

impl Engine {
    pub(super) fn keep_time(self: &Arc<Self>, mut sampler: Sampler, mut memory: MemoryGuard) -> Outcome {
        let mut state = self.state.lock();
        while !state.ended {
            if Instant::now() >= state.next_sample {
                state.bulk_until_sample = None;
                self.publish_sample(&mut state, &mut sampler);
                while state.next_sample <= Instant::now() {
                    state.next_sample += SAMPLE_PERIOD;
                }
                let positions = state.barriers.positions.clone();
                MutexGuard::unlocked(&mut state, || commit(&sampler, &positions, false));
                state.next_memory_check = self.started;
            }
            if Instant::now() >= state.next_memory_check {
                self.guard_memory(&mut state, &mut memory);
            }
            let now = Instant::now();
            self.dispatch(&mut state, now, None);
            let own = state.next_sample.min(state.next_memory_check);
            state.clock_wakes_at = state.flow.next_deadline(now).map_or(own, |due| due.min(own));
            if !state.ended {
                let deadline = state.clock_wakes_at;
                self.alarm.wait_until(&mut state, deadline);
            }
        }
        // A call to a service that hangs must not keep a failed run from ending.
        let deadline = Instant::now() + CLOSING_TIME;
        while state.committing && !self.changed.wait_until(&mut state, deadline).timed_out() {}
        self.publish_sample(&mut state, &mut sampler);
        // Bolts may take their time to close connections, so they are dropped outside the lock.
        let mut leftovers = (Vec::new(), Vec::new());
        for node in &mut state.flow.nodes {
            leftovers.0.extend(node.executors.iter_mut().filter_map(|executor| executor.bolt.take()));
            leftovers.1.extend(node.make.take());
        }
        let (failure, positions, redeploys) =
            (state.failure.clone(), state.barriers.positions.clone(), state.redeploys.clone());
        let outgrown = state.outgrown.take().filter(|_| !state.all_exhausted);
        let never_shown: u64 = state.barriers.held_rows.iter().map(|(_, rows)| rows).sum();
        drop(state);
        // An optional query that is cut off reports what it had committed.
        if failure.is_none() || self.part.is_optional() {
            commit(&sampler, &positions, failure.is_none());
        }
        drop(leftovers);
        match (self.regions(), &failure) {
            (Some(regions), Some(failure)) => regions.give_up(failure),
            (Some(regions), None) => self.outlast(regions, &mut sampler),
            (None, _) => {}
        }
        self.state.lock().sampling = false;
        self.changed.notify_all();
        let mut outcome = Outcome { failure: failure.or(outgrown), redeploys, ..sampler.outcome() };
        if self.part.is_optional() {
            outcome.records_out = outcome.records_out.saturating_sub(never_shown);
        }
        self.regions().inspect(|regions| regions.add_to(&mut outcome));
        outcome
    }

    pub(super) fn count_bulk(&self, state: &mut State, records: usize) {
        let Some(left) = &mut state.bulk_until_sample else { return };
        *left = left.saturating_sub(records);
        if *left == 0 {
            (state.next_sample, state.bulk_until_sample) = (Instant::now(), None);
            self.alarm.notify_one();
        }
    }

    /// Goes on sampling for as long as optional queries run.
    fn outlast(&self, regions: &Regions, sampler: &mut Sampler) {
        let mut have_ended = false;
        while !have_ended {
            have_ended = regions.await_end(Instant::now() + SAMPLE_PERIOD);
            self.publish_sample(&mut self.state.lock(), sampler);
        }
    }

    fn publish_sample(&self, state: &mut MutexGuard<State>, sampler: &mut Sampler) {
        let readings = MutexGuard::unlocked(state, || sampler.read());
        let mut sample = sampler.sample(state, readings);
        if let Some(regions) = self.regions() {
            (sample.optional, sample.only_optional) =
                MutexGuard::unlocked(state, || (regions.sample(sample.period_seconds), regions.are_alone()));
        }
        if state.samples.len() == SAMPLES_KEPT {
            state.samples.pop_front();
        }
        state.samples.push_back(sample);
        state.samples_taken += 1;
        self.changed.notify_all();
    }
}

fn commit(sampler: &Sampler, positions: &[Position], last: bool) {
    sampler.inlets.iter().zip(positions).for_each(|(inlet, position)| inlet.commit(position, last));
}
