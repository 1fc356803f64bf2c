//! A job, and how each fault is dealt to it. A fault returns only once it has been seen to strike.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;

use super::checker::Verdict;
use super::cluster::Cluster;
use super::disk::Disk;
use super::job::Job;
use super::process::{Journal, Process};
use super::schedule::{Aim, Fault, Moment};
use super::traffic::Traffic;
use crate::support::Scratch;

const RUN: [&str; 6] = ["run", "m.yaml", "--state-dir", "disk/state", "--report", "report.json"];
/// Without a tuner, a run starts as its manifest says and not as its checkpoint does.
const UNTUNED: [&str; 2] = ["--tuning", "off"];
const REDEPLOYS_IN_A_FAULT: usize = 10;
const ASKED_FOR: &str = "a panic that ORIENTSTREAM_FAULT asked for";

pub struct Victim<'a> {
    pub job: Job,
    pub journal: Journal,
    cluster: &'a Cluster,
    /// A process that has outlived its fault, and goes on into the next.
    survivor: Option<Process>,
    traffic: Traffic,
    disk: Option<Disk>,
    scratch: Scratch,
}

impl<'a> Victim<'a> {
    pub fn new(job: Job, cluster: &'a Cluster, seed: u64) -> Self {
        let (scratch, traffic) = (Scratch::new(), Traffic::start(job, &cluster.address, seed));
        let disk = Disk::mount(&scratch.path("disk"));
        Self { job, journal: Journal::new(), cluster, survivor: None, traffic, disk, scratch }
    }

    pub fn begin(&mut self) {
        self.write_manifest(2);
        self.survivor = Some(self.working());
    }

    /// Returns the fault as it was dealt.
    pub fn suffer(&mut self, fault: Fault) -> Fault {
        match fault {
            Fault::Kill(aim) => self.strike(aim, "kill", Signal::KILL).await_kill(),
            Fault::Pause { aim, wakes } => self.pause(aim, wakes),
            Fault::BrokerRestart { after } => self.restart_broker(after),
            Fault::FullDisk { lasts } if self.disk.is_none() => {
                return self.suffer(Fault::FileSizeLimit { lasts });
            }
            Fault::FullDisk { lasts } => self.refuse_writes(lasts, "No space left", |victim, _, is_full| {
                victim.disk.iter().for_each(if is_full { Disk::fill } else { Disk::make_room });
            }),
            Fault::FileSizeLimit { lasts } => {
                self.refuse_writes(lasts, "File too large", |_, process, is_full| {
                    process.let_write(!is_full)
                });
            }
            Fault::Panic { block } => {
                let mut process = self.replace(&format!("panic:block:{block}"), &[]);
                process.hear(&[ASKED_FOR, "restarting"]);
                self.carry_on(process);
            }
            Fault::LiveRedeploys { seed } => {
                let mut process = self.replace(&format!("redeploy:{seed}"), &[]);
                self.catch_up(&mut process);
                process.forget_what_it_said();
                (0..REDEPLOYS_IN_A_FAULT).for_each(|_| process.hear(&["ORIENTSTREAM_FAULT redeployed", "→"]));
                self.carry_on(process);
            }
            Fault::Rescale { from, to } => {
                [from, to].into_iter().for_each(|executors| self.run_with(executors))
            }
            Fault::Misorder { nth } => {
                self.replace(&format!("misorder,kill:written:{nth}"), &[]).await_kill()
            }
        }
        fault
    }

    /// Lets the job get to the end of its input, and checks what it has written.
    pub fn finish(&mut self) -> Vec<Verdict> {
        let cluster = self.cluster;
        cluster.while_up(|| {
            let (mut process, last) = (self.working(), self.traffic.close());
            process.wait_until("the last record of each partition is copied", |_| {
                let copied = self.traffic.copied();
                last.iter().all(|record| copied.contains(record))
            });
            process.signal(Signal::TERM);
            process.await_exit(0);
            let mut bugs = self.journal.find(&["panicked at", "lease report"]);
            bugs.retain(|line| !line.contains(ASKED_FOR));
            assert!(bugs.is_empty(), "{} got over faults of its own: {bugs:#?}", self.job);
            self.traffic.check()
        })
    }

    fn write_manifest(&self, executors: u32) {
        self.scratch.write("m.yaml", self.job.manifest(&self.cluster.address, executors));
    }

    fn start(&self, fault: &str, flags: &[&str]) -> Process {
        let mut command = self.scratch.command(&[&RUN, flags].concat());
        command.env("ORIENTSTREAM_FAULT", fault);
        Process::start(command, &self.journal)
    }

