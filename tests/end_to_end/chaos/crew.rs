//! A job on workers, and how each fault is dealt to one of them. A fault returns only once the others have taken the
//! victim's partitions and made new results.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rustix::process::Signal;
use serde_json::Value;

use super::checker::Verdict;
use super::job::{Job, PARTITIONS};
use super::process::{Journal, Process};
use super::traffic::Traffic;
use crate::support::relay::{Link, Relay};
use crate::support::{Scratch, wait_until};

/// Of a checkpoint, and `block` for the time between.
const STEPS: [&str; 8] =
    ["block", "barrier", "prepared", "written", "published", "decided", "committed", "cleaned"];
const FROM_ONE: &str = "--from-savepoint=one/savepoints/up";

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// The `nth` time that a worker which has just joined gets to `step`.
    Kill {
        step: &'static str,
        nth: u32,
    },
    /// Likewise, for longer than its session.
    Pause {
        step: &'static str,
        nth: u32,
    },
    CutOff(Link),
    /// Of the worker that has been there longest.
    KillOldest,
}

impl Fault {
    pub const KINDS: usize = 5;

    /// The kinds come in turn.
    pub fn drawn(seed: u64, count: usize) -> Vec<Self> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut draw = |number: usize| {
            let (step, nth) = (*STEPS.choose(&mut random).unwrap(), random.random_range(1..12));
            let cuts = [Link::Cut, Link::Stalled].map(Self::CutOff);
            [Self::Kill { step, nth }, Self::Pause { step, nth }, cuts[0], cuts[1], Self::KillOldest]
                [number % Self::KINDS]
        };
        (0..count).map(&mut draw).collect()
    }

    pub fn kind(self) -> String {
        match self {
            Self::Kill { .. } | Self::KillOldest => "kill of a worker".into(),
            Self::Pause { .. } => "pause past the session".into(),
            Self::CutOff(link) => format!("link to Kafka {link:?}").to_lowercase(),
        }
    }
}

struct Member {
    process: Process,
    partitions: Vec<u64>,
}

impl Member {
    fn listen(&mut self) {
        for event in self.process.lines().iter().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
            if let Some(partitions) = event["partitions"].as_array() {
                self.partitions = partitions.iter().filter_map(Value::as_u64).collect();
            }
        }
    }
}

pub struct Crew<'a> {
    pub job: Job,
    pub journal: Journal,
    /// Oldest first.
    members: Vec<Member>,
    relay: &'a Relay,
    traffic: Traffic,
    scratch: Scratch,
}

impl<'a> Crew<'a> {
    pub fn new(job: Job, brokers: &str, relay: &'a Relay, seed: u64) -> Self {
        let scratch = Scratch::new();
        for (name, brokers) in [("m.yaml", brokers), ("relayed.yaml", &format!("127.0.0.1:{}", relay.port))] {
            let manifest = job.manifest(brokers, 2).replace("interval: 100ms", "interval: 250ms");
            scratch.write(name, manifest);
        }
        let traffic = Traffic::start(job, brokers, seed);
        Self { job, journal: Journal::new(), members: Vec::new(), relay, traffic, scratch }
    }

    /// One process, then through a savepoint one worker, then three, then two.
    pub fn begin(&mut self) {
        let one = self.start(&["run", "m.yaml", "--state-dir=one"], "");
        self.await_results();
        one.signal(Signal::TERM);
        one.await_exit(0);
        self.start(&["savepoint", "take", "up", "--state-dir=one"], "").await_exit(0);
        for newcomers in [1, 2] {
            let joining = Vec::from_iter((0..newcomers).map(|_| self.worker("m.yaml", "")));
            self.members.extend(joining);
            self.settle();
        }
        self.leave(0);
        self.settle();
    }

