//! Faults for tests to aim at a step. `ORIENTSTREAM_FAULT` lists them, and only a debug build reads it.
//!
//! `kill:STEP:N`, `pause:STEP:N` and `panic:STEP:N` strike the Nth time that the process gets to the step, or
//! with `N+` from then on. `misorder` commits Kafka's output before the snapshot, which breaks exactly once.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::process::{Signal, getpid, kill_process};

struct Fault {
    action: String,
    step: String,
    times: std::ops::RangeInclusive<u64>,
    reached: AtomicU64,
}

static FAULTS: LazyLock<Vec<Fault>> = LazyLock::new(|| {
    let parse = |text: &str| {
        let mut words = text.split(':');
        let [action, step, times] = [(); 3].map(|()| words.next().unwrap_or_default().to_owned());
        let first = times.trim_end_matches('+').parse().unwrap_or(1);
        Fault {
            action,
            step,
            times: first..=if times.ends_with('+') { u64::MAX } else { first },
            reached: 0.into(),
        }
    };
    std::env::var("ORIENTSTREAM_FAULT").iter().flat_map(|list| list.split(',')).map(parse).collect()
});

fn faults() -> &'static [Fault] {
    if cfg!(debug_assertions) { &FAULTS } else { &[] }
}

#[inline]
pub fn reach(step: &str) {
    for fault in faults().iter().filter(|fault| fault.step == step) {
        if fault.times.contains(&(fault.reached.fetch_add(1, Ordering::Relaxed) + 1)) {
            match &*fault.action {
                "kill" => _ = kill_process(getpid(), Signal::KILL),
                "pause" => _ = kill_process(getpid(), Signal::STOP),
                _ => std::panic::resume_unwind(Box::new("a panic that ORIENTSTREAM_FAULT asked for")),
            }
        }
    }
}

pub fn misorders() -> bool {
    faults().iter().any(|fault| fault.action == "misorder")
}
