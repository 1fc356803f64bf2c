//! The same jobs on the same data in OrientStream, Flink, Kafka Streams and Storm.

pub mod bare_consumer;
mod contest;
mod inputs;
mod jobs;
mod latency;

use self::contest::{Contest, Outcome, PEERS, Peer, ROOMY_HEAP_MIB};
use self::jobs::JOBS;
use self::latency::{Delays, Live};
use crate::cpu_time::MOST_TIMES_THE_LOOP;
use crate::table::Figure;
use crate::usage::Usage;
use crate::{Scale, plain_loops};

/// Names of jobs, peers, sources and measures, with commas between. Of a kind that has none there, all are run.
const ONLY: &str = "ORIENTSTREAM_BENCH_ONLY";
const HEAPS_MIB: [u32; 7] = [64, 128, 256, 512, 1024, 2048, 4096];
/// A heap that takes more CPU than this multiple of the roomy one's slows the peer.
const NO_SLOWER: f64 = 1.1;
const PATIENCE_SECONDS: f64 = 600.0;
/// Records a second, which every peer can keep up with beside the broker and the clients.
const SHARED_RATE: f64 = 20_000.0;
const HURRIED_RATE: f64 = 100_000.0;

fn is_named(name: &str) -> bool {
    std::env::var(ONLY).is_ok_and(|only| only.split(',').any(|word| word == name))
}

fn chosen<T>(all: &[T], name: impl Fn(&T) -> &str) -> Vec<&T> {
    let named = Vec::from_iter(all.iter().filter(|it| is_named(name(it))));
    if named.is_empty() { all.iter().collect() } else { named }
}

pub fn run(scale: Scale) -> Vec<Figure> {
    let peers = if is_named("OrientStream") { Vec::new() } else { chosen(&PEERS, |peer| peer.name) };
    let peers =
        Vec::from_iter(peers.into_iter().map(|peer| (peer, xtask::java::compile(peer.folder).unwrap())));
    let mut figures = Vec::new();
    for &source in chosen(&["files", "kafka", "live"], |it| it) {
        if source == "live" {
            figures.extend(latencies(&peers, scale));
            continue;
        }
        let is_on_kafka = source == "kafka";
        let peers = Vec::from_iter(peers.iter().filter(|(peer, _)| is_on_kafka || peer.reads_files));
        let mut leads = Vec::new();
        for job in chosen(&JOBS, |job| job.name) {
            let (contest, label) =
                (Contest::prepare(job, scale.0, is_on_kafka), format!("{}, {source}", job.name));
            leads.extend(Table { contest, label, figures: &mut figures }.fill(&peers));
        }
        let mean = (leads.iter().map(|lead: &f64| lead.ln()).sum::<f64>() / leads.len() as f64).exp();
        let mean = Figure::new(format!("{source}: geometric mean of {} leads", leads.len()), mean, "times");
        figures.push(mean.at_least(if is_on_kafka { 3.0 } else { 10.0 }));
    }
    figures
}

fn latencies(peers: &[(&Peer, String)], scale: Scale) -> Vec<Figure> {
    let mut figures = Vec::new();
    for job in chosen(&JOBS, |job| job.name) {
        let live = |rate| Live::new(job, rate, scale);
        let p99 = |rate, what: &str, ms| announced(format!("{}, {rate}/s: p99 {what}", job.name), ms, "ms");
        let Some(ours) = live(SHARED_RATE).map(|it| it.ours("1s")) else { continue };
        figures.push(p99(SHARED_RATE, "of OrientStream", ours.client));
        for (peer, class_path) in peers {
            let theirs = live(SHARED_RATE).unwrap().peer(peer, class_path);
            figures.push(p99(SHARED_RATE, &format!("of {}", peer.name), theirs.client));
        }
        let Delays { client, job, broker } = live(HURRIED_RATE).unwrap().ours("10ms");
        figures.push(p99(HURRIED_RATE, "from topic to topic, asked for 10ms", job).under(10.0));
        figures.push(p99(HURRIED_RATE, "from client to client", client));
        figures.push(p99(HURRIED_RATE, "from client to topic", broker));
    }
    figures
}

/// The whole takes an hour, so each figure is shown as it comes.
fn announced(what: String, value: f64, unit: &'static str) -> Figure {
    eprintln!("{what}: {value:.2} {unit}");
    Figure::new(what, value, unit)
}

