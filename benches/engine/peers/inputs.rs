//! One job's generated input, in files or in topics of one partition, and the places for its results.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::time::{Duration, SystemTime};

use rdkafka::producer::BaseRecord;
use serde_json::Value;

use super::jobs::{Answer, Job, Size};
use crate::support::Scratch;
use crate::support::broker::Topic;

/// Kafka Streams knows no end of input, so records of this year follow to close its windows. Their results do not count.
pub const CLOSING_YEAR: &str = "2030-";
const CLOSING_RECORDS: usize = 5;
const TIME_KEY: &str = "\"date_time\":\"";

pub struct Input {
    /// Each file or topic is this and then its data set's name.
    pub prefix: String,
    pub records: u64,
    topics: Vec<Topic>,
}

impl Input {
    /// `share` is of the job's full size.
    pub fn generate(scratch: &Scratch, job: &Job, share: f64, is_on_kafka: bool) -> Self {
        let size = match job.size {
            Size::Records(count) => format!("--count={}", (count * share).ceil()),
            Size::ScaleFactor(factor) => format!("--scale={}", (factor * share).max(0.001)),
        };
        let name = fresh_prefix();
        let prefix = if is_on_kafka { name.clone() } else { scratch.path(&name).display().to_string() };
        let mut input = Self { prefix, records: 0, topics: Vec::new() };
        for (_, dataset) in job.inputs {
            let file = format!("{name}{dataset}");
            scratch.run(&["generate", dataset, "--out", &file, &size]).succeeds();
            let lines =
                || BufReader::new(File::open(scratch.path(&file)).unwrap()).lines().map(Result::unwrap);
            let (count, last) = lines().fold((0, String::new()), |(count, _), line| (count + 1, line));
            let mut end = File::options().append(true).open(scratch.path(&file)).unwrap();
            closing_records(&last).for_each(|record| writeln!(end, "{record}").unwrap());
            input.records += count;
            if is_on_kafka {
                input.topics.push(fill_topic(&file, lines(), count));
                fs::remove_file(scratch.path(&file)).unwrap();
            }
        }
        // Otherwise the kernel would write it all out during the first run.
        rustix::fs::sync();
        input
    }

    pub fn is_on_kafka(&self) -> bool {
        !self.topics.is_empty()
    }
}

pub fn on_brokers_clock(topic: Topic) -> Topic {
    topic.with("message.timestamp.type", "LogAppendTime")
}

pub fn fresh_prefix() -> String {
    format!("in-{}-", SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros())
}

fn closing_records(last: &str) -> impl Iterator<Item = String> {
    let parts = last.split_once(TIME_KEY).and_then(|(before, rest)| Some((before, rest.split_once('"')?.1)));
    parts.into_iter().flat_map(|(before, after)| {
        (0..CLOSING_RECORDS)
            .map(move |hour| format!("{before}{TIME_KEY}{CLOSING_YEAR}06-01T0{hour}:00:00.000Z\"{after}"))
    })
}

/// Every topic's timestamps span the same hour, since Kafka Streams merges its inputs by them.
fn fill_topic(name: &str, lines: impl Iterator<Item = String>, count: u64) -> Topic {
    const DAY: Duration = Duration::from_secs(86_400);
    const HOUR_MILLIS: u64 = 3_600_000;
    let (topic, yesterday) = (Topic::named(name, 1), SystemTime::UNIX_EPOCH.elapsed().unwrap() - DAY);
    let start = yesterday.as_secs() / DAY.as_secs() * DAY.as_millis() as u64;
    for (number, line) in (0..).zip(lines) {
        let millis = start + number.min(count) * HOUR_MILLIS / count + number.saturating_sub(count);
        topic.send_record(BaseRecord::to(name).payload(line.as_bytes()).timestamp(millis as i64));
    }
    topic.flush();
    topic
}

/// It is removed when dropped.
pub enum Results {
    Folder(Scratch),
    Topic(Topic),
}

impl Results {
    pub fn like(input: &Input) -> Self {
        if !input.is_on_kafka() {
            return Self::Folder(Scratch::new());
        }
        // Flink stamps results with their event time, which the broker would refuse or expire.
        Self::Topic(on_brokers_clock(Topic::fresh("out", 1)))
    }

    pub fn name(&self) -> String {
        match self {
            Self::Folder(scratch) => scratch.path("results").display().to_string(),
            Self::Topic(topic) => topic.name.clone(),
        }
    }

    pub fn answer(&self, job: &Job) -> Answer {
        let parse = |text: &[u8]| serde_json::from_slice::<Value>(text).unwrap();
        match self {
            Self::Folder(_) => {
                // Flink SQL writes a folder.
                let parts =
                    fs::read_dir(self.name()).map(|parts| parts.map(|it| it.unwrap().path()).collect());
                let files =
                    parts.unwrap_or(vec![self.name().into()]).into_iter().map(|it| File::open(it).unwrap());
                job.answer(
                    files.flat_map(|it| BufReader::new(it).split(b'\n')).map(|line| parse(&line.unwrap())),
                )
            }
            Self::Topic(topic) => {
                job.answer(topic.consume_all().into_iter().map(|record| match record.value {
                    Some(value) => parse(&value),
                    None => {
                        let mut key = parse(&record.key.unwrap());
                        key["_deleted"] = true.into();
                        key
                    }
                }))
            }
        }
    }
}
