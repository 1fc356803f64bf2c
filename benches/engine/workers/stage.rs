//! A manifest between two new topics, the processes that run it, and the producer that feeds it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use orientstream_datasets::Generator;
use rustix::process::Signal;

use crate::support::broker::{Topic, brokers};
use crate::support::{Running, Scratch, wait_until};

const TICK: Duration = Duration::from_millis(10);

pub struct Stage {
    pub scratch: Scratch,
    pub input: Topic,
    pub output: Topic,
    pub partitions: i32,
    /// The manifest and its params.
    pub manifest: Vec<String>,
}

impl Stage {
    pub fn new(manifest: PathBuf, partitions: i32, set: &[&str]) -> Self {
        let [input, output] = ["in", "out"].map(|name| Topic::fresh(name, partitions));
        let own = [
            format!("brokers={}", brokers()),
            format!("input={}", input.name),
            format!("output={}", output.name),
        ];
        let set = own.iter().map(String::as_str).chain(set.iter().copied()).map(|it| format!("--set={it}"));
        let manifest = [manifest.display().to_string()].into_iter().chain(set).collect();
        Self { scratch: Scratch::new(), input, output, partitions, manifest }
    }

    pub fn words(partitions: i32, set: &[&str]) -> Self {
        Self::new(crate::manifest("shared-words.yaml"), partitions, set)
    }

    /// `command` is split at its spaces.
    pub fn spawn(&self, command: &str) -> Running {
        let mut command = self.scratch.command(&Vec::from_iter(command.split(' ')));
        command.args(&self.manifest).arg("--state-dir=state");
        Running::start(command)
    }

    /// Returns once each has partitions, and has had a moment to start them.
    pub fn workers(&self, count: usize) -> Vec<Running> {
        let command = format!("worker --partitions={}", self.partitions);
        let mut workers = Vec::from_iter((0..count).map(|_| self.spawn(&command)));
        let has_some =
            |it: &Running| it.stderr().lines().any(|it| it.contains("partitions [") && !it.contains("[]"));
        workers.iter_mut().for_each(|worker| worker.wait_until("it has partitions", has_some));
        std::thread::sleep(Duration::from_secs(3));
        workers
    }

    /// Returns the count of records sent.
    pub fn feed(&self, generator: &mut dyn Generator, rate: f64, seconds: f64) -> u64 {
        let (began, mut sent, mut record) = (Instant::now(), 0, Vec::new());
        while (sent as f64) < rate * seconds {
            while (sent as f64) < rate * began.elapsed().as_secs_f64().min(seconds) {
                generator.write_next(&mut record);
                // In runs, as a producer's own partitioner would.
                self.input.send((sent / (1 + (rate / 1e4) as u64)) as i32 % self.partitions, Some(&record));
                record.clear();
                sent += 1;
            }
            std::thread::sleep(TICK);
        }
        self.input.flush();
        sent
    }

    /// Until the spout's group has committed all of the input, and the last of it has had time to come out.
    pub fn await_all_read(&self) {
        let (committed, ends) =
            (self.input.committed_by(&self.input.name), self.input.end_offsets().unwrap());
        wait_until("all is read", || {
            std::thread::sleep(10 * TICK);
            committed().is_ok_and(|it| it.into_iter().eq(ends.iter().copied().map(Some)))
        });
        std::thread::sleep(Duration::from_secs(1));
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.spawn("cluster remove").wait();
    }
}

pub fn cpu_seconds(processes: &[Running]) -> f64 {
    let of = |process: &Running| {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.pid().as_raw_pid())).unwrap();
        let ticks = stat
            .rsplit(") ")
            .next()
            .unwrap()
            .split(' ')
            .skip(11)
            .take(2)
            .map(|it| it.parse::<f64>().unwrap());
        // Linux counts these in hundredths, whatever its own clock.
        ticks.sum::<f64>() / 100.0
    };
    processes.iter().map(of).sum()
}

pub fn stop(processes: Vec<Running>) {
    processes.iter().for_each(|process| process.signal(Signal::TERM));
    processes.into_iter().for_each(|process| _ = process.wait().succeeds());
}
