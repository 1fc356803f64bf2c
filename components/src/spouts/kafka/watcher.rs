//! A thread that follows the topic's ends and partitions on a timer, however far behind the reader is.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use orientstream_runtime::{Context, Failure, Stop};
use parking_lot::Mutex;
use rdkafka::Offset;
use rdkafka::error::KafkaResult;

use super::closing::Closing;
use super::ledger::Ledger;
use super::topic_id::{TopicId, topic_id};
use crate::alarm::{Alarm, Wait};
use crate::kafka::Probe;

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
        id: Option<TopicId>,
        ledger: Arc<Mutex<Ledger>>,
        context: &Context,
    ) -> Result<Self, Failure> {
        let (stop, alarm) = (Stop::default(), Alarm::new(context, probe.topic.cluster()));
        let watching = stop.clone();
        let thread = thread::Builder::new().name("kafka-ends".to_owned());
        let thread = thread.spawn(move || watch(&probe, id, &ledger, &alarm, &watching));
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

fn watch(probe: &Probe, id: Option<TopicId>, ledger: &Mutex<Ledger>, alarm: &Alarm, stop: &Stop) {
    let started = Instant::now();
    let (mut moved, mut answered, mut laid_out) = (started, started, started);
    let mut outage: Option<Wait> = None;
    while stop.sleep(if moved.elapsed() < IDLE_AFTER { BUSY_PERIOD } else { IDLE_PERIOD }) {
        let mut layout = Ok(());
        if laid_out.elapsed() >= LAYOUT_PERIOD {
            probe.complaint();
            layout = follow_layout(probe, id, ledger);
            laid_out = Instant::now();
        }
        let partitions = ledger.lock().partitions();
        match layout.and_then(|()| probe.offsets(Offset::End, partitions, TIMEOUT)) {
            Ok(ends) => {
                answered = Instant::now();
                if ledger.lock().note_ends(&ends, answered) {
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
                    format!("does not answer for topic `{}`: {}", probe.topic.name, probe.explain(&error));
                outage.get_or_insert_with(|| alarm.wait(answered)).raise(&trouble);
            }
        }
    }
}

/// Enters new partitions in the ledger, where the reader finds them.
fn follow_layout(probe: &Probe, id: Option<TopicId>, ledger: &Mutex<Ledger>) -> KafkaResult<()> {
    let layout = probe.layout(TIMEOUT)?;
    if id.is_some() && topic_id(probe, TIMEOUT).is_some_and(|now| Some(now) != id) {
        ledger.lock().replaced = true;
        return Ok(());
    }
    let known = ledger.lock().partitions();
    if layout.partitions > known {
        let starts = probe.offsets(Offset::Beginning, layout.partitions, TIMEOUT)?;
        let mut ledger = ledger.lock();
        starts[known as usize..].iter().for_each(|start| ledger.add_partition(*start, *start));
    }
    ledger.lock().brokers = layout.brokers;
    Ok(())
}
