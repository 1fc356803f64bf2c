//! p99 latency at a fixed rate, as a client sees it: from sending a marked record until its result is read.

use std::collections::HashMap;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use orientstream_datasets::Dataset;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::contest::{Peer, ROOMY_HEAP_MIB};
use super::inputs::fresh_prefix;
use super::jobs::Job;
use crate::Scale;
use crate::support::broker::{Topic, brokers, client_config};
use crate::support::{Running, Scratch};

/// A marked record holds this, followed by its number in six digits.
const MARK: &str = "777000";
const TICK: Duration = Duration::from_millis(1);
/// Sent again and again, so that making them costs nothing while the clock runs.
const DISTINCT_RECORDS: usize = 50_000;
const SECONDS: u64 = 10;
/// How long results are waited for after the last record.
const GRACE: Duration = Duration::from_secs(2);

/// How a record of a job whose results come at once is marked.
#[derive(Clone, Copy)]
pub struct Marked {
    pub dataset: Dataset,
    /// With `@` for the mark.
    pub record: &'static str,
}

pub struct Live<'a> {
    job: &'a Job,
    marked: Marked,
    rate: f64,
    seconds: f64,
    prefix: String,
    input: Topic,
    output: Topic,
    scratch: Scratch,
}

impl<'a> Live<'a> {
    /// `None` for a job whose results wait for a window or a partner.
    pub fn new(job: &'a Job, rate: f64, scale: Scale) -> Option<Self> {
        let (marked, prefix, seconds) = (job.marked?, fresh_prefix(), scale.of(SECONDS) as f64);
        let input = Topic::named(&format!("{prefix}{}", job.inputs[0].1), 1);
        let (output, scratch) = (Topic::fresh("out", 1), Scratch::new());
        Some(Self { job, marked, rate, seconds, prefix, input, output, scratch })
    }

    pub fn ours(self, slo: &str) -> f64 {
        self.scratch.write("job.yaml", format!("{}\nslo: {{latency: {slo}}}", self.job.on_kafka("")));
        let mut command = self.scratch.command(&["run", "job.yaml"]);
        command.args(self.job.params(&self.prefix, &self.output.name));
        self.p99_ms(command)
    }

    pub fn peer(self, peer: &Peer, class_path: &str) -> f64 {
        let mut command = Command::new("java");
        command.current_dir(self.scratch.path("")).args(peer.java_arguments(class_path, ROOMY_HEAP_MIB));
        command.args([self.job.name, &brokers(), "live", &self.prefix, &self.output.name]);
        self.p99_ms(command)
    }

    /// A result that never comes counts as infinitely late.
    fn p99_ms(&self, job: Command) -> f64 {
        let (mut job, is_over) = (Running::start(job), AtomicBool::new(false));
        self.input.produce([self.marked.record.replace('@', "1")]);
        job.wait_until("it has a result", |_| self.output.end_offsets().unwrap() != [0]);
        let (sent, seen) = std::thread::scope(|scope| {
            let seen = scope.spawn(|| self.watch(&is_over));
            let sent = self.feed();
            std::thread::sleep(GRACE);
            is_over.store(true, Ordering::Relaxed);
            (sent, seen.join().unwrap())
        });
        // The first half warms it up, and the last results may wait for records that do not follow.
        let counted = sent.iter().enumerate().take(sent.len() * 19 / 20).skip(sent.len() / 2);
        let mut delays = Vec::from_iter(counted.map(|(mark, sent)| {
            seen.get(&mark).map_or(f64::INFINITY, |seen| 1e3 * (*seen - *sent).as_secs_f64())
        }));
        delays.sort_by(f64::total_cmp);
        delays[delays.len() * 99 / 100]
    }

    /// Ends each tick's records with a marked one, and returns when those were sent.
    fn feed(&self) -> Vec<Instant> {
        let mut generator = self.marked.dataset.generator(1, None);
        let mut records = vec![Vec::new(); DISTINCT_RECORDS];
        records.iter_mut().for_each(|record| _ = generator.write_next(record));
        let producer: BaseProducer = client_config().set("linger.ms", "0.2").create().unwrap();
        let send = |record: &[u8]| {
            let record = BaseRecord::<(), _>::to(&self.input.name).payload(record);
            producer.send(record).map_err(|(error, _)| error).unwrap();
        };
        let (began, mut count, mut marks) = (Instant::now(), 0, Vec::new());
        while began.elapsed().as_secs_f64() < 2.0 * self.seconds {
            let due = (self.rate * began.elapsed().as_secs_f64()) as usize;
            (count..due).for_each(|number| send(&records[number % DISTINCT_RECORDS]));
            send(self.marked.record.replace('@', &format!("{MARK}{:06}", marks.len())).as_bytes());
            marks.push(Instant::now());
            count = count.max(due) + 1;
            producer.poll(Duration::ZERO);
            std::thread::sleep(TICK);
        }
        rdkafka::producer::Producer::flush(&producer, GRACE).unwrap();
        marks
    }

    /// When each mark was first read.
    fn watch(&self, is_over: &AtomicBool) -> HashMap<usize, Instant> {
        let (mut config, mut all, mut seen) = (client_config(), TopicPartitionList::new(), HashMap::new());
        config.set("group.id", "latency").set("enable.auto.commit", "false");
        let consumer: BaseConsumer = config.set("fetch.queue.backoff.ms", "1").create().unwrap();
        all.add_partition_offset(&self.output.name, 0, Offset::Beginning).unwrap();
        consumer.assign(&all).unwrap();
        while !is_over.load(Ordering::Relaxed) {
            let Some(message) = consumer.poll(100 * TICK).map(Result::unwrap) else { continue };
            let row = message.payload_view::<str>().map_or("", Result::unwrap);
            if let Some(mark) = row.split_once(MARK).and_then(|(_, rest)| rest.get(..6)?.parse().ok()) {
                seen.entry(mark).or_insert_with(Instant::now);
            }
        }
        seen
    }
}
