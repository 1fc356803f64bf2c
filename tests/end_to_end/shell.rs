//! `shell` components, with real pystorm.

mod exactness;
mod faults;
mod planning;
mod protocol;
mod spout;
mod tuning;

use serde_json::{Value, json};

use crate::support::{Finished, Scratch, json_lines, parse_rows, pipeline};

pub const RUN: [&str; 4] = ["run", "m.yaml", "--report", "report.json"];

/// Writes `NAME.py`, which runs the class `Program` that `source` defines.
fn write_program(scratch: &Scratch, name: &str, source: &str) {
    let imports = "import os, signal, subprocess, sys, time\nfrom pystorm import *\n";
    let once = "def once(name):\n    first = not os.path.exists(name)\n    open(name, 'w').close()\n    return first\n";
    scratch.write(&format!("{name}.py"), format!("{imports}{once}{source}\nProgram().run()\n"));
}

/// The records `{"n": 0}` and so on go through `bolt.py`. `keys` are the bolt's, in flow style.
fn numbers_through(source: &str, keys: &str, count: i64) -> Scratch {
    let scratch = Scratch::new();
    write_program(&scratch, "bolt", source);
    write_numbers(&scratch, count);
    let bolt = format!("last: {{type: shell, from: in, command: [python3, bolt.py], {keys}}}");
    scratch.manifest(&pipeline("n: int64", &bolt));
    scratch
}

pub fn write_numbers(scratch: &Scratch, count: i64) {
    scratch.write("in.jsonl", json_lines(&Vec::from_iter((0..count).map(|n| json!({"n": n})))));
}

/// Those that were printed because nothing reads them.
pub fn dead_letters(run: &Finished) -> Vec<Value> {
    parse_rows(&Vec::from_iter(run.stderr.lines().filter(|line| line.starts_with('{'))).join("\n"))
}

/// Checks that the only dead letter is the record `n`, and that its reason has `cause`.
#[track_caller]
pub fn assert_only_dead_letter(run: &Finished, n: i64, cause: &str) {
    let [letter] = &dead_letters(run)[..] else { panic!("not one dead letter:\n{}", run.stderr) };
    assert_eq!(letter["record"], json!({"n": n}).to_string());
    assert!(letter["place"].as_str().unwrap().ends_with(&format!("in.jsonl:{}", n + 1)), "{letter}");
    assert!(letter["reason"].as_str().unwrap().contains(cause), "{letter}");
}

pub use exactness::assert_exact_through_redeploys_and_kills;
pub use tuning::{assert_children_count_toward_cost, assert_scaled_with_load};
