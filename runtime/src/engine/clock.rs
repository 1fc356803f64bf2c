//! The thread that keeps time: it wakes executors for flushes and ticks, takes samples, commits source
//! positions, and winds the topology up. It runs no bolt, so it stays responsive under any load.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::block::Order;
use super::node::Marker;
use super::sampler::Sampler;
use super::{Engine, State};
use crate::{Outcome, Position};

const SAMPLE_PERIOD: Duration = Duration::from_secs(1);
const SAMPLES_KEPT: usize = 64;

impl Engine {
    pub(super) fn keep_time(self: &Arc<Self>, mut sampler: Sampler) -> Outcome {
        let mut state = self.state.lock();
        let mut next_sample = self.started + SAMPLE_PERIOD;
        let mut barrier: Option<(Order, Vec<Position>)> = None;
        while !state.ended {
            if Instant::now() >= next_sample {
                self.publish_sample(&mut state, &mut sampler);
                while next_sample <= Instant::now() {
                    next_sample += SAMPLE_PERIOD;
                }
                if let Some((_, positions)) =
                    barrier.take_if(|(order, _)| !state.ended && state.flow.all_have_passed(*order))
                {
                    MutexGuard::unlocked(&mut state, || commit(&sampler, &positions, false));
                } else if barrier.is_none()
                    && state.finish.is_none()
                    && std::mem::take(&mut state.moved_since_barrier)
                {
                    barrier = Some((state.flow.mark(Marker::Barrier), positions(&state)));
                }
            }
            let now = Instant::now();
            self.dispatch(&mut state, now, None);
            state.clock_wakes_at =
                state.flow.next_deadline(now).map_or(next_sample, |due| due.min(next_sample));
            if !state.ended {
                let deadline = state.clock_wakes_at;
                self.alarm.wait_until(&mut state, deadline);
            }
        }
        self.publish_sample(&mut state, &mut sampler);
        // Bolts may take their time to close connections, so they are dropped outside the lock.
        let mut leftovers = (Vec::new(), Vec::new());
        for node in &mut state.flow.nodes {
            leftovers.0.extend(node.executors.iter_mut().filter_map(|executor| executor.bolt.take()));
            leftovers.1.extend(node.make.take());
        }
        let (failure, positions, redeploys) =
            (state.failure.clone(), positions(&state), state.redeploys.clone());
        state.sampling = false;
        self.changed.notify_all();
        drop(state);
        if failure.is_none() {
            commit(&sampler, &positions, true);
        }
        drop(leftovers);
        Outcome { failure, redeploys, ..sampler.outcome() }
    }

    fn publish_sample(&self, state: &mut MutexGuard<State>, sampler: &mut Sampler) {
        let readings = MutexGuard::unlocked(state, || sampler.read());
        let sample = sampler.sample(state, readings);
        if state.samples.len() == SAMPLES_KEPT {
            state.samples.pop_front();
        }
        state.samples.push_back(sample);
        state.samples_taken += 1;
        self.changed.notify_all();
    }
}

fn positions(state: &State) -> Vec<Position> {
    state.sources.iter().map(|source| source.position.clone()).collect()
}

fn commit(sampler: &Sampler, positions: &[Position], last: bool) {
    sampler.inlets.iter().zip(positions).for_each(|(inlet, position)| inlet.commit(position, last));
}
