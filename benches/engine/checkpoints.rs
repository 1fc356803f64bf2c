//! What checkpoints cost in throughput, how soon a restart is at work, and how well a memory limit is kept.

use std::fmt::Write as _;
use std::io::Write as _;
use std::time::Instant;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;

use crate::support::broker::{Topic, brokers};
use crate::support::{Running, Scratch};
use crate::table::Figure;
use crate::{Scale, manifest, usage};

const KEYS: u64 = 1_000_000;
const WORDS_A_FILE: u64 = 5_000_000;
const RESTARTS: usize = 5;
const MOST_COST_PERCENT: f64 = 10.0;
const MOST_RESTART_SECONDS: f64 = 2.0;
const MEMORY_LIMIT_MIB: f64 = 256.0;

/// `words` words, ten to a line, that go through `keys` keys again and again in a shuffled order.
fn lines(keys: u64, words: u64) -> String {
    let mut order: Vec<u64> = (0..keys).collect();
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    let mut text = String::new();
    for (at, key) in order.iter().cycle().take(words as usize).enumerate() {
        write!(text, "w{key}{}", if at % 10 == 9 { '\n' } else { ' ' }).unwrap();
    }
    text + "\n"
}

pub fn throughput(scale: Scale) -> Vec<Figure> {
    let (keys, mut figures) = (scale.of(KEYS), Vec::new());
    for (percent, files, pairs) in [(1, 20, 9), (100, 4, 3)] {
        let scratch = Scratch::new();
        scratch.write("input/0-every-key.txt", lines(keys, keys));
        let changes = scratch.write("changes.txt", lines(keys * percent / 100, scale.of(WORDS_A_FILE)));
        for copy in 0..files {
            std::fs::hard_link(&changes, scratch.path(&format!("input/1-{copy:02}.txt"))).unwrap();
        }
        let manifest = manifest("million-keys.yaml");
        let plain = ["run", manifest.to_str().unwrap(), "--set=input=input/*.txt"];
        let keeping = [&plain[..], &["--state-dir=state", "--report=report.json"]].concat();
        let pair = |pair: usize| {
            let _ = std::fs::remove_dir_all(scratch.path("state"));
            // Each goes first in turn, so that a drift in the machine's speed favours neither.
            let (mut runs, turn) = ([&plain[..], &keeping], pair % 2);
            runs.rotate_left(turn);
            let mut used = runs.map(|arguments| usage::of_engine(&scratch, arguments));
            used.rotate_left(turn);
            let [without, with] = used;
            let completed = scratch.json("report.json")["checkpoints"]["completed"].as_f64().unwrap();
            assert!(completed >= with.wall_seconds * 0.8, "checkpoints fell behind");
            (
                without.wall_seconds / with.wall_seconds,
                with.cpu_seconds / without.cpu_seconds,
                without.wall_seconds,
            )
        };
        let mut ratios: Vec<_> = (0..pairs).map(pair).collect();
        let mut median = |of: fn(&(f64, f64, f64)) -> f64| {
            ratios.sort_by(|a, b| of(a).total_cmp(&of(b)));
            of(&ratios[pairs / 2])
        };
        let what = |figure| format!("{percent}% changing: {figure}");
        let words = (keys + files * scale.of(WORDS_A_FILE)) as f64;
        let lost = Figure::new(what("throughput lost"), 100.0 * (1.0 - median(|it| it.0)), "%");
        figures.extend([
            Figure::new(what("throughput without checkpoints"), words / 1e6 / median(|it| it.2), "M words/s"),
            if percent == 1 { lost.under(MOST_COST_PERCENT) } else { lost },
            Figure::new(what("CPU time added"), 100.0 * (median(|it| it.1) - 1.0), "%"),
        ]);
    }
    figures
}

