//! A job's topics. One thread feeds the inputs at a steady rate, and a consumer of the copy shows how far the job
//! has committed.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::Duration;

use rdkafka::consumer::BaseConsumer;
use rdkafka::{Message, Offset};

use super::answers;
use super::checker::Verdict;
use super::input::Input;
use super::job::{Job, PARTITIONS};
use crate::support::broker::{Topic, config_for, reader};

const TICK: Duration = Duration::from_millis(40);

pub struct Traffic {
    job: Job,
    inputs: Arc<Vec<Topic>>,
    copy: Topic,
    results: Vec<Topic>,
    follower: BaseConsumer,
    copied: HashSet<Vec<u8>>,
    first_result: (BaseConsumer, usize),
    sent: Arc<AtomicUsize>,
    is_over: Arc<AtomicBool>,
    feeder: Option<JoinHandle<Input>>,
}

impl Traffic {
    pub fn start(job: Job, brokers: &str, seed: u64) -> Self {
        let topic = |id: &&str| Topic::at(brokers, &job.topic(id), PARTITIONS);
        let inputs: Arc<Vec<Topic>> = Arc::new(job.spouts().iter().map(topic).collect());
        let (copy, results) = (topic(&"copy"), job.results().iter().map(topic).collect());
        let (sent, is_over) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
        let feeder = std::thread::spawn({
            let (inputs, sent, is_over) = (inputs.clone(), sent.clone(), is_over.clone());
            let (mut input, records_a_tick) = (Input::new(job, seed), if job == Job::Q3 { 7 } else { 2 });
            move || {
                while !is_over.load(Relaxed) {
                    for (spout, record) in std::iter::repeat_with(|| input.next()).take(records_a_tick) {
                        let partition = sent.fetch_add(1, Relaxed) as i32 % PARTITIONS;
                        inputs[spout].send(partition, Some(record.as_bytes()));
                    }
                    std::thread::sleep(TICK);
                }
                input
            }
        });
        let (follower, feeder) = (follow(brokers, &copy.name), Some(feeder));
        let first_result = (follow(brokers, &job.topic(job.results()[0])), 0);
        Self {
            job,
            inputs,
            copy,
            results,
            follower,
            first_result,
            copied: HashSet::new(),
            sent,
            is_over,
            feeder,
        }
    }

    pub fn sent(&self) -> usize {
        self.sent.load(Relaxed)
    }

    /// The different records that the job has committed to its copy.
    pub fn copied(&mut self) -> &HashSet<Vec<u8>> {
        // Errors tell of an outage, which the client gets over by itself.
        let messages = std::iter::from_fn(|| self.follower.poll(Duration::ZERO)).flatten();
        self.copied.extend(messages.filter_map(|message| message.payload().map(<[u8]>::to_vec)));
        &self.copied
    }

    /// How many rows the job has committed to its first result.
    pub fn results(&mut self) -> usize {
        let (follower, count) = &mut self.first_result;
        *count += std::iter::from_fn(|| follower.poll(Duration::ZERO)).flatten().count();
        *count
    }

    /// Ends the input, and returns the last record of each partition.
    pub fn close(&mut self) -> Vec<Vec<u8>> {
        self.is_over.store(true, Relaxed);
        let (mut input, mut last) = (self.feeder.take().unwrap().join().unwrap(), Vec::new());
        for topic in &*self.inputs {
            let closing: Vec<_> = (0..PARTITIONS).map(|_| input.closing().into_bytes()).collect();
            topic.produce(&closing);
            last.extend(closing);
        }
        self.sent.fetch_add(last.len(), Relaxed);
        last
    }

    /// Reads every topic afresh.
    pub fn check(&self) -> Vec<Verdict> {
        let lines = |topic: &Topic| -> String {
            let values = topic.consume_all().into_iter().map(|record| record.value.unwrap());
            values.map(|value| String::from_utf8(value).unwrap() + "\n").collect()
        };
        let inputs: Vec<String> = self.inputs.iter().map(lines).collect();
        let stored: usize = inputs.iter().map(|input| input.lines().count()).sum();
        assert_eq!(stored, self.sent(), "the broker does not have the input of {} as it was sent", self.job);
        answers::check(self.job, &inputs, &self.copy, &self.results)
    }
}

impl Drop for Traffic {
    fn drop(&mut self) {
        self.is_over.store(true, Relaxed);
        self.feeder.take().map(JoinHandle::join);
    }
}

fn follow(brokers: &str, topic: &str) -> BaseConsumer {
    let mut config = config_for(brokers);
    config.set("auto.offset.reset", "earliest").set("reconnect.backoff.max.ms", "500");
    reader(config.set("fetch.wait.max.ms", "100"), topic, PARTITIONS, Offset::Beginning)
}
