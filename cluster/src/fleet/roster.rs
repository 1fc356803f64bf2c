//! The workers that are reporting, and one sample a second of them all. It reads no clock.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use orientstream_spec::{Configuration, Sample};

use crate::control::Report;
use crate::merging::{add_beside, add_earlier};
use crate::view::View;

/// A worker that has been silent this long is no longer waited for, nor counted.
const SILENCE: Duration = Duration::from_millis(2500);
const PERIOD: Duration = Duration::from_secs(1);
/// A sample is due within this of a period after the last, as soon as every worker has reported.
const LEEWAY: Duration = Duration::from_millis(600);
/// Partitions that stand still for longer are not just being handed over.
const LONGEST_HANDOVER: Duration = Duration::from_secs(10);

pub struct Roster {
    workers: BTreeMap<(String, u64), Member>,
    partitions: u32,
    started: Instant,
    sampled_at: Instant,
    /// The last sample in which every partition was at work, and when that was.
    whole: (Option<Sample>, Instant),
}

struct Member {
    heard_at: Instant,
    order: u64,
    partitions: Vec<u32>,
    has_left: bool,
    unread: VecDeque<Sample>,
}

impl Roster {
    pub fn new(partitions: u32, now: Instant) -> Self {
        Self { workers: BTreeMap::new(), partitions, started: now, sampled_at: now, whole: (None, now) }
    }

    pub fn hear(
        &mut self,
        Report { worker, instance, order, mut sample, is_last, .. }: Report,
        now: Instant,
    ) {
        let worker = (worker, instance);
        let mut unread = self.workers.remove(&worker).map(|member| member.unread).unwrap_or_default();
        if unread.len() > 1 {
            unread.pop_back().inspect(|earlier| add_earlier(&mut sample, earlier));
        }
        let partitions = sample.workers.iter().flat_map(|it| it.partitions.clone()).collect();
        unread.push_back(sample);
        self.workers.insert(worker, Member { heard_at: now, order, partitions, has_left: is_last, unread });
    }

    /// Forgets the silent.
    pub fn review(&mut self, now: Instant) {
        self.workers.retain(|_, it| now - it.heard_at < SILENCE && !(it.has_left && it.unread.is_empty()));
    }

    pub fn present(&self) -> Vec<String> {
        self.workers.iter().filter(|(_, it)| !it.has_left).map(|((name, _), _)| name.clone()).collect()
    }

    /// One that has no partition is no capacity.
    pub fn at_work(&self) -> u32 {
        self.workers.values().filter(|member| !member.partitions.is_empty()).count() as u32
    }

    pub fn idle_partitions(&self) -> Vec<u32> {
        (0..self.partitions)
            .filter(|it| self.workers.values().all(|member| !member.partitions.contains(it)))
            .collect()
    }

    /// The lowest and the highest number of the orders that workers follow.
    pub fn orders(&self) -> Option<(u64, u64)> {
        let all = || self.workers.values().filter(|member| !member.has_left).map(|member| member.order);
        all().min().zip(all().max())
    }

    /// If one is due. `configuration` is what was ordered, whatever the count of workers.
    pub fn sample(&mut self, view: &View, configuration: &Configuration, now: Instant) -> Option<Sample> {
        let have_reported = self.workers.values().all(|member| !member.unread.is_empty());
        let wait = match self.workers.is_empty() {
            true => PERIOD,
            false if have_reported => PERIOD - LEEWAY,
            false => PERIOD + LEEWAY,
        };
        if now < self.sampled_at + wait {
            return None;
        }
        self.sampled_at = now;
        let mut sample =
            view.empty_sample(&Configuration { workers: self.at_work().max(1), ..configuration.clone() });
        sample.at_seconds = (now - self.started).as_secs_f64();
        let mut idle_workers = Vec::new();
        for mut report in self.workers.values_mut().filter_map(|member| member.unread.pop_front()) {
            let is_stale = report.configuration.parallelism != configuration.parallelism;
            // The model expects the executors of the workers that count, and no others.
            let is_idle = report.workers.iter().all(|it| it.partitions.is_empty());
            if is_idle && report.totals().iter().all(|it| it.blocks == 0) {
                idle_workers.append(&mut report.workers);
            } else {
                sample.redeployed |= is_stale || is_idle;
                add_beside(&mut sample, report);
            }
        }
        let reported: usize = sample.workers.iter().map(|it| it.partitions.len()).sum();
        sample.workers.append(&mut idle_workers);
        match reported == self.partitions as usize && self.idle_partitions().is_empty() {
            true => self.whole = (Some(sample.clone()), now),
            false => self.mend(&mut sample, now),
        }
        for (operator, measured) in view.description.operators.iter().zip(&mut sample.operators) {
            let executors = (sample.configuration.workers * configuration.parallelism[&operator.id]) as usize;
            if measured.executors.len() != executors {
                crate::merging::fold_executors(measured, executors, sample.period_seconds);
            }
        }
        Some(sample)
    }

    /// Records still arrive for a partition that nobody reports on, and they are waiting.
    fn mend(&self, sample: &mut Sample, now: Instant) {
        let ((whole, since), idle) = (&self.whole, self.idle_partitions());
        sample.redeployed = true;
        for (source, known) in sample.sources.iter_mut().zip(whole.iter().flat_map(|it| &it.sources)) {
            (source.rate, source.partitions, source.busiest_partition) =
                (known.rate, known.partitions, known.busiest_partition);
        }
        if !idle.is_empty() {
            let waited = (now - *since).as_secs_f64() * 1e3;
            (sample.latency.p99_ms, sample.latency.max_ms) =
                (sample.latency.p99_ms.max(waited), sample.latency.max_ms.max(waited));
            let (count, all) = (idle.len(), self.partitions);
            sample.worker_trouble = (now - *since > LONGEST_HANDOVER)
                .then(|| format!("no worker is running {count} of its {all} partitions"));
        }
    }
}