    /// A new process, once the one before has stopped cleanly.
    fn replace(&mut self, fault: &str, flags: &[&str]) -> Process {
        self.stop();
        self.start(fault, flags)
    }

    /// A stop needs the broker, or it gives up.
    fn stop(&mut self) {
        let (Some(mut process), cluster) = (self.survivor.take(), self.cluster) else { return };
        cluster.while_up(|| {
            self.catch_up(&mut process);
            process.signal(Signal::TERM);
            process.await_exit(0);
        });
    }

    /// Waits until the job has committed input that is yet to be sent.
    fn catch_up(&mut self, process: &mut Process) {
        let sent = self.traffic.sent();
        process.wait_until("fresh input is copied", |_| self.traffic.copied().len() > sent);
    }

    fn carry_on(&mut self, mut process: Process) {
        self.catch_up(&mut process);
        self.survivor = Some(process);
    }

    fn working(&mut self) -> Process {
        let mut process = self.survivor.take().unwrap_or_else(|| self.start("", &[]));
        self.catch_up(&mut process);
        process
    }

    /// The number of the latest claim on the state.
    fn epoch(&self) -> Option<u64> {
        let claims = fs::read_dir(self.scratch.path("disk/state/owners")).unwrap();
        claims.filter_map(|claim| claim.ok()?.file_name().to_str()?.parse().ok()).max()
    }

    /// A new process that has got to `moment`.
    fn start_until(&mut self, moment: Moment, flags: &[&str]) -> Process {
        let (before, mut process) = (self.epoch(), self.start("", flags));
        process.wait_until("it claims the state", |_| self.epoch() > before);
        match moment {
            Moment::Starting(delay) => sleep(delay),
            Moment::Working(delay) => {
                self.catch_up(&mut process);
                sleep(delay);
            }
        }
        process
    }

    /// A process that has been sent `signal`, or will send it to itself.
    fn strike(&mut self, aim: Aim, action: &str, signal: Signal) -> Process {
        let process = match aim {
            Aim::Step { step, nth } => return self.replace(&format!("{action}:{step}:{nth}"), &[]),
            Aim::At(moment @ Moment::Starting(_)) => {
                self.stop();
                self.start_until(moment, &[])
            }
            Aim::At(Moment::Working(delay)) => {
                let process = self.working();
                sleep(delay);
                process
            }
        };
        process.signal(signal);
        process
    }

    fn pause(&mut self, aim: Aim, wakes: Moment) {
        let mut sleeper = self.strike(aim, "pause", Signal::STOP);
        sleeper.await_pause();
        let replacement = self.start_until(wakes, &["--take-over"]);
        sleeper.signal(Signal::CONT);
        let said = sleeper.await_exit(1);
        assert!(said.contains("this one is fenced"), "it ended without saying that it is fenced:\n{said}");
        self.carry_on(replacement);
    }

    fn restart_broker(&mut self, after: Duration) {
        // A process that has just reported an outage keeps quiet about the next.
        self.stop();
        let cluster = self.cluster;
        cluster.restart_after(|kill_broker| {
            let mut process = self.start_until(Moment::Working(after), &[]);
            self.journal.note("the broker is killed");
            kill_broker();
            process.hear(&["Kafka at", "the stream waits"]);
            self.survivor = Some(process);
        });
        self.journal.note("the broker is back");
        self.survivor = Some(self.working());
    }

    /// `set_full` is called again and again, since the job frees room as it tidies.
    fn refuse_writes(&mut self, lasts: Duration, cause: &str, set_full: impl Fn(&Self, &Process, bool)) {
        // An outage would keep the job from getting as far as a write.
        let cluster = self.cluster;
        let mut process = cluster.while_up(|| {
            let mut process = self.working();
            process.forget_what_it_said();
            process.wait_until("it raises an alarm", |process| {
                set_full(self, process, true);
                process.says(&["checkpoint", cause, "nothing is lost"])
            });
            process
        });
        sleep(lasts);
        set_full(self, &process, false);
        process.hear(&["checkpoints are stored again"]);
        self.carry_on(process);
    }

    fn run_with(&mut self, executors: u32) {
        self.stop();
        self.write_manifest(executors);
        self.survivor = Some(self.start("", &UNTUNED));
        self.stop();
        let (report, bolt) = (self.scratch.json("report.json"), self.job.results()[0]);
        let last = report["timeline"].as_array().unwrap().last().expect("the report has no timeline");
        assert_eq!(last["parallelism"][bolt], executors);
    }
}
