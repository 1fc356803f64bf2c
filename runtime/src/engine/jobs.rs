//! With `blocks.period`: what the spouts read is gathered, and released as one job each period. Jobs run one at
//! a time, and each ends with a flush. Bulk input has no pace to follow, so it flows as without a period.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use orientstream_spec::ibloc::{JobController, PIECES_A_PERIOD};
use orientstream_spec::{Job, JobsSample, Role};
use parking_lot::MutexGuard;

use super::batch::{Batch, Dealt};
use super::block::{Order, Stamp};
use super::node::Marker;
use super::task::Tally;
use super::{Engine, State};
use crate::Failure;

/// Spouts wait once this many periods of work are gathered. Where they cut the blocks themselves they go on for
/// longer, because a spout that has waited would cut its whole backlog as one block.
const MOST_PERIODS: f64 = 3.0;
const MOST_PERIODS_IN_BLOCKS: f64 = 60.0;
/// Beyond this many periods without input, the rate is as good as zero.
const MOST_EMPTY_PERIODS: u64 = 64;

pub struct Jobs {
    pub controller: JobController,
    period: Duration,
    written_slots: Option<u32>,
    most_bytes: usize,
    /// What has been read in this period.
    pub open: Batch,
    /// The periods that have ended, as far as the controller knows.
    periods: u64,
    /// Jobs that wait.
    formed: VecDeque<Formed>,
    /// A job is being divided into blocks, outside the lock.
    dealing: bool,
    running: Option<Running>,
    /// The jobs that have ended since the last sample.
    sample: JobsSample,
}

struct Formed {
    at: Instant,
    batch: Batch,
    /// At which the spouts cut its blocks, if they did.
    interval: Option<f64>,
}

struct Running {
    end: Order,
    formed: Instant,
    released: Instant,
    /// The records of its busiest slot.
    load: f64,
    job: Job,
}

impl Jobs {
    pub fn new(
        controller: JobController,
        period: Duration,
        written_slots: Option<u32>,
        most_bytes: usize,
    ) -> Self {
        let (open, formed, sample) = Default::default();
        Self {
            controller,
            period,
            written_slots,
            most_bytes,
            open,
            periods: 0,
            formed,
            dealing: false,
            running: None,
            sample,
        }
    }

    fn batches(&self) -> impl Iterator<Item = &Batch> {
        self.formed.iter().map(|job| &job.batch).chain([&self.open])
    }

    /// Whether anything that was read has yet to be released.
    pub fn has_gathered(&self) -> bool {
        self.dealing || self.batches().any(|batch| !batch.is_empty())
    }

    pub fn has_gathered_from(&self, source: usize) -> bool {
        self.dealing || self.batches().any(|batch| batch.has(source))
    }

    pub fn oldest_record(&self) -> Option<Instant> {
        self.batches().filter_map(Batch::oldest_record).min()
    }

    /// When the oldest job that has not ended was formed.
    pub fn oldest_job(&self) -> Option<Instant> {
        self.running.as_ref().map(|running| running.formed).or(self.formed.front().map(|job| job.at))
    }

    /// The records of `source` whose jobs should have begun.
    pub fn backlog(&self, source: usize) -> u64 {
        self.formed.iter().map(|job| job.batch.records_of(source) as u64).sum()
    }

    fn bytes(&self) -> usize {
        self.batches().map(|batch| batch.bytes).sum()
    }
}

impl State {
    /// C: the blocks that can be worked on at once.
    pub(super) fn slots(&self) -> u32 {
        let threads = self.configuration.threads as usize;
        let bolts = self.flow.nodes.iter().filter(|node| node.role == Role::Bolt);
        let widest =
            bolts.map(|node| if node.traits.waits { node.active } else { node.active.min(threads) }).max();
        let written = self.jobs.as_ref().and_then(|jobs| jobs.written_slots);
        (widest.unwrap_or(1) as u32).min(written.unwrap_or(u32::MAX))
    }

