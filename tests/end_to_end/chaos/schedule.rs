//! Which faults strike which job. The seed settles their order and their details, and the machine settles
//! what the job is doing just then.

use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::job::{Job, MOST_EXECUTORS};
use crate::support::resuming::STEPS;

/// A round has every kind of fault.
pub const ROUND: usize = 20;

/// A moment in the life of a process.
#[derive(Clone, Copy, Debug)]
pub enum Moment {
    /// This long after it has claimed the state, when it is usually still recovering.
    Starting(Duration),
    /// This long after it has committed fresh input.
    Working(Duration),
}

#[derive(Clone, Copy, Debug)]
pub enum Aim {
    At(Moment),
    /// A step of the process's `nth` checkpoint.
    Step {
        step: &'static str,
        nth: u32,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill(Aim),
    /// `wakes` is a moment in the life of its replacement.
    Pause {
        aim: Aim,
        wakes: Moment,
    },
    BrokerRestart {
        after: Duration,
    },
    FullDisk {
        lasts: Duration,
    },
    FileSizeLimit {
        lasts: Duration,
    },
    Panic {
        block: u32,
    },
    LiveRedeploys {
        seed: u32,
    },
    Rescale {
        from: u32,
        to: u32,
    },
    /// Commits the output of the `nth` checkpoint too early, and dies before that is stored.
    Misorder {
        nth: u32,
    },
}

impl Fault {
    pub fn kind(self) -> String {
        let when = |aim| match aim {
            Aim::At(Moment::Starting(_)) => "while starting",
            Aim::At(Moment::Working(_)) => "while working",
            Aim::Step { .. } => "at a step",
        };
        match self {
            Self::Kill(Aim::Step { step, .. }) => {
                format!("kill -9 at step {}, {step}", 1 + STEPS.iter().position(|it| *it == step).unwrap())
            }
            Self::Kill(aim) => format!("kill -9 {}", when(aim)),
            Self::Pause { aim, .. } => format!("pause {}", when(aim)),
            Self::BrokerRestart { .. } => "broker restart".to_owned(),
            Self::FullDisk { .. } => "full disk".to_owned(),
            Self::FileSizeLimit { .. } => "full disk, by a file size limit".to_owned(),
            Self::Panic { .. } => "panic in an executor".to_owned(),
            Self::LiveRedeploys { .. } => "redeploys while running".to_owned(),
            Self::Rescale { .. } => "restart at another parallelism".to_owned(),
            Self::Misorder { .. } => "commit out of order".to_owned(),
        }
    }
}

pub struct Schedule {
    pub seed: u64,
    faults: Vec<(Job, Fault)>,
}

impl Schedule {
    /// In any three rounds in a row, every kind of fault strikes every job.
    pub fn drawn(seed: u64, count: usize) -> Self {
        let mut draw = Draw(ChaCha8Rng::seed_from_u64(seed));
        let first_job = draw.0.random_range(0..Job::ALL.len());
        let rounds = (0..).flat_map(|number| {
            let jobs = Job::ALL.into_iter().cycle().skip(first_job + number);
            let mut round: Vec<_> = jobs.zip(draw.round(number)).collect();
            round.shuffle(&mut draw.0);
            round
        });
        Self { seed, faults: rounds.take(count).collect() }
    }

    pub fn for_every_job(faults: impl Iterator<Item = Fault>) -> Self {
        Self { seed: 0, faults: faults.flat_map(|fault| Job::ALL.map(|job| (job, fault))).collect() }
    }

    pub fn len(&self) -> usize {
        self.faults.len()
    }

    pub fn of(&self, job: Job) -> impl Iterator<Item = Fault> {
        self.faults.iter().filter(move |(victim, _)| *victim == job).map(|(_, fault)| *fault)
    }
}

struct Draw(ChaCha8Rng);

impl Draw {
    fn round(&mut self, number: usize) -> [Fault; ROUND] {
        let from = self.0.random_range(1..=MOST_EXECUTORS);
        let to = (from - 1 + self.0.random_range(1..MOST_EXECUTORS)) % MOST_EXECUTORS + 1;
        let mut round = vec![
            Fault::BrokerRestart { after: self.millis(200) },
            Fault::FullDisk { lasts: self.millis(500) },
            Fault::FileSizeLimit { lasts: self.millis(500) },
            Fault::Panic { block: self.0.random_range(1..150) },
            Fault::LiveRedeploys { seed: self.0.random() },
            Fault::Rescale { from, to },
            // It has asked Kafka for the last commit, and wakes to checkpoints that are far past that.
            Fault::Pause { aim: Aim::Step { step: "recovering", nth: 1 }, wakes: self.working() },
        ];
        let kills = [self.starting(), self.working()].map(Aim::At);
        round.extend(kills.into_iter().chain(STEPS.map(|step| self.step(step))).map(Fault::Kill));
        let steps = [0, 1].map(|turn| self.step(STEPS[(2 * number + turn) % STEPS.len()]));
        for aim in [self.starting(), self.working()].map(Aim::At).into_iter().chain(steps) {
            let wakes = if self.0.random() { self.starting() } else { self.working() };
            round.push(Fault::Pause { aim, wakes });
        }
        round.try_into().unwrap()
    }

    fn millis(&mut self, most: u64) -> Duration {
        Duration::from_millis(self.0.random_range(0..most))
    }

    fn starting(&mut self) -> Moment {
        Moment::Starting(self.millis(400))
    }

    fn working(&mut self) -> Moment {
        Moment::Working(self.millis(300))
    }

    fn step(&mut self, step: &'static str) -> Aim {
        Aim::Step { step, nth: self.0.random_range(1..=8) }
    }
}

#[test]
fn a_seed_gives_one_schedule_in_which_every_kind_strikes_every_job() {
    let shown = |seed| format!("{:?}", Schedule::drawn(seed, 200).faults);
    assert!(shown(1) == shown(1) && shown(1) != shown(2));
    for job in Job::ALL {
        let kinds: std::collections::BTreeSet<_> =
            Schedule::drawn(1, 3 * ROUND).of(job).map(Fault::kind).collect();
        assert_eq!(kinds.len(), 18, "{kinds:?}");
    }
}