/// The figures of one job from one source.
struct Table<'a> {
    contest: Contest<'a>,
    label: String,
    figures: &'a mut Vec<Figure>,
}

impl Table<'_> {
    fn figure(&self, what: &str, value: f64, unit: &'static str) -> Figure {
        announced(format!("{}: {what}", self.label), value, unit)
    }

    fn add_rates(&mut self, who: &str, usage: Usage) {
        for (seconds, unit) in [(usage.cpu_seconds, "/CPU s"), (usage.wall_seconds, "/s")] {
            self.figures.push(self.figure(who, self.contest.records() / seconds, unit));
        }
    }

    /// Returns our lead in records per CPU second: from files over Flink, and from Kafka over the best peer.
    fn fill(mut self, peers: &[&(&Peer, String)]) -> Option<f64> {
        let (before, is_on_kafka) = (self.contest.ours(), self.contest.full.is_on_kafka());
        assert!(before.answer.rows > 0, "{} has no results", self.label);
        let mut rivals = Vec::from_iter(peers.iter().map(|(peer, class_path)| {
            let outcome = self.contest.peer(peer, class_path, ROOMY_HEAP_MIB, PATIENCE_SECONDS);
            let Outcome { usage, answer } = outcome.unwrap_or_else(|why| panic!("{why}"));
            assert_eq!(answer, before.answer, "{}: {} disagrees", self.label, peer.name);
            self.add_rates(peer.name, usage);
            (*peer, class_path, usage)
        }));
        // A shared machine's speed drifts, so ours is run on both sides of the peers.
        let ours = before.usage.midpoint(self.contest.ours().usage);
        self.add_rates("OrientStream", ours);
        self.figures.push(self.figure("OrientStream's peak memory", ours.peak_mib, "MiB"));
        self.add_limit(ours);
        rivals.sort_by(|one, other| one.2.cpu_seconds.total_cmp(&other.2.cpu_seconds));
        if chosen(&["speed", "memory"], |it| it).contains(&&"memory") {
            rivals
                .first()
                .inspect(|(peer, class_path, usage)| self.add_memory(peer, class_path, *usage, ours));
        }
        let (rival, _, usage) = rivals.iter().find(|(peer, ..)| is_on_kafka || peer.folder == "flink")?;
        let lead = usage.cpu_seconds / ours.cpu_seconds;
        let figure = self.figure(&format!("lead over {}", rival.name), lead, "times");
        self.figures.push(figure.at_least(if is_on_kafka { 3.0 } else { 4.0 }));
        Some(lead)
    }

    fn add_limit(&mut self, ours: Usage) {
        let against = |command| ours.cpu_seconds / self.contest.limit(command).cpu_seconds;
        let plain = |command| {
            self.figure("CPU against the plain loop's", against(command), "times")
                .at_most(MOST_TIMES_THE_LOOP)
        };
        self.figures.push(match (self.contest.job.name, self.contest.full.is_on_kafka()) {
            ("word-count", false) => plain(plain_loops::WORD_COUNT),
            ("log-counts", false) => plain(plain_loops::LOG_COUNTS),
            ("log-counts", true) => self
                .figure("of the bare consumer's rate", 100.0 / against(bare_consumer::COMMAND), "%")
                .at_least(80.0),
            _ => return,
        });
    }

    /// Of the fastest peer, in the smallest heap that does not slow it.
    fn add_memory(&mut self, peer: &Peer, class_path: &str, roomy: Usage, ours: Usage) {
        let patience = 60.0 + 6.0 * roomy.wall_seconds;
        let tries =
            HEAPS_MIB.into_iter().filter_map(|heap| self.contest.peer(peer, class_path, heap, patience).ok());
        let snug = tries.map(|it| it.usage).find(|it| it.cpu_seconds <= NO_SLOWER * roomy.cpu_seconds);
        let theirs = snug.unwrap_or(roomy).peak_mib;
        let share =
            self.figure(&format!("memory against {}", peer.name), 100.0 * ours.peak_mib / theirs, "%");
        self.figures.push(share.at_most(if self.contest.job.name == "tpch-q3" { 50.0 } else { 10.0 }));
    }
}
