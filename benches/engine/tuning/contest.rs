//! Runs every policy on one load, and tunes each rival's constants on that same load.

use std::fmt::Debug;
use std::sync::Mutex;

use orientstream_sidecar::simulator::{Assumptions, Trace};
use orientstream_spec::Configuration;

use super::arena::{Arena, Course, Rule, Score};
use super::autoscalers::{Ds2, Flink, Horizontal, Signal};
use super::paper::{Choices, Paper};
use super::planned::Ladder;

pub const OURS: &str = "OrientStream";
pub const CLAIRVOYANT: &str = "Clairvoyant";
pub const FIXED: &str = "Fixed for peak";
pub const FLINK: [&str; 4] =
    ["Flink, defaults", "Flink, its docs' set", "Flink, timers scaled", "Flink, tuned"];
/// A rival is tuned to be cheapest with no more of the time than this outside the SLO, or than ours if that is more.
pub const MOST_PERCENT_OUTSIDE: f64 = 1.0;

pub struct Contest {
    pub arena: Arena,
    pub ladder: Ladder,
    choices: Choices,
}

pub struct Entry {
    pub policy: String,
    /// Its constants, where they were tuned.
    pub setting: String,
    pub score: Score,
}

pub struct Standings {
    pub entries: Vec<Entry>,
    /// Every setting tried that is cheaper than ours and no more often outside the SLO.
    pub cheaper: Vec<(String, Score)>,
}

impl Standings {
    pub fn of(&self, policy: &str) -> &Score {
        &self.entries.iter().find(|entry| entry.policy == policy).unwrap().score
    }

    fn add(&mut self, policy: &str, setting: String, score: Score) {
        self.entries.push(Entry { policy: policy.into(), setting, score });
    }
}

impl Contest {
    pub fn new(arena: Arena) -> Self {
        let ladder = Ladder::search(&arena);
        Self { choices: Choices::train(&arena, &ladder), ladder, arena }
    }

    /// Every policy that adapts starts with a quarter more than the first rate needs.
    pub fn course<'a>(&self, trace: &'a Trace) -> Course<'a> {
        Course {
            trace,
            assumptions: Assumptions::default(),
            start: Configuration {
                queue_bytes: Configuration::DEFAULT_QUEUE_BYTES,
                ..self.ladder.cheapest_for(1.25 * trace.0[0].1).clone()
            },
        }
    }

    pub fn run(&self, trace: &Trace) -> Standings {
        let (Self { arena, ladder, choices }, course) = (self, &self.course(trace));
        let mut heat =
            Heat { arena, course, standings: Standings { entries: Vec::new(), cheaper: Vec::new() } };
        std::thread::scope(|scope| {
            let ours = scope.spawn(|| arena.tuned(course));
            let (best, fixed) = (ladder.clairvoyant(arena, course), ladder.fixed_for_peak(arena, course));
            heat.standings.add(OURS, String::new(), ours.join().unwrap());
            heat.standings.add(CLAIRVOYANT, String::new(), best);
            heat.enter(FIXED, fixed);
        });
        heat.enter("Sized by hand", ladder.sized_by_hand(arena, course));
        heat.rival("The paper's", &[Paper::DEFAULT], &Paper::settings(), |it| it.rule(choices));
        heat.rival("DS2", &[Ds2::DEFAULT], &Ds2::settings(), |it| it.rule(arena));
        heat.rival("Flink", &[Flink::DEFAULT, Flink::DOCUMENTED, Flink::SCALED], &Flink::settings(), |it| {
            it.rule(arena)
        });
        let targets = [0.6, 0.7, 0.8, 0.87, 0.9].map(Signal::Cpu);
        heat.rival("HPA", &[Horizontal::HPA], &Horizontal::settings(targets), |it| it.rule(ladder));
        // Seconds of one replica's work.
        let lags =
            [0.01, 0.03, 0.1, 0.25, 0.5].map(|seconds| Signal::Lag((seconds * ladder.rungs[0].0).round()));
        heat.rival("KEDA", &[Horizontal::KEDA], &Horizontal::settings(lags), |it| it.rule(ladder));
        heat.standings
    }
}

struct Heat<'a> {
    arena: &'a Arena,
    course: &'a Course<'a>,
    standings: Standings,
}

impl Heat<'_> {
    fn enter(&mut self, policy: &str, score: Score) {
        if score.beats(self.standings.of(OURS)) {
            self.standings.cheaper.push((policy.into(), score.clone()));
        }
        self.standings.add(policy, String::new(), score);
    }

    fn rival<'r, S: Copy + Debug + Send + Sync>(
        &mut self,
        name: &str,
        published: &[S],
        settings: &[S],
        rule: impl Fn(S) -> Rule<'r> + Sync,
    ) {
        let (Self { arena, course, .. }, ours) = (&*self, self.standings.of(OURS).clone());
        let play = |settings: &[S], patience| {
            in_parallel(settings, |it| Some((it, arena.ruled(course, patience, rule(it))?)))
        };
        let (standard, patience) = (
            play(published, f64::INFINITY),
            ours.seconds_outside.max(ours.seconds * MOST_PERCENT_OUTSIDE / 100.0),
        );
        let tried = play(settings, patience);
        let within = tried.iter().chain(&standard).filter(|(_, score)| score.seconds_outside <= patience);
        let best = within.min_by(|a, b| a.1.reserved.total_cmp(&b.1.reserved)).cloned().or_else(|| {
            play(settings, f64::INFINITY)
                .into_iter()
                .min_by(|a, b| a.1.seconds_outside.total_cmp(&b.1.seconds_outside))
        });
        for ((_, score), label) in standard.into_iter().zip(["defaults", "its docs' set", "timers scaled"]) {
            self.enter(&format!("{name}, {label}"), score);
        }
        let cheaper = tried.into_iter().filter(|(_, score)| score.beats(&ours));
        self.standings.cheaper.extend(cheaper.map(|(setting, score)| (format!("{setting:?}"), score)));
        let (setting, score) = best.unwrap();
        self.standings.add(&format!("{name}, tuned"), format!("{setting:?}"), score);
    }
}

/// In the order of `items`, without those that gave nothing.
fn in_parallel<T: Copy + Sync, R: Send>(items: &[T], work: impl Fn(T) -> Option<R> + Sync) -> Vec<R> {
    let mut results = Vec::from_iter(items.iter().map(|_| None));
    let jobs = Mutex::new(items.iter().zip(&mut results));
    let next = || jobs.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| std::iter::from_fn(next).for_each(|(item, result)| *result = work(*item)));
        }
    });
    results.into_iter().flatten().collect()
}
