//! A thread that follows the topics' ends and partitions on a timer, however far behind the reader is.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use orientstream_runtime::{Context, Failure, Stop};
use parking_lot::Mutex;
use rdkafka::Offset;
use rdkafka::error::KafkaResult;

use super::lanes::Lanes;
use super::ledger::Ledger;
use super::topic_id::topic_ids;
use crate::alarm::{Alarm, Wait};
use crate::kafka::Closing;
use crate::kafka::{Probe, Topics};

const BUSY_PERIOD: Duration = Duration::from_millis(100);
const IDLE_PERIOD: Duration = Duration::from_millis(500);
const IDLE_AFTER: Duration = Duration::from_secs(2);
const LAYOUT_PERIOD: Duration = Duration::from_secs(3);
pub const TIMEOUT: Duration = Duration::from_secs(2);

/// Dropping it ends the thread.
pub struct Watcher {
    stop: Stop,
    thread: Option<JoinHandle<()>>,
}

impl Watcher {
    pub fn start(
        probe: Arc<Closing<Probe>>,
        ledger: Arc<Mutex<Ledger>>,
        stops_at_end: bool,
        context: &Context,
    ) -> Result<Self, Failure> {
        let stop = Stop::default();
        let watch = Watch { probe, ledger, stops_at_end, context: context.clone(), stop: stop.clone() };
        let thread = thread::Builder::new().name("kafka-ends".to_owned()).spawn(move || watch.run());
        let thread = thread.map_err(|error| Failure::new(format!("cannot start a thread: {error}")))?;
        Ok(Self { stop, thread: Some(thread) })
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.stop.request();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct Watch {
    probe: Arc<Closing<Probe>>,
    ledger: Arc<Mutex<Ledger>>,
    /// Nothing that comes after the start counts.
    stops_at_end: bool,
    context: Context,
    stop: Stop,
}

impl Watch {
    fn run(&self) {
        let (started, alarm) = (Instant::now(), Alarm::new(&self.context, self.probe.cluster.to_string()));
        let (mut moved, mut answered, mut laid_out) = (started, started, started);
        let mut outage: Option<Wait> = None;
        while self.stop.sleep(if moved.elapsed() < IDLE_AFTER { BUSY_PERIOD } else { IDLE_PERIOD }) {
            let mut ends = (laid_out.elapsed() < LAYOUT_PERIOD).then(|| self.ends());
            // A pattern's topic may be deleted at any time, which is no outage.
            let may_be_gone = matches!((&ends, &self.probe.topics), (Some(Err(_)), Topics::Matching(_)));
            if ends.is_none() || may_be_gone {
                self.probe.complaint();
                ends = self.follow_layout().err().map(Err);
                laid_out = Instant::now();
            }
            match ends.unwrap_or_else(|| self.ends()) {
                Ok(ends) => {
                    answered = Instant::now();
                    if self.ledger.lock().note_ends(&ends, answered) {
                        moved = answered;
                    }
                    if let Some(outage) = outage.take() {
                        outage.over();
                    }
                }
                // A change of leader fails a question or two, and is no outage.
                Err(_) if answered.elapsed() < TIMEOUT => {}
                Err(error) => {
                    let trouble =
                        format!("does not answer for {}: {}", self.probe.topics, self.probe.explain(&error));
                    outage.get_or_insert_with(|| alarm.wait(answered)).raise(&trouble);
                }
            }
        }
    }

    /// By lane, with 0 where there is nothing to note.
    fn ends(&self) -> KafkaResult<Vec<u64>> {
        let lanes = self.ledger.lock().lanes.clone();
        let ((numbers, partitions), mut ends) = (lanes.present(), vec![0; lanes.all.len()]);
        let found = numbers.into_iter().zip(self.probe.offsets(Offset::End, &partitions, TIMEOUT)?);
        found.filter(|_| !self.stops_at_end).for_each(|(lane, end)| ends[lane] = end);
        Ok(ends)
    }

    /// Enters new and deleted partitions in the ledger, where the reader finds them.
    fn follow_layout(&self) -> KafkaResult<()> {
        let (survey, known) = (self.probe.survey(TIMEOUT)?, self.ledger.lock().lanes.clone());
        let mut lanes = Lanes::clone(&known);
        if let Some(topic) = lanes.follow(&survey, topic_ids(&self.probe, &survey, TIMEOUT)).pop() {
            self.ledger.lock().replaced = Some(topic);
            return Ok(());
        }
        if self.stops_at_end {
            lanes.all.truncate(known.all.len());
        }
        let new: Vec<_> = lanes.all[known.all.len()..].iter().map(|lane| lane.partition.clone()).collect();
        let starts = self.probe.offsets(Offset::Beginning, &new, TIMEOUT)?;
        self.warn_of_deleted(&known, &lanes);
        let mut ledger = self.ledger.lock();
        starts.into_iter().for_each(|start| ledger.add_partition(start, start));
        ledger.brokers = survey.brokers;
        if lanes != *known {
            ledger.lanes = Arc::new(lanes);
        }
        Ok(())
    }

    fn warn_of_deleted(&self, before: &Lanes, now: &Lanes) {
        let mut unread = BTreeMap::new();
        for (lane, (before, now)) in before.all.iter().zip(&now.all).enumerate() {
            if before.is_present && !now.is_present {
                *unread.entry(&*now.partition.topic).or_insert(0) += self.ledger.lock().unread(lane);
            }
        }
        for (topic, offsets) in unread {
            let topic = self.probe.cluster.topic(topic);
            self.context
                .warn(&format!("{topic} has been deleted, with {offsets} offsets known to be unread"));
        }
    }
}
