//! p99 latency at a fixed rate, of one marked record each millisecond.

use std::collections::HashMap;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use orientstream_datasets::Dataset;
use rdkafka::producer::{BaseProducer, BaseRecord};
use rdkafka::{Message, Offset};

use super::contest::{Peer, ROOMY_HEAP_MIB};
use super::inputs::{fresh_prefix, on_brokers_clock};
use super::jobs::Job;
use crate::Scale;
use crate::support::broker::{Topic, brokers, client_config, reader};
use crate::support::{Running, Scratch};

/// A marked record holds this, followed by its number in six digits.
const MARK: &str = "777000";
const TICK: Duration = Duration::from_millis(1);
/// Sent again and again, so that making them costs nothing while the clock runs.
const DISTINCT_RECORDS: usize = 50_000;
const SECONDS: u64 = 10;
/// How long results are waited for after the last record.
const GRACE: Duration = Duration::from_secs(2);

/// Of each mark, in ms since 1970.
type Times = HashMap<usize, f64>;

/// How a record of a job whose results come at once is marked.
#[derive(Clone, Copy)]
pub struct Marked {
    pub dataset: Dataset,
    /// With `@` for the mark.
    pub record: &'static str,
}

/// p99, in ms.
pub struct Delays {
    /// From sending a record until its result is read.
    pub client: f64,
    /// From the broker's storing a record until it stores the result, by its own clock. The SLO bounds this.
    pub job: f64,
    /// From sending a record until the broker stores it, which no job has a part in.
    pub broker: f64,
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
        let [input, output] = [input, Topic::fresh("out", 1)].map(on_brokers_clock);
        Some(Self { job, marked, rate, seconds, prefix, input, output, scratch: Scratch::new() })
    }

    pub fn ours(self, slo: &str) -> Delays {
        self.scratch.write("job.yaml", format!("{}\nslo: {{latency: {slo}}}", self.job.on_kafka("")));
        let mut command = self.scratch.command(&["run", "job.yaml"]);
        command.args(self.job.params(&self.prefix, &self.output.name));
        self.delays(command)
    }

    pub fn peer(self, peer: &Peer, class_path: &str) -> Delays {
        let mut command = Command::new("java");
        command.current_dir(self.scratch.path("")).args(peer.java_arguments(class_path, ROOMY_HEAP_MIB));
        command.args([self.job.name, &brokers(), "live", &self.prefix, &self.output.name]);
        self.delays(command)
    }

    /// A result that never comes counts as infinitely late.
    fn delays(&self, job: Command) -> Delays {
        let (mut job, is_over) = (Running::start(job), AtomicBool::new(false));
        self.input.produce([self.marked.record.replace('@', "1")]);
        job.wait_until("it has a result", |_| self.output.end_offsets().unwrap() != [0]);
        let (sent, seen) = std::thread::scope(|scope| {
            let seen = scope.spawn(|| self.watch(&is_over));
            // On a thread, so that the watch ends even if it panics.
            let sent = scope.spawn(|| self.feed()).join();
            std::thread::sleep(GRACE);
            is_over.store(true, Ordering::Relaxed);
            (sent.unwrap(), seen.join().unwrap())
        });
        drop(job);
        let [arrived, stored] = [&self.input, &self.output].map(stored_at);
        // The first half warms it up, and the last results may wait for records that do not follow.
        let counted = sent.len() / 2..sent.len() * 19 / 20;
        let p99 = |from: &Times, to: &Times| {
            let delay = |mark| to.get(&mark).map_or(f64::INFINITY, |to| to - from[&mark]);
            let mut delays = Vec::from_iter(counted.clone().map(delay));
            delays.sort_by(f64::total_cmp);
            delays[delays.len() * 99 / 100]
        };
        Delays { client: p99(&sent, &seen), job: p99(&arrived, &stored), broker: p99(&sent, &arrived) }
    }

    /// Ends each tick's records with a marked one, and returns when those were sent.
    fn feed(&self) -> Times {
        let mut generator = self.marked.dataset.generator(1, None);
        let mut records = vec![Vec::new(); DISTINCT_RECORDS];
        records.iter_mut().for_each(|record| _ = generator.write_next(record));
        let producer: BaseProducer = client_config().set("linger.ms", "0.2").create().unwrap();
        let send = |record: &[u8]| {
            let record = BaseRecord::<(), _>::to(&self.input.name).payload(record);
            producer.send(record).map_err(|(error, _)| error).unwrap();
        };
        let (began, mut count, mut marks) = (Instant::now(), 0, Times::new());
        while began.elapsed().as_secs_f64() < 2.0 * self.seconds {
            let due = (self.rate * began.elapsed().as_secs_f64()) as usize;
            (count..due).for_each(|number| send(&records[number % DISTINCT_RECORDS]));
            send(self.marked.record.replace('@', &format!("{MARK}{:06}", marks.len())).as_bytes());
            marks.insert(marks.len(), now_ms());
            count = count.max(due) + 1;
            producer.poll(Duration::ZERO);
            std::thread::sleep(TICK);
        }
        rdkafka::producer::Producer::flush(&producer, GRACE).unwrap();
        marks
    }

    /// When each mark was first read.
    fn watch(&self, is_over: &AtomicBool) -> Times {
        let (mut config, mut seen) = (client_config(), Times::new());
        let consumer =
            reader(config.set("fetch.queue.backoff.ms", "1"), &self.output.name, 1, Offset::Beginning);
        while !is_over.load(Ordering::Relaxed) {
            let message = consumer.poll(100 * TICK).map(Result::unwrap);
            if let Some(mark) = message.as_ref().and_then(|it| mark_in(it.payload()?)) {
                seen.entry(mark).or_insert_with(now_ms);
            }
        }
        seen
    }
}

/// When the broker first stored each mark.
fn stored_at(topic: &Topic) -> Times {
    let records = topic.consume_all().into_iter().rev();
    records.filter_map(|record| Some((mark_in(&record.value?)?, record.millis? as f64))).collect()
}

fn mark_in(record: &[u8]) -> Option<usize> {
    str::from_utf8(record).unwrap().split_once(MARK)?.1.get(..6)?.parse().ok()
}

fn now_ms() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() * 1e3
}
