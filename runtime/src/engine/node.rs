//! One running operator: its executors, their queues, and what it has cost lately.

use std::collections::VecDeque;
use std::time::Instant;

use orientstream_spec::{ExecutorSample, Role};

use super::block::{Age, Order};
use super::event_time::EventTime;
use super::queue::Queue;
use super::routing::{Parcel, route};
use crate::{Bolt, Ending, Failure, Input, MakeBolt, Route, Traits, Watermark};

/// A point in the order that every executor passes, after all blocks up to it and before any later one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Marker {
    /// Nothing may be held back across it.
    Flush,
    /// A flush at which state is saved.
    Barrier,
    /// From the node `origin`, raised by records of this age.
    Watermark {
        origin: usize,
        watermark: Watermark,
        age: Age,
    },
    News(crate::SourceNews),
    Finish(Ending),
}

pub struct Node {
    pub id: String,
    pub role: Role,
    pub traits: Traits,
    pub inputs: Vec<Input>,
    /// The node and the input number of each consumer.
    pub consumers: Vec<(usize, usize)>,
    /// `None` for a reader.
    pub make: Option<MakeBolt>,
    /// Shuffled blocks, for whichever executor is free first.
    pub shared: Queue,
    pub executors: Vec<Executor>,
    /// How many executors take new blocks. Those past it are finishing their work, and are then removed.
    pub active: usize,
    /// Markers that some executor has yet to pass.
    pub markers: VecDeque<(Order, Marker)>,
    /// No block before this will still arrive.
    pub frontier: Order,
    /// Some executor has got this far, so the others must before state can move.
    pub reached: Order,
    /// The parallelism that it takes once its executors stand at one point.
    pub resizing_to: Option<usize>,
    pub finishing: bool,
    /// Each executor takes a turn at a barrier, to add to the checkpoint.
    pub saves: bool,
    /// Its event time at the last barrier, if it acts on that.
    pub time_at_barrier: Option<i64>,
    /// For a sink, the barrier whose commit it waits for.
    pub uncommitted: Option<Order>,
    /// The same, while it may take no later block.
    pub gate: Option<Order>,
    /// The last that it has set.
    pub watermark: Watermark,
    /// As it stands at the start.
    pub event_time: EventTime,
    pub estimate: Estimate,
    pub period: Counts,
}

#[derive(Default)]
pub struct Executor {
    /// `None` while it runs.
    pub bolt: Option<Box<dyn Bolt>>,
    pub queue: Queue,
    /// The order and the age of what it is running.
    pub running: Option<(Order, Option<Age>)>,
    pub running_rows: usize,
    /// When its latest turn began.
    pub started: Option<Instant>,
    /// Where its last turn ran.
    pub thread: Option<std::thread::ThreadId>,
    /// How many of the node's markers it has passed.
    pub passed: usize,
    /// The records whose effect it holds, and when it must flush them.
    pub held: Option<(Age, Instant)>,
    pub next_tick: Option<Instant>,
    pub event_time: EventTime,
    pub blocked_since: Option<Instant>,
    pub period: ExecutorSample,
}

impl Executor {
    /// Counts the time for which it has been blocked, and says whether it was.
    pub fn unblock(&mut self, now: Instant) -> bool {
        let since = self.blocked_since.take();
        self.period.blocked_seconds += since.map_or(0.0, |since| (now - since).as_secs_f64());
        since.is_some()
    }
}

/// What an operator has done in the current sample period.
#[derive(Default)]
pub struct Counts {
    pub arrived: Vec<u64>,
    pub dead_letters: u64,
    pub late_records: u64,
    pub retries: u64,
}

/// Sums over recent tasks, which fade with each new one.
#[derive(Default)]
pub struct Estimate {
    seconds: f64,
    records: f64,
    /// For each consumer.
    emitted: Vec<f64>,
    /// The seconds for which one queued record occupies the slowest stage from here on.
    pub drain_seconds: f64,
    /// The seconds that one record adds to a block's way from here to the sinks.
    pub path_seconds: f64,
}

impl Estimate {
    const KEPT: f64 = 0.85;

    pub fn observe(&mut self, seconds: f64, records: usize, emitted: impl ExactSizeIterator<Item = usize>) {
        let kept = if records > 0 { Self::KEPT } else { 1.0 };
        self.seconds = self.seconds * kept + seconds;
        self.records = self.records * kept + records as f64;
        self.emitted.resize(emitted.len(), 0.0);
        self.emitted.iter_mut().zip(emitted).for_each(|(sum, rows)| *sum = *sum * kept + rows as f64);
    }

    pub fn seconds_per_record(&self) -> Option<f64> {
        (self.records > 0.0).then(|| self.seconds / self.records)
    }

    pub fn selectivity(&self, consumer: usize) -> f64 {
        if self.records > 0.0 { self.emitted[consumer] / self.records } else { 1.0 }
    }
}

impl Node {
    pub fn queues(&self) -> impl Iterator<Item = &Queue> {
        self.executors.iter().map(|executor| &executor.queue).chain([&self.shared])
    }

    pub fn queued_rows(&self) -> usize {
        self.queues().map(|queue| queue.rows).sum()
    }

    pub fn unfinished_rows(&self) -> usize {
        self.queued_rows() + self.executors.iter().map(|executor| executor.running_rows).sum::<usize>()
    }

    pub fn queued_bytes(&self) -> usize {
        self.queues().map(|queue| queue.bytes).sum()
    }

    pub fn state_bytes(&self) -> u64 {
        self.executors.iter().map(|executor| executor.period.state_bytes).sum()
    }

    pub fn oldest_queued(&self) -> Option<Order> {
        self.queues().filter_map(Queue::head).min()
    }

    /// The first position at which it may still emit, leaving aside blocks yet to arrive.
    pub fn oldest_unfinished(&self) -> Option<Order> {
        let running = self.executors.iter().filter_map(|executor| Some(executor.running?.0));
        running.chain(self.oldest_queued()).chain(self.markers.front().map(|(order, _)| *order)).min()
    }

    /// When the oldest record that it has not finished became available.
    pub fn oldest_record(&self) -> Option<Instant> {
        let queued = self.queues().flat_map(Queue::iter).map(|block| block.stamp.age);
        let taken = self
            .executors
            .iter()
            .flat_map(|it| [it.running.and_then(|run| run.1), it.held.map(|held| held.0)]);
        queued.chain(taken.flatten()).map(|age| age.oldest).min()
    }

    /// Whether a record's executor matters, so that its executors must stand at one point to be changed.
    pub fn is_aligned_for_resize(&self) -> bool {
        self.traits.ordered && self.inputs.iter().any(|input| input.route != Route::Shuffle)
    }

    pub fn deliver(&mut self, parcel: Parcel, groups: usize) -> Result<(), Failure> {
        self.period.arrived[parcel.block.input] += parcel.block.rows() as u64;
        let grouping = &self.inputs[parcel.block.input].route;
        let pieces = match parcel.among == self.active {
            true => vec![(parcel.executor, parcel.block)],
            false => route(parcel.block, grouping, self.active, groups)?,
        };
        for (executor, block) in pieces {
            executor.map_or(&mut self.shared, |executor| &mut self.executors[executor].queue).push(block);
        }
        Ok(())
    }

    /// Forgets the markers that every executor has passed.
    pub fn drop_passed_markers(&mut self) {
        let passed = self.executors.iter().map(|executor| executor.passed).min().unwrap_or(0);
        self.markers.drain(..passed);
        self.executors.iter_mut().for_each(|executor| executor.passed -= passed);
    }
}
