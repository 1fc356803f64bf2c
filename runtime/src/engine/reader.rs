//! The thread that reads one spout. It stops reading while its consumers are full.

use std::sync::Arc;
use std::time::{Duration, Instant};

use orientstream_spec::ibloc::Controller;

use super::alignment::Meeting;
use super::backlog::{Backlog, Reading};
use super::batch::News;
use super::block::{Age, Stamp};
use super::flow::ROWS_ALWAYS_ALLOWED;
use super::idleness::Idleness;
use super::node::Marker;
use super::task::Tally;
use super::{Engine, State};
use crate::system::thread_cpu_seconds;
use crate::{Cut, Failure, Position, Read, SourceBlock, SourceNews, Spout};

/// Blocks start small and grow, so that costs are known before much is let in.
const FIRST_BLOCK_RECORDS: usize = 256;
const MAX_BLOCK_RECORDS: usize = 1 << 16;

/// What the engine keeps for each spout.
pub struct Source {
    pub node: usize,
    pub controller: Controller,
    /// Where reading goes on after the blocks cut so far.
    pub position: Position,
    pub reading: bool,
    /// It is reading input that was there at the start.
    pub bulk: bool,
    pub backlog: Backlog,
    pub meetings: Vec<Meeting>,
    pub waiting_for_room: bool,
    /// When it was last to cut a block for a job.
    pub last_cut: Instant,
}

impl Source {
    /// The time until its next cut. Cuts keep to a beat, or each would come late by its wait for a first record,
    /// and a period would have fewer blocks than the interval says.
    fn until_next_cut(&mut self, interval: Duration, now: Instant) -> Duration {
        self.last_cut = (self.last_cut + interval).clamp(now + interval / 2, now + interval * 3 / 2);
        self.last_cut - now
    }
}

impl State {
    /// Places news after everything so far.
    pub(super) fn tell(&mut self, all: impl IntoIterator<Item = News>) {
        for (listener, news) in all {
            let order = self.flow.new_position();
            self.flow.nodes[listener].markers.push_back((order, Marker::News(news)));
        }
    }

    /// Holds grow only while every spout has a backlog, since the records of one that has none are on time.
    fn note_read(&mut self, source: usize, reading: Reading) {
        let (now, allowed) = (Instant::now(), Duration::from_secs_f64(self.flow.budget.hold));
        self.sources[source].backlog.note_read(reading, self.flow.unfinished_rows() > 0, now);
        let open = self.sources.iter().filter(|source| source.reading);
        self.flow.extra_hold =
            open.map(|source| source.backlog.extra_hold(allowed, now)).min().unwrap_or_default();
    }

    /// For blocks that have their place in the order.
    pub(super) fn advance_source(&mut self, source: usize, position: Position) {
        self.barriers.changed |= self.barriers.are_stored || !position.offsets.is_empty();
        self.sources[source].position.advance(position);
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
            let (began, read) = (Instant::now(), spout.read(&cut)?);
            // All hear of a gap before any other news can move event time.
            for idleness in &listeners {
                let missed = spout.missed().into_iter().map(|origin| SourceNews::Missed { origin });
                self.announce(source, idleness.listener, missed.collect());
            }
            for idleness in &mut listeners {
                self.announce(source, idleness.listener, idleness.news(spout, &read));
            }
            match read {
                Read::Block(block) => {
                    allowance = allowance.max(4 * block.batch.num_rows()).min(MAX_BLOCK_RECORDS);
                    let is_full = block.batch.num_rows() >= cut.max_records;
                    let waited = block.available.0.saturating_duration_since(began);
                    self.admit(source, block, Reading { is_full, waited }, &mut cpu_seconds)?;
                }
                Read::Nothing => self.end_backlog(source),
                Read::End => return Ok(true),
                Read::Stop => break,
            }
        }
        while let Some(block) = spout.remainder()? {
            self.admit(source, block, Reading::default(), &mut cpu_seconds)?;
        }
        Ok(false)
    }

    fn end_backlog(self: &Arc<Self>, source: usize) {
        let mut state = self.state.lock();
        let was_stretched = !state.flow.extra_hold.is_zero();
        state.note_read(source, Reading::default());
        if was_stretched && !state.ended {
            self.dispatch(&mut state, Instant::now(), None);
        }
    }

    fn announce(self: &Arc<Self>, source: usize, listener: usize, all: Vec<SourceNews>) {
        if all.is_empty() {
            return;
        }
        let mut state = self.state.lock();
        let all = all.into_iter().map(|news| (listener, news));
        match state.jobs_of(source) {
            Some(jobs) => jobs.open.add_news(source, all),
            None => state.tell(all),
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
            self.job_news.notify_one();
            state.flow.nodes[node].executors[0].blocked_since.get_or_insert_with(Instant::now);
            self.room[source].wait(&mut state);
        }
        state.sources[source].waiting_for_room = false;
        state.flow.nodes[node].executors[0].unblock(Instant::now());
        let gathering = state
            .jobs
            .as_ref()
            .filter(|_| !bulk && !state.is_only_tapped(source))
            .and_then(|jobs| state.room_in_jobs(jobs, source));
        let on_beat = |(interval, records, bytes)| {
            (state.sources[source].until_next_cut(interval, Instant::now()), records, bytes)
        };
        let (interval, max_records, max_bytes) = gathering.map(on_beat).unwrap_or_else(|| {
            let controller = &state.sources[source].controller;
            let affordable = state.flow.budget.queue / state.flow.nodes[node].estimate.drain_seconds;
            let in_time = if bulk { f64::MAX } else { controller.most_records().max(ROWS_ALWAYS_ALLOWED) };
            let fitting = state.flow.most_unfinished_rows / 4;
            let records = (affordable.min(in_time) as usize).min(fitting).clamp(1, allowance);
            (Duration::from_secs_f64(controller.interval_seconds()), records, state.flow.queue_bytes() / 4)
        });
        (!self.stop_reading.is_requested()).then_some(Cut {
            interval,
            max_records,
            max_bytes,
            stop: &self.stop_reading,
        })
    }

    fn admit(
        self: &Arc<Self>,
        source: usize,
        block: SourceBlock,
        reading: Reading,
        cpu_mark: &mut f64,
    ) -> Result<(), Failure> {
        let cpu_now = thread_cpu_seconds();
        let cpu_seconds = cpu_now - std::mem::replace(cpu_mark, cpu_now);
        let mut state = self.state.lock();
        if state.ended {
            return Ok(());
        }
        let (node, records) = (state.sources[source].node, block.batch.num_rows());
        let bulk = state.sources[source].bulk.then_some(Reading { is_full: true, waited: Duration::ZERO });
        state.note_read(source, bulk.unwrap_or(reading));
        let mut outbox = state.flow.outbox(node);
        if let Some(jobs) = state.jobs_of(source) {
            jobs.open.add(source, block);
        } else {
            state.advance_source(source, block.position);
            if records > 0 {
                let age =
                    Age { oldest: block.available.0, newest: block.available.1, records: records as f64 };
                let stamp = Stamp { order: state.flow.new_position(), span: Stamp::WHOLE, age };
                outbox.send(0, block.batch, stamp)?;
            }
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
        self.wake_guard(&mut state);
        if state.sources[source].bulk {
            self.count_bulk(&mut state, records);
        }
        self.dispatch(&mut state, Instant::now(), None);
        Ok(())
    }
}
