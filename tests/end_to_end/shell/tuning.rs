//! What the sidecar sees of children, and what it does about it.

use serde_json::Value;

use super::{RUN, write_numbers, write_program};
use crate::support::{Scratch, integers};

/// `bolt` passes `n` on, and is too slow for the rate of `peak` records a second with one executor.
pub fn assert_scaled_with_load(scratch: &Scratch, bolt: &str, peak: i64) {
    write_numbers(scratch, 2 * 5 + 8 * peak + 5 * 300);
    scratch.manifest(&format!(
        "spouts: {{in: {{type: file, path: in.jsonl, format: json, fields: {{n: int64}}, \
                         rate: [{{for: 2s, at: 5/s}}, {{for: 8s, at: {peak}/s}}, {{for: 300s, at: 5/s}}]}}}}\n\
         bolts: {{slow: {{from: in, fields: {{n: int64}}, {bolt}}}}}\n\
         sinks: {{out: {{type: file, from: slow, path: out.jsonl}}}}"
    ));
    let mut run = scratch.spawn_with_python(&[&RUN[..], &["--json"]].concat(), None);
    let changes = |stderr: &str| -> Vec<(u64, u64)> {
        let events = stderr.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let executors = |event: &Value, side: &str| event["decision"][side]["parallelism"]["slow"].as_u64();
        events.filter_map(|event| executors(&event, "from").zip(executors(&event, "to"))).collect()
    };
    run.wait_until("it has grown and shrunk", |run| {
        changes(&run.stderr()).iter().any(|(from, to)| to < from)
    });
    run.signal(rustix::process::Signal::INT);
    run.wait().succeeds();
    let numbers = integers(&scratch.rows("out.jsonl"), "n");
    assert!(numbers.len() > 10 && numbers.iter().copied().eq(0..numbers.len() as i64), "{numbers:?}");
}

/// `bolt` passes `n` on, holds 200MiB and uses 100 ms of CPU time for each record.
pub fn assert_children_count_toward_cost(scratch: &Scratch, bolt: &str) {
    write_numbers(scratch, 30);
    scratch.manifest(&format!(
        "spouts: {{in: {{type: file, path: in.jsonl, format: json, fields: {{n: int64}}, rate: 10/s}}}}\n\
         bolts: {{costly: {{from: in, parallelism: 1, fields: {{n: int64}}, {bolt}}}}}\n\
         sinks: {{out: {{type: count, from: costly}}}}"
    ));
    scratch.run_with_python(&RUN).succeeds();
    let report = scratch.json("report.json");
    let each_second =
        |name| report["timeline"].as_array().unwrap().iter().map(move |it| it[name].as_f64().unwrap());
    assert!(report["cpu_seconds"].as_f64().unwrap() >= 2.9, "{report}");
    assert!(each_second("cores").sum::<f64>() >= 1.5, "{report}");
    assert!(each_second("memory_bytes").any(|bytes| bytes > f64::from(200 << 20)), "{report}");
    assert!(report["peak_memory_bytes"].as_u64().unwrap() > 200 << 20, "{report}");
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn the_sidecar_scales_it_with_the_load() {
    let scratch = Scratch::new();
    let source = "class Program(Bolt):\n    def process(self, tup): time.sleep(0.02); self.emit(tup.values)";
    write_program(&scratch, "bolt", source);
    assert_scaled_with_load(&scratch, "type: shell, command: [python3, bolt.py]", 150);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs pystorm: run cargo xtask test"]
fn the_cpu_and_memory_of_a_grandchild_count_too() {
    let scratch = Scratch::new();
    let source = "
class Program(Bolt):
    ballast = b'x' * (200 << 20)
    def process(self, tup):
        until = time.process_time() + 0.1
        while time.process_time() < until: pass
        self.emit(tup.values)";
    write_program(&scratch, "bolt", source);
    scratch.write("start.sh", "python3 bolt.py\nexit $?\n");
    assert_children_count_toward_cost(&scratch, "type: shell, command: [sh, start.sh]");
}