    /// The jobs, if what `source` reads now goes into them.
    pub(super) fn jobs_of(&mut self, source: usize) -> Option<&mut Jobs> {
        let is_own = !self.is_only_tapped(source);
        self.jobs
            .as_mut()
            .filter(|jobs| is_own && (!self.sources[source].bulk || jobs.has_gathered_from(source)))
    }

    /// The interval and the most records and bytes of the next piece that `source` reads. `None` if it must wait.
    pub(super) fn room_in_jobs(&self, jobs: &Jobs, source: usize) -> Option<(Duration, usize, usize)> {
        let (slots, period) = (self.slots(), jobs.period.as_secs_f64());
        let (interval, periods) = match jobs.controller.interval_seconds(slots) {
            Some(interval) => (interval, MOST_PERIODS_IN_BLOCKS),
            None => (period / PIECES_A_PERIOD, MOST_PERIODS),
        };
        let unmeasured = self.flow.nodes[self.sources[source].node].estimate.drain_seconds;
        let most = (periods * period / jobs.controller.seconds_for(1.0, slots).unwrap_or(unmeasured))
            .max(slots.into());
        let records = (most as usize).saturating_sub(jobs.batches().map(|batch| batch.records).sum());
        let most_bytes = self.most_gathered_bytes(jobs);
        (records > 0 && jobs.bytes() < most_bytes)
            .then(|| (Duration::from_secs_f64(interval), records, most_bytes / 2))
    }

    fn most_gathered_bytes(&self, jobs: &Jobs) -> usize {
        if self.flow.squeezed { self.flow.queue_bytes() } else { jobs.most_bytes }
    }

    /// Whether the open job should be formed without waiting for the end of its period.
    fn cannot_gather_more(&self, jobs: &Jobs) -> bool {
        let is_waiting =
            |(index, source): (usize, &super::reader::Source)| source.bulk && jobs.open.has(index);
        jobs.formed.is_empty()
            && !jobs.open.is_empty()
            && (jobs.bytes() >= self.most_gathered_bytes(jobs)
                || self.sources.iter().all(|source| !source.reading)
                || self.sources.iter().enumerate().any(is_waiting))
    }

    /// Notes the end of the running job, and says whether the thread that releases jobs has something to do.
    pub(super) fn follow_jobs(&mut self, now: Instant) -> bool {
        let Some(jobs) = &mut self.jobs else { return false };
        if let Some(Running { formed, released, load, job, .. }) =
            jobs.running.take_if(|it| self.flow.all_have_passed(it.end))
        {
            jobs.controller.observe_job(load, (now - released).as_secs_f64());
            jobs.sample.ended.push(Job { latency_ms: (now - formed).as_secs_f64() * 1e3, ..job });
            self.flow.one_block_a_turn = false;
        }
        let Some(jobs) = &self.jobs else { return false };
        jobs.running.is_none() && !jobs.formed.is_empty() || self.cannot_gather_more(jobs)
    }

    /// Ends the sample's period.
    pub(super) fn sample_jobs(&mut self) -> Option<JobsSample> {
        let (slots, jobs) = (self.slots(), self.jobs.as_mut()?);
        let next = JobsSample { ended: Vec::new(), ..jobs.sample };
        let mut sample = JobsSample { slots, ..std::mem::replace(&mut jobs.sample, next) };
        if !jobs.has_gathered() && jobs.running.is_none() && sample.ended.is_empty() {
            (sample.slots_taken, sample.pinned) = (0, false);
        }
        if sample.block_interval_ms == 0.0 {
            sample.block_interval_ms =
                jobs.controller.interval_seconds(slots).unwrap_or(jobs.period.as_secs_f64()) * 1e3;
        }
        Some(sample)
    }
}

