//! The `python` bolt, with real pyarrow.

use serde_json::json;

use crate::shell::{
    RUN, assert_children_count_toward_cost, assert_exact_through_redeploys_and_kills,
    assert_only_dead_letter, assert_scaled_with_load, dead_letters, write_numbers,
};
use crate::support::{Scratch, integers, json_lines, pipeline};

const BOLT: &str = "type: python, path: f.py";

/// Has `f.py`, in which `body` is that of `process(batch)`.
fn with_function(body: &str) -> Scratch {
    let (scratch, body) = (Scratch::new(), body.replace('\n', "\n    "));
    let imports = "import os, time\nimport pyarrow as pa, pyarrow.compute as pc";
    scratch.write("f.py", format!("{imports}\ndef process(batch):\n    {body}\n"));
    scratch
}

fn numbers_through(body: &str, keys: &str, count: i64) -> Scratch {
    let scratch = with_function(body);
    write_numbers(&scratch, count);
    scratch.manifest(&pipeline("n: int64", &format!("last: {{from: in, fields: {{n: int64}}, {keys}}}")));
    scratch
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs pyarrow: run cargo xtask test"]
fn word_count_is_exact_through_redeploys_and_killed_children() {
    assert_exact_through_redeploys_and_kills("python-bolt.yaml", "split_batch.py");
}

#[test]
#[ignore = "needs pyarrow: run cargo xtask test"]
fn every_type_goes_there_and_back() {
    let scratch = with_function(
        "assert batch['text'].type == pa.string() and batch['at'][0].as_py().utcoffset().seconds == 0\n\
         print('printing is harmless')\n\
         return batch",
    );
    let full = json!({
        "text": "größe 🦀, and longer than a view holds", "bytes": "raw", "truth": true, "small": -1, "big": i64::MAX,
        "ratio": 0.1, "price": 12.25, "day": "2026-01-02", "at": "2026-01-02T03:04:05.000006Z",
        "tags": ["a", null], "visit": {"pages": ["home"], "at": "1969-12-31T23:59:59Z"},
    });
    let empty = full.as_object().unwrap().keys().map(|key| (key, json!(null))).collect();
    let records = [full, empty];
    scratch.write("in.jsonl", json_lines(&records));
    let fields = "text: string, bytes: bytes, truth: bool, small: int32, big: int64, ratio: float64, \
                  price: 'decimal(6, 2)', day: date, at: timestamp, tags: [string], \
                  visit: {pages: [string], at: timestamp}";
    scratch.manifest(&pipeline(fields, &format!("last: {{{BOLT}, from: in, fields: {{{fields}}}}}")));
    scratch.run_with_python(&RUN).succeeds().says("stderr: printing is harmless");
    assert_eq!(scratch.rows("out.jsonl"), records);
}

#[test]
#[ignore = "needs pyarrow: run cargo xtask test"]
fn a_result_may_be_a_table_a_dict_or_nothing() {
    let all = Vec::from_iter(0..20);
    for (body, expected) in [
        ("return pa.concat_tables([pa.table(batch.slice(0, 1)), pa.table(batch.slice(1))])", &all[..]),
        ("return {'unused': [], 'n': [float(n) for n in batch['n'].to_pylist()]}", &all),
        ("return batch.filter(pc.less(batch['n'], 3))", &all[..3]),
        ("return pa.Table.from_pylist([])", &[]),
        ("return None", &[]),
    ] {
        let scratch = numbers_through(body, BOLT, 20);
        assert!(dead_letters(&scratch.run_with_python(&RUN).succeeds()).is_empty(), "{body}");
        assert_eq!(integers(&scratch.rows("out.jsonl"), "n"), expected, "{body}");
    }
}

#[test]
#[ignore = "needs pyarrow: run cargo xtask test"]
fn only_the_record_that_it_cannot_take_is_a_dead_letter() {
    for (fault, cause, count) in [
        ("raise ValueError('no sevens')", "ValueError at f.py:5: no sevens", 5000),
        ("return {'n': ['seven']}", "column `n` does not fit its declared type", 5000),
        ("os._exit(3)", "exited with status 3", 12),
    ] {
        let body = format!("if 7 in batch['n'].to_pylist():\n    {fault}\nreturn batch");
        let scratch = numbers_through(&body, &format!("{BOLT}, retries: 1"), count);
        let run = scratch.run_with_python(&RUN).succeeds();
        assert!(
            integers(&scratch.rows("out.jsonl"), "n").into_iter().eq((0..count).filter(|n| *n != 7)),
            "{fault}"
        );
        assert_only_dead_letter(&run, 7, cause);
        assert!(run.stderr.matches("Traceback").count() <= 1, "{}", run.stderr);
    }
}

#[test]
#[ignore = "needs pyarrow: run cargo xtask test"]
fn a_call_that_hangs_is_made_again_in_a_new_process() {
    let body = "if not os.path.exists('hung'):\n    open('hung', 'w')\n    time.sleep(1000)\nreturn batch";
    let scratch = numbers_through(body, &format!("{BOLT}, timeout: 10s"), 50);
    scratch.run_with_python(&RUN).succeeds().says("has not answered within the `timeout`");
    assert_eq!(integers(&scratch.rows("out.jsonl"), "n"), Vec::from_iter(0..50));
}

#[test]
#[ignore = "needs pyarrow: run cargo xtask test"]
fn a_function_that_cannot_work_ends_the_run_and_says_why() {
    for (body, keys, cause) in [
        ("return batch", "type: python, path: absent.py", "there is no file"),
        ("return batch", "type: python, path: f.py, function: proces", "f.py has no function `proces`"),
        (
            "return batch",
            "type: python, path: f.py, env: {PYTHONPATH: '', PYTHONHOME: /absent}",
            "cannot start",
        ),
        ("return (", BOLT, "SyntaxError"),
        ("return {'m': batch['n']}", BOLT, "the result has no column `n`, only ['m']"),
        ("return batch.to_pylist()", BOLT, "returned a list"),
    ] {
        numbers_through(body, keys, 50).run_with_python(&RUN).exits_with(1).says("`last`: ").says(cause);
    }
}

#[test]
#[ignore = "needs pyarrow: run cargo xtask test"]
fn a_window_may_follow_if_the_event_time_is_returned() {
    let scratch = with_function("return batch");
    let record = |n: i32| json!({"at": format!("2026-01-01T00:{:02}:{:02}Z", n / 60, n % 60)});
    scratch.write("in.jsonl", json_lines(&Vec::from_iter((0..3000).map(record))));
    scratch.manifest(&format!(
        "spouts: {{in: {{type: file, path: in.jsonl, format: json, fields: {{at: timestamp}}, event_time: {{field: at}}}}}}\n\
         bolts:\n  \
           same: {{{BOLT}, from: in, parallelism: 2, fields: {{at: timestamp}}}}\n  \
           minutes: {{type: window, from: same, size: 1m, compute: {{count: count(*)}}}}\n\
         sinks: {{out: {{type: file, from: minutes, path: out.jsonl}}}}"
    ));
    scratch.run_with_python(&RUN).succeeds();
    assert_eq!(integers(&scratch.rows("out.jsonl"), "count"), [60; 50]);
}

#[test]
#[ignore = "needs pyarrow: run cargo xtask test"]
fn the_sidecar_scales_it_with_the_load() {
    if std::thread::available_parallelism().unwrap().get() == 1 {
        return eprintln!("left out: with one core there is nothing to scale to");
    }
    assert_scaled_with_load(&with_function("time.sleep(0.01 * len(batch))\nreturn batch"), BOLT, 130);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs pyarrow: run cargo xtask test"]
fn its_cpu_and_memory_count_toward_the_cost() {
    let body = "process.ballast = getattr(process, 'ballast', None) or b'x' * (200 << 20)\n\
                until = time.process_time() + 0.1 * len(batch)\n\
                while time.process_time() < until: pass\n\
                return batch";
    assert_children_count_toward_cost(&with_function(body), BOLT);
}

#[test]
#[ignore = "needs pyarrow: run cargo xtask test"]
fn a_file_beside_the_manifest_does_not_displace_a_module_of_python() {
    let scratch = numbers_through("return batch", BOLT, 3);
    for name in ["numbers.py", "decimal.py", "struct.py", "inspect.py"] {
        scratch.write(name, "raise SystemExit('displaced')");
    }
    scratch.run_with_python(&RUN).succeeds();
    assert_eq!(integers(&scratch.rows("out.jsonl"), "n"), [0, 1, 2]);
}

#[test]
#[ignore = "needs pyarrow: run cargo xtask test"]
fn loading_may_take_longer_than_the_timeout_of_a_call() {
    let scratch = numbers_through("return batch", &format!("{BOLT}, timeout: 1s"), 0);
    scratch.write("f.py", "import time\ntime.sleep(1.5)\ndef process(batch): return batch");
    scratch.run_with_python(&RUN).succeeds().says("records in 0");
}
