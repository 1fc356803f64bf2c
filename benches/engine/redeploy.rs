//! How long a redeploy that moves state holds output up, by the runtime's account and from outside.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use orientstream_runtime::{Ending, Handle};
use orientstream_spec::{Redeploy, Tunable};

use crate::support::{Scratch, counts, in_process};
use crate::table::Figure;
use crate::{Scale, manifest};

const MOST_PAUSE_MS: f64 = 100.0;
const SETTLING_SAMPLES: usize = 5;
const BETWEEN_REDEPLOYS: Duration = Duration::from_millis(250);

pub fn run(scale: Scale) -> Vec<Figure> {
    let (keys, redeploys) = (scale.of(10_000_000), scale.of(20) as u32);
    let scratch = Scratch::new();
    let output = scratch.path("counts.jsonl");
    let filling = format!("{}ms", keys.div_ceil(1000));
    let set = [("keys", &*keys.to_string()), ("filling", &filling), ("output", &output.to_string_lossy())];
    let topology = in_process::resume(manifest("many-keys.yaml"), &set, &scratch.path("state"));
    let mut handle = topology.handle();
    // Ids count up and only a second count is put out, so any output shows that every key is held.
    while scratch.lines_so_far("counts.jsonl").is_empty() {
        handle.sample().expect("the generator goes on");
    }
    (0..SETTLING_SAMPLES).for_each(|_| _ = handle.sample());

    let (quiet_gap, ()) = longest_gap_ms(&output, || thread::sleep(BETWEEN_REDEPLOYS * redeploys));
    let (gap, pause) = longest_gap_ms(&output, || {
        let pauses = [4, 1, 8, 3].into_iter().cycle().take(redeploys as usize).map(|executors| {
            let pause = rescale(&mut handle, &["counts"], executors).pause_ms;
            thread::sleep(BETWEEN_REDEPLOYS);
            pause
        });
        pauses.fold(0.0, f64::max)
    });

    handle.stop(Ending::Stopped);
    let outcome = topology.wait();
    let counted: i64 =
        counts(&scratch.rows("counts.jsonl"), &["id"], "count").values().map(|count| count - 1).sum();
    assert_eq!((outcome.failure, keys + counted as u64), (None, outcome.records_in));
    vec![
        Figure::new("state", keys as f64, "keys"),
        Figure::new(format!("longest `pause_ms` of {redeploys}"), pause, "ms").under(MOST_PAUSE_MS),
        Figure::new("longest gap in the output", gap, "ms").under(MOST_PAUSE_MS),
        Figure::new("longest gap with no redeploy", quiet_gap, "ms"),
    ]
}

/// Gives each of `operators` that many executors, and the pool as many threads as it may have for them.
pub fn rescale(handle: &mut Handle, operators: &[&str], executors: u32) -> Redeploy {
    let mut next = handle.configuration();
    next.threads = executors.min(handle.describe().limits.threads);
    next.parallelism.extend(operators.iter().map(|id| (id.to_string(), executors)));
    handle.apply(&next, "a benchmark").unwrap()
}

/// The longest time for which `file` does not grow while `work` runs.
fn longest_gap_ms<T: Send>(file: &Path, work: impl FnOnce() -> T + Send) -> (f64, T) {
    let size = || file.metadata().unwrap().len();
    thread::scope(|scope| {
        let (mut seen, mut grew, mut longest) = (size(), Instant::now(), Duration::ZERO);
        let work = scope.spawn(work);
        while !work.is_finished() {
            thread::sleep(Duration::from_micros(500));
            longest = longest.max(grew.elapsed());
            if size() > seen {
                (seen, grew) = (size(), Instant::now());
            }
        }
        (longest.as_secs_f64() * 1e3, work.join().unwrap())
    })
}