impl Engine {
    pub(super) fn release_jobs(self: &Arc<Self>) {
        let (mut state, began) = (self.state.lock(), Instant::now());
        while !state.ended {
            let is_urgent = state.jobs.as_ref().is_some_and(|jobs| state.cannot_gather_more(jobs));
            let (now, slots, Some(jobs)) = (Instant::now(), state.slots(), &mut state.jobs) else { return };
            let periods = (now - began).div_duration_f64(jobs.period) as u64;
            let period = jobs.period;
            let boundary = |periods: u64| began + period.mul_f64(periods as f64);
            if periods > jobs.periods || is_urgent {
                let interval = jobs.controller.interval_seconds(slots);
                // After a stall, or a spout that had to wait, the job is already late.
                let due = jobs
                    .open
                    .oldest_record()
                    .filter(|_| interval.is_none())
                    .map(|oldest| oldest + period.mul_f64(1.0 + 2.0 / PIECES_A_PERIOD));
                let at = due.into_iter().fold(boundary(jobs.periods + 1).min(now), Instant::min);
                for period in 0..(periods - jobs.periods).min(MOST_EMPTY_PERIODS) {
                    jobs.controller.observe_period(if period == 0 { jobs.open.records as f64 } else { 0.0 });
                }
                jobs.periods = periods;
                let batch = std::mem::take(&mut jobs.open);
                jobs.formed.extend((!batch.is_empty()).then_some(Formed { at, batch, interval }));
            }
            if jobs.running.is_none() && !jobs.formed.is_empty() {
                if let Err(failure) = self.release_next(&mut state) {
                    self.fail(&mut state, failure);
                }
            } else {
                self.job_news.wait_until(&mut state, boundary(periods + 1));
            }
        }
    }

    fn release_next(self: &Arc<Self>, state: &mut MutexGuard<State>) -> Result<(), Failure> {
        let (slots, now) = (state.slots(), Instant::now());
        let Some(jobs) = &mut state.jobs else { return Ok(()) };
        let Some(Formed { at: formed, batch, interval }) = jobs.formed.pop_front() else { return Ok(()) };
        let records = batch.records;
        let wanted = jobs.controller.slots_wanted(records as f64, (now - formed).as_secs_f64());
        let blocks = jobs.controller.blocks(records as f64, wanted, slots).filter(|_| interval.is_none());
        jobs.dealing = true;
        let Dealt { news_before, blocks, news_after, positions } =
            MutexGuard::unlocked(state, || batch.deal(blocks))?;

        let (tasks, largest) = (blocks.len() as u32, blocks.iter().map(|(_, rows, _)| rows.num_rows()).max());
        state.tell(news_before);
        for (source, batch, age) in blocks {
            let node = state.sources[source].node;
            let mut outbox = state.flow.outbox(node);
            outbox.send(0, batch, Stamp { order: state.flow.new_position(), span: Stamp::WHOLE, age })?;
            state.flow.account(node, 0, outbox, &Tally::default())?;
        }
        state.tell(news_after);
        positions.into_iter().for_each(|(source, position)| state.advance_source(source, position));
        let end = state.flow.mark_all(Marker::Flush);
        state.flow.one_block_a_turn = true;
        let Some(jobs) = &mut state.jobs else { return Ok(()) };
        jobs.dealing = false;
        if let Some(largest) = largest {
            let interval = interval.unwrap_or(jobs.period.as_secs_f64() / f64::from(tasks));
            let at_seconds = formed.saturating_duration_since(self.started).as_secs_f64();
            let job = Job {
                at_seconds,
                records: records as u64,
                tasks,
                block_interval_ms: interval * 1e3,
                latency_ms: 0.0,
            };
            let load = largest as f64 * f64::from(tasks.div_ceil(slots));
            jobs.running = Some(Running { end, formed, released: now, load, job });
            (jobs.sample.slots_taken, jobs.sample.pinned) =
                (tasks.min(slots), wanted.is_some_and(|wanted| wanted > slots));
            jobs.sample.block_interval_ms = job.block_interval_ms;
        }
        self.dispatch(state, Instant::now(), None);
        Ok(())
    }
}
