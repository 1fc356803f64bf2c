//! Which executor may run what, and when. These are plain decisions over the nodes, with no threads.
//!
//! - An ordered operator gets a block only when nothing before it is left upstream.
//! - An executor waits while a consumer is full of earlier blocks. The earliest block anywhere is thus
//!   never held back, so the topology cannot deadlock.
//! - Among those that may run, the earliest goes first, which carries a block to the sinks while it is
//!   still in the cache.

use std::time::{Duration, Instant};

use orientstream_spec::ibloc::Budget;
use orientstream_spec::{Configuration, Role};

use super::block::Order;
use super::node::{Marker, Node};
use super::queue::Queue;
use super::routing::Target;
use super::sharing::Usage;
use super::task::{Outbox, Tally, Task, Work};
use super::turns::{may_pass, may_take, next_block, pass_empty_barriers, take_blocks};
use crate::{Failure, Visible};

/// A small block's time is mostly fixed cost, so it must never be taken as a reason for smaller ones.
pub const ROWS_ALWAYS_ALLOWED: f64 = 1024.0;
/// The rows let through to a slow operator before its cost is known.
const ROWS_BEFORE_MEASURING: f64 = 16.0;

pub struct Flow {
    pub nodes: Vec<Node>,
    pub budget: Budget,
    /// Added to every hold while there is a backlog.
    pub extra_hold: Duration,
    queue_bytes: usize,
    pub groups: usize,
    pub next_block: u64,
    pub last_barrier: Order,
    /// False until the first checkpoint is complete. Nothing is read and no timer fires before that.
    pub started: bool,
    /// Memory is short, so as little as possible is on its way.
    pub squeezed: bool,
    /// Spouts wait while more than this are queued or being worked on.
    pub most_unfinished_rows: usize,
    /// The most output that a sink should hold for a commit.
    pub most_output_bytes: u64,
    /// Since it was last taken.
    pub usage: Usage,
    /// A job is running, whose blocks are neither sliced nor taken together.
    pub one_block_a_turn: bool,
    /// The most blocks that are worked on at once.
    pub slots: Option<usize>,
    pub observer: Option<crate::Observer>,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Blocks,
    Flush,
    Tick,
    Pass(Marker),
}

enum Choice {
    Idle,
    Blocked,
    Run(Order, Step),
}

impl Flow {
    pub fn new(nodes: Vec<Node>, budget: Budget, queue_bytes: usize, groups: usize) -> Self {
        let (last_barrier, most_output_bytes) = (Order::default(), u64::MAX);
        Self {
            nodes,
            budget,
            extra_hold: Duration::ZERO,
            queue_bytes,
            groups,
            next_block: 0,
            last_barrier,
            started: true,
            squeezed: false,
            most_unfinished_rows: usize::MAX,
            usage: Usage::default(),
            one_block_a_turn: false,
            slots: None,
            observer: None,
            most_output_bytes,
        }
    }

    pub fn set_queue_bytes(&mut self, bytes: usize) {
        self.queue_bytes = bytes;
    }

    pub fn queue_bytes(&self) -> usize {
        if self.squeezed { Configuration::MIN_QUEUE_BYTES as usize } else { self.queue_bytes }
    }

    /// Whether what is on its way should be finished before more is read.
    pub fn is_short_of_memory(&self) -> bool {
        self.squeezed && self.nodes.iter().any(|node| node.queued_rows() > 0)
            || self.unfinished_rows() > self.most_unfinished_rows
    }

    pub fn unfinished_rows(&self) -> usize {
        self.nodes.iter().map(Node::unfinished_rows).sum()
    }

    fn most_output_bytes(&self) -> u64 {
        if self.squeezed { 4 * Configuration::MIN_QUEUE_BYTES } else { self.most_output_bytes }
    }

    /// Whether a sink holds so much for the next commit that this should not wait for its time.
    pub fn holds_much_output(&self) -> bool {
        let is_much = |node: &Node| node.state_bytes() >= self.most_output_bytes();
        self.nodes.iter().any(|node| node.traits.visible == Visible::AfterCommit && is_much(node))
    }

