//! Faults for tests to aim at a step. `ORIENTSTREAM_FAULT` lists them, and only a debug build reads it.
//!
//! `kill:STEP:N`, `pause:STEP:N` and `panic:STEP:N` strike the Nth time that the process gets to the step, or
//! with `N+` from then on. `misorder` commits Kafka's output before the snapshot, which breaks exactly once.
//! `redeploy:SEED` keeps applying random configurations.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use orientstream_spec::{Configuration, Tunable};
use rustix::process::{Signal, getpid, kill_process};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Handle, Notify};

const LONGEST_MS_BETWEEN_REDEPLOYS: u32 = 150;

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

/// If that is asked for, redeploys the topology until it ends.
pub fn redeploy_at_random(mut topology: Handle, notify: Notify) {
    let Some(fault) = faults().iter().find(|fault| fault.action == "redeploy") else { return };
    let between = |least: u32, most: u32| {
        let drawn = xxh3_64_with_seed(fault.step.as_bytes(), fault.reached.fetch_add(1, Ordering::Relaxed));
        least + drawn as u32 % (most - least + 1)
    };
    std::thread::spawn(move || {
        let description = topology.describe();
        loop {
            std::thread::sleep(Duration::from_millis(between(0, LONGEST_MS_BETWEEN_REDEPLOYS).into()));
            let mut next = topology.configuration();
            next.threads = between(1, description.limits.threads);
            next.queue_bytes = Configuration::MIN_QUEUE_BYTES << between(0, 4);
            for operator in &description.operators {
                next.parallelism
                    .insert(operator.id.clone(), between(operator.bounds.min, operator.bounds.max));
            }
            let Ok(done) = topology.apply(&next, "ORIENTSTREAM_FAULT asked for it") else { return };
            notify(&format!("ORIENTSTREAM_FAULT redeployed: {}", done.from.changes_to(&done.to).join(", ")));
        }
    });
}
