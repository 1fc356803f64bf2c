//! For how long some word's count stands still while a worker joins, leaves or dies, as a consumer sees it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rdkafka::{Message, Offset};
use rustix::process::Signal;

use super::stage::{Stage, stop};
use crate::Scale;
use crate::support::broker::{client_config, reader};
use crate::table::Figure;

const PARTITIONS: i32 = 4;
const KEYS: u64 = 2_000_000;
/// Of each input partition. So many fall into every partition of the keys.
const WATCHED_WORDS: i32 = 32;

pub fn run(scale: Scale) -> Vec<Figure> {
    let (stage, is_over) = (Stage::words(PARTITIONS, &[]), AtomicBool::new(false));
    let mut workers = stage.workers(1);
    stage.input.produce((0..scale.of(KEYS)).map(|key| format!("key{key}")));
    stage.await_all_read();
    let consumer = reader(&mut client_config(), &stage.output.name, PARTITIONS, Offset::End);
    let mut seen = HashMap::new();
    let mut longest_gap = |seconds: u64| {
        let (until, mut longest) = (Instant::now() + Duration::from_secs(seconds), Duration::ZERO);
        while Instant::now() < until {
            if let Some(Ok(row)) = consumer.poll(Duration::from_millis(10)) {
                let before = seen.insert(row.key().unwrap().to_vec(), Instant::now());
                longest = longest.max(before.map_or(Duration::ZERO, |it: Instant| it.elapsed()));
            }
        }
        assert_eq!(seen.len() as i32, PARTITIONS * WATCHED_WORDS);
        seen.values().map(Instant::elapsed).fold(longest, Duration::max).as_secs_f64()
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                let line = |partition| {
                    String::from_iter((0..WATCHED_WORDS).map(|word| format!("w{partition}x{word} ")))
                };
                stage.input.produce((0..PARTITIONS).map(line));
                std::thread::sleep(Duration::from_millis(20));
            }
        });
        let mut figures =
            vec![Figure::new("longest gap between a word's counts, undisturbed", longest_gap(5), "s")];
        workers.push(stage.spawn("worker"));
        figures.push(Figure::new("while a second worker joins", longest_gap(10), "s").under(5.0));
        workers.push(stage.spawn("worker"));
        figures.push(Figure::new("while a third joins", longest_gap(10), "s").under(5.0));
        workers[2].signal(Signal::TERM);
        figures.push(Figure::new("while one leaves", longest_gap(10), "s"));
        workers[1].signal(Signal::KILL);
        figures.push(Figure::new("after one is killed, with the usual session of 10s", longest_gap(20), "s"));
        is_over.store(true, Relaxed);
        stop(vec![workers.remove(0)]);
        figures
    })
}
