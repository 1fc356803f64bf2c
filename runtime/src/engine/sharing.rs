//! How the engines of one topology share its capacity. The primary only publishes what it takes, through
//! atomics, so it never waits for an optional query.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;
use std::time::Instant;

use orientstream_spec::Role;
use orientstream_spec::admission::{Capacity, Demand, Primary, Room, Tasks};
use parking_lot::{Mutex, MutexGuard};

use super::node::Node;
use super::pool::PoolKind;
use super::task::Tally;
use super::{Engine, State};
use crate::optional::Regions;
use crate::{Stop, Visible};

/// What an engine is to its topology.
#[derive(Clone)]
pub enum Part {
    Whole,
    Primary(Arc<Regions>),
    Optional { slots: Arc<Slots>, priority: usize, abort: Stop },
}

impl Part {
    pub(super) fn is_optional(&self) -> bool {
        matches!(self, Self::Optional { .. })
    }
}

pub struct Slots {
    /// Its tasks that compute and those that wait.
    primary: [AtomicU32; 2],
    pub table: Mutex<Table>,
    is_wanted: AtomicBool,
    /// The thread that hands freed slots on.
    pub governor: OnceLock<Thread>,
}

pub struct Table {
    pub capacity: Capacity,
    pub allowance: u32,
    /// The paper's rule never asks whether a slot is free.
    ignores_primary: bool,
    pub demands: Vec<Demand>,
    /// Over all of each query's starts.
    pub usage: Vec<Usage>,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub blocks_read: u64,
    pub records_read: u64,
    pub busy_seconds: f64,
    pub cpu_seconds: f64,
    pub state_bytes: u64,
}

/// The right to start tasks during one dispatch.
pub(super) struct Grant<'a> {
    pub room: Room,
    table: Option<MutexGuard<'a, Table>>,
}

impl Slots {
    pub fn new(queries: usize, capacity: Capacity, ignores_primary: bool) -> Self {
        let (demands, usage) = (vec![Demand::default(); queries], vec![Usage::default(); queries]);
        let table = Mutex::new(Table { capacity, allowance: 0, ignores_primary, demands, usage });
        Self { primary: Default::default(), table, is_wanted: false.into(), governor: OnceLock::new() }
    }

    /// For a query whose engine has ended.
    pub fn vacate(&self, priority: usize) {
        let mut table = self.table.lock();
        (table.demands[priority], table.usage[priority].state_bytes) = (Demand::default(), 0);
        self.wake();
    }

    pub fn wake(&self) {
        self.governor.get().inspect(|governor| governor.unpark());
    }
}

impl State {
    /// Whether the primary reads `source` only for the taps of `skip` queries, and so has no part in its records.
    pub(super) fn is_only_tapped(&self, source: usize) -> bool {
        self.flow.nodes[self.sources[source].node].consumers.is_empty()
    }

    fn tasks(&self) -> Tasks {
        let [computing, waiting] =
            [PoolKind::Computing, PoolKind::Waiting].map(|kind| self.pools[kind as usize].tasks() as u32);
        Tasks { computing, waiting }
    }
}

impl Usage {
    pub(super) fn add_turn(&mut self, role: Role, tally: &Tally) {
        if role == Role::Reader {
            self.blocks_read += tally.blocks as u64;
            self.records_read += tally.records as u64;
        }
        self.busy_seconds += tally.busy_seconds;
        self.cpu_seconds += tally.cpu_seconds;
    }
}

impl Engine {
    /// The optional queries beside it, if it is a primary.
    pub(super) fn regions(&self) -> Option<&Regions> {
        if let Part::Primary(regions) = &self.part { Some(regions) } else { None }
    }

    /// An optional task that waits out an outage leaves its slot to other queries.
    fn tasks_in_slots(&self, state: &State) -> Tasks {
        let (tasks, stalled) = (state.tasks(), if self.part.is_optional() { self.stalls.count() } else { 0 });
        Tasks { waiting: tasks.waiting.saturating_sub(stalled), ..tasks }
    }

