//! The thread that reads one spout. It stops reading while its consumers are full.

use std::sync::Arc;
use std::time::{Duration, Instant};

use orientstream_spec::ibloc::Controller;
use orientstream_spec::manifest::BlockInterval;

use super::Engine;
use super::alignment::Meeting;
use super::block::{Age, Stamp};
use super::idleness::Idleness;
use super::node::Marker;
use super::task::Tally;
use crate::system::thread_cpu_seconds;
use crate::{Cut, Failure, Position, Read, SourceBlock, SourceNews, Spout};

/// Blocks start small and grow, so that costs are known before much is let in.
const FIRST_BLOCK_RECORDS: usize = 256;
const MAX_BLOCK_RECORDS: usize = 1 << 16;

/// What the engine keeps for each spout.
pub struct Source {
    pub node: usize,
    pub controller: Controller,
    pub interval: BlockInterval,
    /// Where reading goes on after the blocks cut so far.
    pub position: Position,
    pub reading: bool,
    /// It is reading input that was there at the start.
    pub bulk: bool,
    pub meetings: Vec<Meeting>,
    pub waiting_for_room: bool,
}

impl Source {
    pub fn block_interval(&self) -> Duration {
        match self.interval {
            BlockInterval::Auto => Duration::from_secs_f64(self.controller.interval_seconds()),
            BlockInterval::Fixed(interval) => interval,
        }
    }
}

impl Engine {
    pub(super) fn run_reader(self: &Arc<Self>, source: usize, mut spout: Box<dyn Spout>) {
        let outcome = self.read_all(source, &mut *spout);
        drop(spout);
        let mut state = self.state.lock();
        let node = state.sources[source].node;
        match outcome {
            Ok(exhausted) => {
                state.sources[source].reading = false;
                state.all_exhausted &= exhausted;
                self.dispatch(&mut state, Instant::now(), None);
            }
            Err(failure) => self.fail(&mut state, failure.within(&self.description.operators[node].id)),
        }
    }

    /// Returns whether the input ended, as opposed to being stopped.
    fn read_all(self: &Arc<Self>, source: usize, spout: &mut dyn Spout) -> Result<bool, Failure> {
        let mut allowance = FIRST_BLOCK_RECORDS;
        let mut cpu_seconds = thread_cpu_seconds();
        let mut listeners = {
            let state = self.state.lock();
            Idleness::of(&state.flow.nodes, state.sources[source].node)
        };
        let inlet = spout.inlet();
        while let Some(cut) = self.wait_for_room(source, allowance, inlet.arrivals(Instant::now()).bulk) {
            let read = spout.read(&cut)?;
            for idleness in &mut listeners {
                self.announce(idleness.listener, idleness.news(spout, &read));
            }
            match read {
                Read::Block(block) => {
                    allowance = allowance.max(4 * block.batch.num_rows()).min(MAX_BLOCK_RECORDS);
                    self.admit(source, block, &mut cpu_seconds)?;
                }
                Read::Nothing => {}
                Read::End => return Ok(true),
            }
        }
        while let Some(block) = spout.remainder()? {
            self.admit(source, block, &mut cpu_seconds)?;
        }
        Ok(false)
    }

    fn announce(self: &Arc<Self>, listener: usize, all: Vec<SourceNews>) {
        if all.is_empty() {
            return;
        }
        let mut state = self.state.lock();
        for news in all {
            let order = state.flow.new_position();
            state.flow.nodes[listener].markers.push_back((order, Marker::News(news)));
        }
        if !state.ended {
            self.dispatch(&mut state, Instant::now(), None);
        }
    }

    /// `None` once the spout is to stop.
    fn wait_for_room(&self, source: usize, allowance: usize, bulk: bool) -> Option<Cut<'_>> {
        let mut state = self.state.lock();
        state.sources[source].bulk = bulk;
        let node = state.sources[source].node;
        while !self.stop_reading.is_requested() && state.holds_back(source) {
            state.sources[source].waiting_for_room = true;
            state.flow.nodes[node].executors[0].blocked_since.get_or_insert_with(Instant::now);
            self.room[source].wait(&mut state);
        }
        state.sources[source].waiting_for_room = false;
        state.flow.nodes[node].executors[0].unblock(Instant::now());
        let affordable = state.flow.budget.queue / state.flow.nodes[node].estimate.drain_seconds;
        (!self.stop_reading.is_requested()).then(|| Cut {
            interval: state.sources[source].block_interval(),
            max_records: (affordable as usize).clamp(1, allowance),
            max_bytes: state.flow.queue_bytes() / 4,
            stop: &self.stop_reading,
        })
    }

    fn admit(self: &Arc<Self>, source: usize, block: SourceBlock, cpu_mark: &mut f64) -> Result<(), Failure> {
        let cpu_now = thread_cpu_seconds();
        let cpu_seconds = cpu_now - std::mem::replace(cpu_mark, cpu_now);
        let mut state = self.state.lock();
        if state.ended {
            return Ok(());
        }
        let (node, records) = (state.sources[source].node, block.batch.num_rows());
        state.barriers.changed |= state.barriers.are_stored || !block.position.offsets.is_empty();
        state.sources[source].position.advance(block.position);
        let mut outbox = state.flow.outbox(node);
        if records > 0 {
            let age = Age { oldest: block.available.0, newest: block.available.1, records: records as f64 };
            outbox.send(
                0,
                block.batch,
                Stamp { order: state.flow.new_position(), span: Stamp::WHOLE, age },
            )?;
        }
        // A reader's wall time is mostly sleep, so its CPU time stands for its work.
        let tally = Tally {
            busy_seconds: cpu_seconds,
            cpu_seconds,
            blocks: records.min(1),
            records,
            ..Tally::default()
        };
        state.flow.account(node, 0, outbox, &tally)?;
        self.dispatch(&mut state, Instant::now(), None);
        Ok(())
    }
}