    /// Lets sinks go past the barrier, now that it is committed.
    pub fn open_gates(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.uncommitted = None);
    }

    /// A position after everything so far.
    pub fn new_position(&mut self) -> Order {
        self.next_block += 1;
        Order { block: self.next_block - 1, part: 0 }
    }

    /// Places a marker after everything so far, in every operator.
    pub fn mark_all(&mut self, marker: Marker) -> Order {
        let order = self.new_position();
        let others = self.nodes.iter_mut().filter(|node| node.role != Role::Reader);
        others.for_each(|node| node.markers.push_back((order, marker)));
        order
    }

    /// Like `mark_all`, for a marker that is then committed.
    pub fn mark(&mut self, marker: Marker) -> Order {
        self.last_barrier = self.mark_all(marker);
        let waiting = self.nodes.iter_mut().filter(|node| node.traits.visible != Visible::AtOnce);
        waiting.for_each(|node| node.uncommitted = Some(self.last_barrier));
        self.last_barrier
    }

    pub fn all_have_passed(&self, marker: Order) -> bool {
        self.nodes.iter().all(|node| node.markers.front().is_none_or(|(order, _)| *order > marker))
    }

    /// Brings frontiers, resizes and estimates up to date.
    pub fn advance(&mut self, now: Instant) -> Result<(), Failure> {
        let mut emits_from = Vec::with_capacity(self.nodes.len());
        let most_output_bytes = self.most_output_bytes();
        for node in &mut self.nodes {
            node.gate = node.uncommitted.filter(|_| {
                node.traits.visible == Visible::InTransaction
                    || node.executors.len() > 1
                    || node.state_bytes() >= most_output_bytes
            });
            let upstream = node.inputs.iter().map(|input| emits_from[input.operator]).min();
            node.frontier = upstream.unwrap_or(Order { block: self.next_block, part: 0 });
            pass_empty_barriers(node);
            node.settle(self.groups, now)?;
            emits_from
                .push(node.oldest_unfinished().map_or(node.frontier, |oldest| oldest.min(node.frontier)));
        }
        (0..self.nodes.len()).rev().for_each(|index| self.estimate(index));
        Ok(())
    }

    fn estimate(&mut self, index: usize) {
        let node = &self.nodes[index];
        let own = match (node.estimate.seconds_per_record(), node.traits.slow_per_record) {
            (Some(seconds), true) => seconds / node.active as f64,
            (Some(seconds), false) => seconds.min(self.budget.queue / ROWS_ALWAYS_ALLOWED),
            (None, true) => self.budget.queue / ROWS_BEFORE_MEASURING,
            (None, false) => 0.0,
        };
        let (mut drain, mut onward) = (own, 0.0f64);
        for (number, (consumer, _)) in node.consumers.iter().enumerate() {
            let (share, next) = (node.estimate.selectivity(number), &self.nodes[*consumer].estimate);
            drain = drain.max(share * next.drain_seconds);
            onward = onward.max(share * next.path_seconds);
        }
        let estimate = &mut self.nodes[index].estimate;
        (estimate.drain_seconds, estimate.path_seconds) = (drain, own + onward);
    }

    /// Whether a consumer of `node` is full of blocks from before `order`.
    pub fn is_blocked(&self, node: usize, order: Option<Order>) -> bool {
        self.nodes[node].consumers.iter().map(|(consumer, _)| &self.nodes[*consumer]).any(|consumer| {
            let work = consumer.queued_rows() as f64 * consumer.estimate.drain_seconds;
            (consumer.queued_bytes() >= self.queue_bytes() || work >= self.budget.queue)
                && order.is_none_or(|order| consumer.oldest_queued().is_some_and(|oldest| oldest < order))
        })
    }

    /// A block holds a slot from its first turn until it reaches an operator that waits for earlier blocks.
    fn lacks_slot(&self, node: &Node, order: Order) -> bool {
        let is_first =
            |node: &Node| node.inputs.iter().any(|it| self.nodes[it.operator].role == Role::Reader);
        let Some(slots) = self.slots.filter(|_| is_first(node)) else { return false };
        let mut begun = Vec::new();
        for node in self.nodes.iter().filter(|node| !node.traits.ordered) {
            begun.extend(
                node.executors
                    .iter()
                    .filter_map(|it| it.running.filter(|run| run.1.is_some()))
                    .map(|run| run.0.block),
            );
            begun.extend(
                node.queues()
                    .filter(|_| !is_first(node))
                    .flat_map(Queue::iter)
                    .map(|it| it.stamp.order.block),
            );
        }
        begun.sort_unstable();
        begun.dedup();
        // The earliest block is never held back.
        begun.len() >= slots && begun[0] < order.block
    }

    fn choose(&self, index: usize, number: usize, now: Instant) -> Choice {
        let (node, executor) = (&self.nodes[index], &self.nodes[index].executors[number]);
        if executor.running.is_some() {
            return Choice::Idle;
        }
        let (block, marker) = (next_block(node, number), node.markers.get(executor.passed).copied());
        let resizing = node.resizing_to.is_some();
        let leaving = number >= node.active;
        let own_time =
            [block, marker.map(|(order, _)| order)].into_iter().flatten().fold(node.frontier, Order::min);
        let (order, step) = match (block.filter(|order| may_take(node, number, *order)), marker) {
            _ if !resizing
                && executor.held.is_some_and(|(_, due)| leaving || due + self.extra_hold <= now) =>
            {
                (own_time, Step::Flush)
            }
            _ if !resizing
                && self.started
                && !leaving
                && !node.finishing
                && executor.next_tick.is_some_and(|due| due <= now) =>
            {
                (own_time, Step::Tick)
            }
            (Some(order), _) => (order, Step::Blocks),
            (None, Some((order, marker))) if may_pass(node, number, order) => {
                return Choice::Run(order, Step::Pass(marker));
            }
            _ => return Choice::Idle,
        };
        if step == Step::Blocks && !resizing && self.lacks_slot(node, order) {
            Choice::Idle
        } else if !resizing && self.is_blocked(index, Some(order)) {
            Choice::Blocked
        } else {
            Choice::Run(order, step)
        }
    }

    /// Starts the earliest task among the operators that wait, or among those that compute.
    pub fn start_next(&mut self, waits: bool, now: Instant) -> Option<Task> {
        let (mut best, here): (Option<(Order, Step, usize, usize)>, _) = (None, std::thread::current().id());
        for index in (0..self.nodes.len()).rev() {
            if self.nodes[index].traits.waits != waits || self.nodes[index].role == Role::Reader {
                continue;
            }
            for number in 0..self.nodes[index].executors.len() {
                let choice = self.choose(index, number, now);
                let executor = &mut self.nodes[index].executors[number];
                executor.unblock(now);
                // The caller is likely to take the task, and its cache has the tables of the executor that it last ran.
                let is_warm = executor.thread == Some(here);
                match choice {
                    Choice::Blocked => executor.blocked_since = Some(now),
                    Choice::Run(order, step)
                        if best.is_none_or(|best| {
                            order < best.0 || is_warm && (order, index) == (best.0, best.2)
                        }) =>
                    {
                        best = Some((order, step, index, number))
                    }
                    Choice::Run(..) | Choice::Idle => {}
                }
            }
        }
        best.map(|(order, step, index, number)| self.start(index, number, order, step, now))
    }

    fn start(&mut self, index: usize, number: usize, order: Order, step: Step, now: Instant) -> Task {
        // Output at the very end of the order needs a position that no later block can share.
        self.next_block = self.next_block.max(order.block + 1);
        let (outbox, task_seconds) = (self.outbox(index), self.budget.task);
        let node = &mut self.nodes[index];
        let (work, reached, age) = match step {
            Step::Blocks => {
                let blocks = take_blocks(node, number, Some(task_seconds).filter(|_| !self.one_block_a_turn));
                let last = blocks.last().map_or(order, |block| block.stamp.order);
                let age = blocks.iter().fold(None, |age, block| Some(block.stamp.age.merge(age)));
                node.executors[number].running_rows = blocks.iter().map(|block| block.rows()).sum();
                (Work::Blocks(blocks), last.next(), age)
            }
            Step::Flush => (Work::Flush, order, None),
            Step::Tick => {
                let next_tick = &mut node.executors[number].next_tick;
                // Ticks that were missed are not made up for.
                *next_tick =
                    next_tick.zip(node.traits.tick).map(|(due, tick)| (due + tick).max(now + tick / 2));
                (Work::Tick, order, None)
            }
            Step::Pass(marker) => {
                node.finishing |= matches!(marker, Marker::Finish(_));
                (Work::Pass(marker), order.next(), None)
            }
        };
        node.reached = node.reached.max(reached);
        let executor = &mut node.executors[number];
        (executor.running, executor.started) = (Some((order, age)), Some(now));
        let bolt = executor.bolt.take().expect("an executor that is not running has its bolt");
        let (held, is_sink) = (executor.held.map(|(age, _)| age), node.role == Role::Sink);
        Task {
            node: index,
            executor: number,
            bolt,
            work,
            order,
            held,
            event_time: executor.event_time.clone(),
            is_sink,
            ordered: node.traits.ordered,
            saves: node.saves,
            outbox,
        }
    }

    pub fn outbox(&self, index: usize) -> Outbox {
        let target = |&(node, input): &(usize, usize)| {
            let consumer: &Node = &self.nodes[node];
            let crate::Input { stream, route, .. } = consumer.inputs[input].clone();
            Target { node, input, stream, route, executors: consumer.active }
        };
        let targets = self.nodes[index].consumers.iter().map(target).collect();
        let observer = self.observer.clone().map(|observer| (index, observer));
        Outbox {
            targets,
            observer,
            groups: self.groups,
            parcels: Vec::new(),
            watermarks: Vec::new(),
            records: 0,
        }
    }

    /// Takes back a task's executor and queues its output.
    pub fn finish(&mut self, task: Task, tally: &Tally, now: Instant) -> Result<(), Failure> {
        let node = &mut self.nodes[task.node];
        let executor = &mut node.executors[task.executor];
        let due = executor.held.map_or(now + Duration::from_secs_f64(self.budget.hold), |(_, due)| due);
        executor.held = task.held.map(|age| (age, due));
        (executor.bolt, executor.running, executor.running_rows) = (Some(task.bolt), None, 0);
        executor.thread = Some(std::thread::current().id());
        executor.event_time = task.event_time;
        executor.next_tick = executor.next_tick.into_iter().chain(tally.output.wake_at).min();
        if let Work::Pass(marker) = task.work {
            if node.traits.event_time && matches!(marker, Marker::Barrier | Marker::Finish(_)) {
                node.time_at_barrier = Some(executor.event_time.now);
            }
            executor.passed += 1;
            node.drop_passed_markers();
        }
        self.account(task.node, task.executor, task.outbox, tally)
    }

    /// Records what an executor did and queues its output.
    pub fn account(
        &mut self,
        index: usize,
        number: usize,
        outbox: Outbox,
        tally: &Tally,
    ) -> Result<(), Failure> {
        let node = &mut self.nodes[index];
        self.usage.add_turn(node.role, tally);
        let period = &mut node.executors[number].period;
        period.busy_seconds += tally.busy_seconds;
        period.cpu_seconds += tally.cpu_seconds;
        period.blocks += tally.blocks as u64;
        period.records_in += tally.records as u64;
        period.records_out += outbox.records as u64;
        period.state_bytes = tally.state_bytes as u64;
        node.period.dead_letters += tally.output.dead_letters;
        node.period.late_records += tally.output.late_records;
        node.period.retries += tally.output.retries;
        let emitted = node.consumers.iter().map(|consumer| {
            let parcels =
                outbox.parcels.iter().filter(|parcel| (parcel.node, parcel.block.input) == *consumer);
            parcels.map(|parcel| parcel.block.rows()).sum()
        });
        node.estimate.observe(tally.busy_seconds, tally.records, emitted);
        for (order, marker) in outbox.watermarks {
            if let Marker::Watermark { watermark, .. } = marker {
                self.nodes[index].watermark = watermark;
            }
            for node in
                self.nodes.iter_mut().filter(|it| it.traits.event_time && it.event_time.follows(index))
            {
                // What it makes a window emit belongs before a barrier at the same position.
                let is_before = |(at, other): &(Order, Marker)| {
                    *at < order || *at == order && matches!(other, Marker::Watermark { .. })
                };
                node.markers.insert(node.markers.partition_point(is_before), (order, marker));
            }
        }
        outbox.parcels.into_iter().try_for_each(|parcel| self.nodes[parcel.node].deliver(parcel, self.groups))
    }

    /// The next flush or tick that is not yet due.
    pub fn next_deadline(&self, now: Instant) -> Option<Instant> {
        let executors = self.nodes.iter().flat_map(|node| &node.executors);
        executors
            .flat_map(|it| [it.held.map(|(_, due)| due + self.extra_hold), it.next_tick])
            .flatten()
            .filter(|due| *due > now)
            .min()
    }
}
