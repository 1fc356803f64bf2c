//! What the sidecar itself takes, with its store on disk, while the load keeps changing.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::fidelity::profile;
use crate::Scale;
use crate::endless::WORKLOADS;
use crate::table::Figure;
use crate::usage::status_figure;

const SECONDS: u64 = 120;
/// Its own, and the one that runs its queries.
const THREADS: [&str; 2] = ["sidecar", "sqlx-sqlite"];

pub fn sidecar_cost(scale: Scale) -> Vec<Figure> {
    let scratch = WORKLOADS[1].set_up();
    let without = profile(&scratch, 1, &["--rates=20000/s", "--trial-length=20s"])[0].memory_bytes;
    let steps =
        "{for: 15s, at: 2000/s}, {for: 15s, at: 20000/s}, ".repeat(scale.of(SECONDS) as usize / 30 + 1);
    let paced = scratch
        .read("manifest.yaml")
        .replace("dataset: sentences,", &format!("dataset: sentences, rate: [{steps}],"));
    scratch.write("paced.yaml", paced);
    let (running, started) = (
        scratch.spawn(&["run", "paced.yaml", "--state-dir=state", "--set=output=/dev/null"]),
        Instant::now(),
    );
    std::thread::sleep(Duration::from_secs(scale.of(SECONDS)));
    let process = PathBuf::from(format!("/proc/{}", running.pid().as_raw_nonzero()));
    let threads = std::fs::read_dir(process.join("task")).unwrap().filter_map(|thread| {
        let read = |file| std::fs::read_to_string(thread.as_ref().ok()?.path().join(file)).ok();
        read("comm").filter(|name| THREADS.iter().any(|it| name.starts_with(it)))?;
        read("schedstat")?.split(' ').next()?.parse::<f64>().ok()
    });
    let nanoseconds = Vec::from_iter(threads);
    assert_eq!(nanoseconds.len(), THREADS.len(), "the sidecar's threads were not found");
    let with = 1024.0 * status_figure(&process.join("status"), "VmRSS:").unwrap();
    let percent = nanoseconds.iter().sum::<f64>() / 1e7 / started.elapsed().as_secs_f64();
    running.signal(Signal::TERM);
    running.wait().succeeds();
    vec![
        Figure::new("CPU of its threads", percent, "% of a core").under(1.0),
        Figure::new(
            "memory over a run with no sidecar and no checkpoints",
            (with - without) / f64::from(1 << 20),
            "MiB",
        )
        .under(20.0),
    ]
}