    pub fn suffer(&mut self, fault: Fault) {
        match fault {
            Fault::Kill { step, nth } => {
                self.worker("m.yaml", &format!("kill:{step}:{nth}")).process.await_kill()
            }
            Fault::KillOldest => {
                let Member { process, .. } = self.members.remove(0);
                process.signal(Signal::KILL);
                process.await_kill();
                self.members.push(self.worker("m.yaml", ""));
            }
            Fault::Pause { step, nth } => {
                let mut victim = self.worker("m.yaml", &format!("pause:{step}:{nth}"));
                victim.process.await_pause();
                self.settle();
                victim.process.signal(Signal::CONT);
                self.rejoin(victim);
            }
            Fault::CutOff(link) => {
                self.members.push(self.worker("relayed.yaml", ""));
                self.settle();
                self.journal.note(&format!("the link is {link:?}"));
                self.relay.set(link);
                let victim = self.members.pop().unwrap();
                self.settle();
                self.relay.set(Link::Open);
                self.rejoin(victim);
            }
        }
        self.settle();
    }

    /// Drains the workers while input still comes, and has one process finish.
    pub fn finish(&mut self) -> Vec<Verdict> {
        self.start(&["cluster", "drain", "m.yaml", "--state-dir=many", "--savepoint=down"], "").await_exit(0);
        self.members.drain(..).for_each(|member| _ = member.process.await_exit(0));
        let one =
            self.start(&["run", "m.yaml", "--state-dir=again", "--from-savepoint=many/savepoints/down"], "");
        let last = self.traffic.close();
        wait_until("the last records are copied", || {
            last.iter().all(|it| self.traffic.copied().contains(it))
        });
        one.signal(Signal::TERM);
        one.await_exit(0);
        let shards = (0..PARTITIONS).map(|shard| format!("many/workers/000001/{shard}"));
        for state in shards.chain(["one".into(), "again".into()]) {
            assert!(self.scratch.path(&state).is_dir());
            assert_eq!(self.scratch.lines_so_far(&format!("{state}/late-records.jsonl")), "");
        }
        assert_eq!(self.journal.find(&["panicked"]), [""; 0]);
        self.traffic.check()
    }

    fn start(&self, arguments: &[&str], fault: &str) -> Process {
        let mut command = self.scratch.command(arguments);
        command.env("ORIENTSTREAM_FAULT", fault).stdout(std::process::Stdio::null());
        Process::start(command, &self.journal)
    }

    fn worker(&self, manifest: &str, fault: &str) -> Member {
        let arguments = ["worker", manifest, "--state-dir=many", FROM_ONE, "--session-timeout=3s", "--json"];
        Member { process: self.start(&arguments, fault), partitions: Vec::new() }
    }

    /// It must come back to work by itself.
    fn rejoin(&mut self, mut victim: Member) {
        victim.listen();
        victim.partitions.clear();
        self.members.push(victim);
        self.settle();
        self.leave(self.members.len() - 1);
    }

    fn leave(&mut self, member: usize) {
        let Member { process, .. } = self.members.remove(member);
        process.signal(Signal::TERM);
        process.await_exit(0);
    }

    /// Until each member has partitions, they have all between them, and results come.
    fn settle(&mut self) {
        wait_until("the workers share the partitions", || {
            self.members.iter_mut().for_each(|member| member.process.wait_until("its partitions", |_| true));
            self.members.iter_mut().for_each(Member::listen);
            let all = Vec::from_iter(self.members.iter().flat_map(|member| &member.partitions));
            let is_whole = [all.len(), BTreeSet::from_iter(&all).len()] == [PARTITIONS as usize; 2];
            is_whole && self.members.iter().all(|member| !member.partitions.is_empty())
        });
        self.await_results();
    }

    fn await_results(&mut self) {
        let sent = self.traffic.sent();
        wait_until("the copy has caught up", || self.traffic.copied().len() >= sent.max(1));
        let before = self.traffic.results();
        wait_until("there are new results", || {
            sleep(Duration::from_millis(50));
            self.traffic.results() > before
        });
    }
}