    pub(super) fn grant(&self, state: &mut State) -> Grant<'_> {
        let Part::Optional { slots, priority, .. } = &self.part else {
            return Grant { room: Room::UNLIMITED, table: None };
        };
        let (mut table, tasks) = (slots.table.lock(), self.tasks_in_slots(state));
        let before = std::mem::replace(&mut table.demands[*priority].tasks, tasks);
        let others_want = |(other, demand): (usize, &Demand)| other != *priority && demand.wants_more;
        if tasks.all() < before.all() && table.demands.iter().enumerate().any(others_want) {
            slots.wake();
        }
        let [computing, waiting] = slots.primary.each_ref().map(|tasks| tasks.load(Relaxed));
        let primary = if table.ignores_primary { Tasks::default() } else { Tasks { computing, waiting } };
        let mut room = Room::of(*priority, &table.demands, primary, table.capacity, table.allowance);
        state.shut_out = table.allowance == 0;
        // A start and a stop must end, and a broker aborts a transaction that stays open.
        let must_go_on = !state.flow.started
            || self.stop_reading.is_requested()
            || state.flow.nodes.iter().any(|node| node.traits.visible == Visible::InTransaction);
        if must_go_on && tasks.all() == 0 && !room.allows(false) {
            room = Room { threads: 1, slots: 1 };
        }
        Grant { room, table: Some(table) }
    }

    /// Tells the other engines what a dispatch has left running.
    pub(super) fn publish_demand(&self, state: &mut State, Grant { room, table }: Grant) {
        let tasks = self.tasks_in_slots(state);
        match (&self.part, table) {
            (Part::Primary(regions), _) => {
                let (slots, mut freed) = (&regions.slots, false);
                for (published, tasks) in slots.primary.iter().zip([tasks.computing, tasks.waiting]) {
                    freed |= published.swap(tasks, Relaxed) > tasks;
                }
                if freed && slots.is_wanted.load(Relaxed) {
                    slots.wake();
                }
            }
            (Part::Optional { slots, priority, .. }, Some(mut table)) => {
                let is_refused = |node: &Node| {
                    !room.allows(node.traits.waits)
                        && node.queued_rows() > 0
                        && node.executors.iter().any(|executor| executor.running.is_none())
                };
                table.demands[*priority] =
                    Demand { tasks, wants_more: state.flow.nodes.iter().any(is_refused) };
                let is_wanted = table.allowance > 0 && table.demands.iter().any(|demand| demand.wants_more);
                slots.is_wanted.store(is_wanted, Relaxed);
                let (usage, new) = (&mut table.usage[*priority], std::mem::take(&mut state.flow.usage));
                usage.blocks_read += new.blocks_read;
                usage.records_read += new.records_read;
                usage.busy_seconds += new.busy_seconds;
                usage.cpu_seconds += new.cpu_seconds;
                usage.state_bytes = state.flow.nodes.iter().map(Node::state_bytes).sum();
            }
            _ => {}
        }
    }

    /// Starts what an optional query now has room for.
    pub fn offer_slots(self: &Arc<Self>) {
        self.dispatch(&mut self.state.lock(), Instant::now(), None);
    }

    /// How the primary is doing, and whether the paper's classifier calls its load low. `None` once it has ended.
    pub fn condition(&self, written_slots: Option<u32>) -> Option<(Primary, bool)> {
        let (state, now) = (self.state.lock(), Instant::now());
        let (flow, threads) = (&state.flow, self.description.limits.threads);
        let age = |since: Instant| now.saturating_duration_since(since).as_secs_f64();
        // The longer holds of a bulk input are no sign of trouble.
        let is_stretched_bulk =
            !flow.extra_hold.is_zero() && state.sources.iter().all(|source| source.bulk || !source.reading);
        let oldest = flow.nodes.iter().filter_map(Node::oldest_record).min().filter(|_| !is_stretched_bulk);
        // Bulk input always has a backlog, so there the primary just keeps the slots that it can use.
        let mut paced = state.sources.iter().filter(|source| !source.bulk);
        let is_held_back = paced.any(|source| {
            let reader: &Node = &flow.nodes[source.node];
            reader.executors[0].blocked_since.is_some_and(|since| age(since) > flow.budget.queue / 2.0)
        });
        let oldest_job = state.jobs.as_ref().and_then(|jobs| jobs.oldest_job());
        let slots = state.jobs.as_ref().map(|_| written_slots.unwrap_or(state.slots().max(threads)));
        let primary = Primary {
            capacity: Capacity { threads, slots },
            tasks: state.tasks(),
            lateness: oldest.map_or(0.0, age) / self.description.slo.latency_seconds,
            backlogged: is_held_back || oldest_job.is_some_and(|formed| age(formed) > flow.budget.stage),
        };
        let low_load = state.samples.back().is_some_and(|last| last.sources.iter().all(|it| it.low_load));
        (!state.ended).then_some((primary, low_load))
    }
}

impl Table {
    /// Once the primary has ended, everything is free.
    pub fn open_up(&mut self) {
        (self.allowance, self.ignores_primary) = (u32::MAX, true);
    }
}