pub fn restart(scale: Scale) -> Vec<Figure> {
    let every_key = lines(scale.of(KEYS), scale.of(KEYS));
    let figure = |what, seconds| Figure::new(what, seconds, "s").under(MOST_RESTART_SECONDS);
    let scratch = Scratch::new();
    let mut input = std::fs::File::create(scratch.path("input.txt")).unwrap();
    let spout = "type: file, path: input.txt, follow: true";
    let seconds = slowest_restart(
        &scratch,
        (spout, "type: file, path: counts.jsonl"),
        &every_key,
        &mut |text| input.write_all(text.as_bytes()).unwrap(),
        &|| scratch.lines_so_far("counts.jsonl").lines().count(),
    );
    let mut figures = vec![figure("file to file, slowest of 5", seconds)];
    if std::env::var_os("ORIENTSTREAM_TEST_BROKERS").is_some() {
        let [input, output] = ["words", "counts"].map(|name| Topic::fresh(name, 4));
        let [spout, sink] =
            [&input, &output].map(|it| format!("type: kafka, brokers: '{}', topic: {}", brokers(), it.name));
        let produce = &mut |text: &str| input.produce(text.lines());
        let seconds = slowest_restart(&Scratch::new(), (&spout, &sink), &every_key, produce, &|| {
            output.consume_all().len()
        });
        figures.push(figure("Kafka to Kafka, slowest of 5", seconds));
    } else {
        eprintln!("left out: a restart on Kafka needs ORIENTSTREAM_TEST_BROKERS");
    }
    figures
}

/// From starting the process after `kill -9` until a record that came meanwhile has its committed result.
fn slowest_restart(
    scratch: &Scratch,
    (spout, sink): (&str, &str),
    every_key: &str,
    add: &mut dyn FnMut(&str),
    results: &dyn Fn() -> usize,
) -> f64 {
    // Only a word that comes again is put out, so each result needs the restored count.
    scratch.manifest(&format!(
        "spouts: {{in: {{{spout}, format: lines}}}}\n\
         bolts:\n  \
           words: {{type: split, from: in, field: line, into: word}}\n  \
           counts: {{type: aggregate, from: words, group_by: [word], compute: {{n: count(*)}}}}\n  \
           again: {{type: filter, from: counts, where: \"n > 1 AND word LIKE 'w%'\"}}\n\
         sinks: {{out: {{{sink}, from: again}}}}"
    ));
    add(every_key);
    let rounds = (0..=RESTARTS).map(|round| {
        add(&format!("w{round}\n"));
        let started = Instant::now();
        let mut running: Running = scratch.spawn(&["run", "m.yaml", "--state-dir=state"]);
        running.wait_until("the result", |_| results() > round);
        started.elapsed().as_secs_f64()
    });
    rounds.collect::<Vec<_>>()[1..].iter().copied().fold(0.0, f64::max)
}

pub fn memory_limit(_: Scale) -> Vec<Figure> {
    let bolts = [
        ("counts", "type: aggregate, compute: {n: count(*)}"),
        ("distinct values", "type: aggregate, compute: {n: count(DISTINCT id)}"),
        ("medians", "type: aggregate, compute: {n: approx_median(id)}"),
        ("top-N", "type: top_n, order_by: id, limit: 1"),
    ];
    bolts.into_iter().flat_map(|(name, keys)| outgrow(name, keys)).collect()
}

fn outgrow(name: &str, keys: &str) -> [Figure; 2] {
    let scratch = Scratch::new();
    scratch.manifest(&format!(
        "tuning: {{limits: {{memory: {MEMORY_LIMIT_MIB}MiB}}}}\n\
         spouts: {{in: {{type: generator, dataset: ids}}}}\n\
         bolts: {{keyed: {{from: in, group_by: [id], {keys}}}}}\n\
         sinks: {{out: {{type: file, from: keyed, path: out.jsonl}}}}"
    ));
    ["peak while state outgrows the limit", "peak when resumed under the same limit"].map(|what| {
        let mut running = scratch.spawn(&["run", "m.yaml", "--state-dir=state"]);
        // A run that is refused at its start writes no report.
        let (status, mut kibibytes) = (format!("/proc/{}/status", running.pid().as_raw_nonzero()), 0.0);
        while !running.has_ended() {
            kibibytes = usage::status_figure(status.as_ref(), "VmHWM:").unwrap_or(kibibytes);
        }
        running.wait().exits_with(1).says("`keyed`: its state has outgrown");
        Figure::new(format!("{name}: {what}"), kibibytes / 1024.0, "MiB").at_most(MEMORY_LIMIT_MIB)
    })
}
