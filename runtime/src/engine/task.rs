//! One turn of one executor. It runs outside the scheduler's lock and never waits for a queue.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use arrow::array::RecordBatch;

use super::block::{Age, Block, Order, Stamp};
use super::event_time::EventTime;
use super::node::Marker;
use super::routing::{Parcel, Target, address};
use crate::checkpoint::faults;
use crate::system::thread_cpu_seconds;
use crate::{Bolt, Changes, Failure, Observer, Output};

pub enum Work {
    Blocks(Vec<Block>),
    Flush,
    Tick,
    Pass(Marker),
}

pub struct Task {
    pub node: usize,
    pub executor: usize,
    pub bolt: Box<dyn Bolt>,
    pub work: Work,
    /// The position of what it emits without a block to take one from.
    pub order: Order,
    /// The records whose effect the bolt holds.
    pub held: Option<Age>,
    pub event_time: EventTime,
    pub is_sink: bool,
    pub ordered: bool,
    pub saves: bool,
    pub outbox: Outbox,
}

/// Gathers what a task emits, divided for its consumers.
pub struct Outbox {
    pub targets: Vec<Target>,
    /// With the index of the node that emits.
    pub observer: Option<(usize, Observer)>,
    pub groups: usize,
    pub parcels: Vec<Parcel>,
    pub watermarks: Vec<(Order, Marker)>,
    pub records: usize,
}

/// What a task did.
#[derive(Default)]
pub struct Tally {
    pub busy_seconds: f64,
    pub cpu_seconds: f64,
    pub blocks: usize,
    pub records: usize,
    /// For a sink, what it has made visible.
    pub delivered: Vec<Age>,
    pub output: Output,
    pub state_bytes: usize,
    pub saved: Option<Changes>,
    pub failure: Option<Failure>,
}

impl Outbox {
    pub fn send(&mut self, stream: usize, batch: RecordBatch, stamp: Stamp) -> Result<(), Failure> {
        self.records += batch.num_rows();
        self.observer.iter().for_each(|(node, observer)| observer(*node, stream, &batch));
        let block = Block { bytes: batch.get_array_memory_size(), batch, stamp, input: 0 };
        address(&block, stream, &self.targets, self.groups, &mut self.parcels)
    }
}

/// Runs `work`, turning a panic into a failure.
pub fn guarded<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Failure::new(format!(
            "a fault in the program, please report it: {}",
            message.unwrap_or("a panic")
        )))
    })
}

impl Task {
    pub fn run(&mut self) -> Tally {
        let (started, cpu_before) = (Instant::now(), thread_cpu_seconds());
        let mut tally = Tally::default();
        tally.failure = guarded(|| self.call_bolt(started, &mut tally)).err();
        let (elapsed, Output { child_cpu_seconds, idle, .. }) = (started.elapsed(), &tally.output);
        tally.cpu_seconds = thread_cpu_seconds() - cpu_before + child_cpu_seconds;
        // A child may have been at work during the wait.
        tally.busy_seconds =
            elapsed.saturating_sub(*idle).as_secs_f64().max(child_cpu_seconds.min(elapsed.as_secs_f64()));
        tally
    }

    fn call_bolt(&mut self, now: Instant, tally: &mut Tally) -> Result<(), Failure> {
        let out = &mut tally.output;
        (out.event_time, out.origins_idle) = (self.event_time.now, self.event_time.is_idle());
        out.at_barrier = matches!(self.work, Work::Pass(Marker::Barrier | Marker::Finish(_)));
        let fresh = Stamp { order: self.order, span: 0, age: Age { oldest: now, newest: now, records: 1.0 } };
        match &mut self.work {
            Work::Blocks(blocks) => {
                faults::reach("block");
                for block in std::mem::take(blocks) {
                    out.available = Some((block.stamp.age.oldest, block.stamp.age.newest));
                    self.bolt.process(block.input, &block.batch, out)?;
                    self.forward(out, block.stamp)?;
                    tally.blocks += 1;
                    tally.records += block.rows();
                    tally.delivered.extend(self.is_sink.then_some(block.stamp.age));
                }
                if self.is_sink {
                    self.flush(out, fresh)?;
                }
            }
            Work::Flush | Work::Pass(Marker::Flush | Marker::Barrier) => self.flush(out, fresh)?,
            Work::Tick => {
                self.bolt.tick(out)?;
                self.forward(out, fresh)?;
            }
            &mut Work::Pass(Marker::Watermark { origin, watermark, age }) => {
                if self.event_time.observe(origin, watermark) {
                    (out.event_time, out.origins_idle) = (self.event_time.now, false);
                    out.available = Some((age.oldest, age.newest));
                    self.bolt.watermark(self.event_time.now, out)?;
                    // Latency runs from the record that closed a window, not from those that it held.
                    self.forward(out, Stamp { age, ..fresh })?;
                }
            }
            &mut Work::Pass(Marker::News(news)) => {
                self.bolt.source_news(news, out)?;
                self.forward(out, fresh)?;
            }
            &mut Work::Pass(Marker::Finish(ending)) => {
                self.flush(out, fresh)?;
                self.bolt.finish(ending, out)?;
                self.forward(out, fresh)?;
            }
        }
        if self.saves && out.at_barrier {
            self.bolt.save(tally.saved.insert(Changes::default()))?;
        }
        tally.state_bytes = self.bolt.state_bytes();
        Ok(())
    }

    fn flush(&mut self, out: &mut Output, fresh: Stamp) -> Result<(), Failure> {
        self.bolt.flush(out)?;
        let age = self.held.take().unwrap_or(fresh.age);
        self.forward(out, Stamp { age, ..fresh })
    }

    /// Sends on what one call emitted.
    fn forward(&mut self, out: &mut Output, mut stamp: Stamp) -> Result<(), Failure> {
        if std::mem::take(&mut out.held) {
            self.held = Some(stamp.age.merge(self.held));
        }
        if let Some(watermark) = out.watermark.take() {
            self.outbox
                .watermarks
                .push((stamp.end(), Marker::Watermark { origin: self.node, watermark, age: stamp.age }));
        }
        let emitted = out.take();
        let count = emitted.len();
        for (index, (stream, batch)) in emitted.into_iter().enumerate() {
            let (mut own, rest) = stamp.split(1, count - index);
            (own.age.oldest, own.age.newest) = (stamp.age.oldest, stamp.age.newest);
            stamp.age.records = rest.age.records;
            // Positions of their own keep the blocks in order through a shuffle. An ordered operator may
            // get another block at the same position, whose output must not sort before these.
            match self.ordered {
                true => own.span = stamp.span,
                false => (stamp.order, stamp.span) = (rest.order, rest.span),
            }
            self.outbox.send(stream, batch, own)?;
        }
        Ok(())
    }
}
