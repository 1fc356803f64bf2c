//! Changing an operator's parallelism while the rest of the topology runs on.
//!
//! Executors without keyed state come and go between blocks. Those with it first stop at a barrier of
//! their own, placed just past the furthest block that any of them has begun. Key groups and queued
//! blocks then move to their new owners, so nothing upstream or downstream has to drain.

use std::time::Instant;

use super::block::Block;
use super::node::{Executor, Node};
use super::routing::{owner, route};
use crate::Failure;

impl Node {
    pub fn resize(&mut self, executors: usize, groups: usize, now: Instant) -> Result<(), Failure> {
        if executors == self.active || self.finishing {
            return Ok(());
        }
        if self.is_aligned_for_resize() && self.active > 0 {
            self.resizing_to = Some(executors);
            return Ok(());
        }
        self.activate(executors, groups, now)
    }

    /// Completes a resize if the executors have reached its barrier, and removes those that are done.
    pub fn settle(&mut self, groups: usize, now: Instant) -> Result<(), Failure> {
        if let Some(executors) = self.resizing_to
            && self.executors.iter().all(|executor| executor.running.is_none())
            && self.oldest_unfinished().is_none_or(|oldest| oldest >= self.reached)
        {
            self.resizing_to = None;
            if !self.finishing {
                let before = self.active;
                self.activate(executors, groups, now)?;
                self.move_state(before, groups);
            }
        }
        while self.executors.len() > self.active
            && let Some(gone) = self.executors.pop_if(|last| last.running.is_none() && last.held.is_none())
        {
            let heir = self.executors.len() % self.active;
            self.executors[heir]
                .period
                .add(&orientstream_spec::ExecutorSample { state_bytes: 0, ..gone.period });
            self.drop_passed_markers();
        }
        Ok(())
    }

    fn activate(&mut self, executors: usize, groups: usize, now: Instant) -> Result<(), Failure> {
        let event_time = self.executors.first().map_or(&self.event_time, |first| &first.event_time).clone();
        let first_tick = self.executors.iter().filter_map(|executor| executor.next_tick).min();
        let next_tick = first_tick.or(self.traits.tick.map(|tick| now + tick));
        while self.executors.len() < executors {
            let bolt = self.make.as_ref().map(|make| make());
            self.executors.push(Executor { bolt, event_time: event_time.clone(), ..Executor::default() });
        }
        // A timer may belong to a key group that is about to move.
        self.executors.iter_mut().for_each(|executor| executor.next_tick = next_tick);
        self.active = executors;
        let queued: Vec<Block> =
            self.executors.iter_mut().flat_map(|executor| executor.queue.drain()).collect();
        for block in queued {
            let grouping = &self.inputs[block.input].route;
            for (executor, piece) in route(block, grouping, executors, groups)? {
                self.executors[executor.unwrap_or(0)].queue.push(piece);
            }
        }
        Ok(())
    }

    fn move_state(&mut self, executors_before: usize, groups: usize) {
        for group in 0..groups {
            let (from, to) = (owner(group, executors_before), owner(group, self.active));
            if from != to
                && let Some(state) =
                    self.executors[from].bolt.as_mut().and_then(|bolt| bolt.take_group(group))
                && let Some(heir) = &mut self.executors[to].bolt
            {
                heir.put_group(group, state);
            }
        }
        // Results that were held have moved with their groups, and are still due when they were.
        let held = self.executors.iter_mut().filter_map(|executor| executor.held.take());
        let held = held.reduce(|(age, due), (other, other_due)| (age.merge(Some(other)), due.min(other_due)));
        for executor in &mut self.executors[..self.active] {
            executor.held = held.map(|(age, due)| {
                (super::block::Age { records: age.records / self.active as f64, ..age }, due)
            });
            executor.period.state_bytes = executor.bolt.as_ref().map_or(0, |bolt| bolt.state_bytes() as u64);
        }
    }
}
