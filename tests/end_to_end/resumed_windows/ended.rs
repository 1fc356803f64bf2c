//! Input that goes on after it had ended. The windows that its end made final are not emitted again.

use serde_json::Value;

use super::{RESUMING, append};
use crate::support::{Finished, Scratch, parse_rows};
use crate::windows::{events, millis, spans};

const TOLD: &str = "their windows were emitted when the input of an earlier run ended or was drained";

struct Growing {
    scratch: Scratch,
    /// How much of `out.jsonl` and `late.jsonl` earlier runs wrote.
    seen: [usize; 2],
}

struct Emitted {
    rows: String,
    late: Vec<i64>,
    run: Finished,
}

impl Growing {
    fn new(window: &str) -> Self {
        let (scratch, counts) = (Scratch::new(), window.contains("count"));
        scratch.manifest(&format!(
            "tuning: {{mode: off}}
spouts:
  in: {{type: file, path: in.jsonl, format: json, fields: {{t: timestamp, k: string}}, event_time: {{field: t}}}}
bolts:
  w: {{type: window, from: in, {window}, group_by: [k], compute: {{n: count(*)}}}}
sinks:
  out: {{type: file, from: w, path: out.jsonl}}
  {}",
            if counts { "" } else { "late: {type: file, from: w.late, path: late.jsonl}" }
        ));
        Self { scratch, seen: [0; 2] }
    }

    /// Adds to the file, and runs to its end.
    #[track_caller]
    fn run(&mut self, more: &str) -> Emitted {
        append(&self.scratch, "in.jsonl", more);
        let run = self.scratch.run(&RESUMING).succeeds();
        let [rows, late] = [(0, "out.jsonl"), (1, "late.jsonl")].map(|(file, name)| {
            let all = self.scratch.lines_so_far(name);
            all[std::mem::replace(&mut self.seen[file], all.len())..].to_owned()
        });
        let late = parse_rows(&late).iter().map(|row| millis(&row["t"])).collect();
        Emitted { rows, late, run }
    }
}

#[test]
fn later_windows_work_and_a_stray_record_seals_only_its_own() {
    const FAR: i64 = 1_000_000_000;
    let mut job = Growing::new("size: 1s");
    let first = job.run(&events([100, 1100, 1200, FAR]));
    assert_eq!(spans(&first.rows), [(0, 1000, 1), (1000, 2000, 2), (FAR, FAR + 1000, 1)]);
    assert!(!first.run.stderr.contains(TOLD));
    assert_eq!(job.run("").rows, "");

    let second = job.run(&(events([1300]).replace("\"a\"", "\"b\"") + &events([2000, 2500, 3100])));
    assert_eq!((spans(&second.rows), second.late), (vec![(2000, 3000, 2), (3000, 4000, 1)], vec![1300]));
    second.run.says(TOLD);

    let third = job.run(&events([3999, FAR + 1, 4000]));
    assert_eq!((spans(&third.rows), third.late), (vec![(4000, 5000, 1)], vec![3999, FAR + 1]));
}

#[test]
fn a_record_counts_in_its_sliding_windows_that_were_not_emitted() {
    let mut job = Growing::new("size: 3s, slide: 1s");
    assert_eq!(spans(&job.run(&events([5500])).rows), [(3000, 6000, 1), (4000, 7000, 1), (5000, 8000, 1)]);
    let second = job.run(&events([5600, 6500, 7500]));
    assert_eq!((spans(&second.rows), second.late), (vec![(6000, 9000, 2), (7000, 10_000, 1)], vec![5600]));
}

#[test]
fn a_window_that_still_allowed_lateness_is_not_replaced_by_a_part_of_itself() {
    let mut job = Growing::new("size: 1s, allowed_lateness: 10s");
    assert_eq!(spans(&job.run(&events([100, 200, 2100])).rows), [(0, 1000, 2), (2000, 3000, 1)]);
    let second = job.run(&events([300, 1500]));
    assert_eq!((spans(&second.rows), second.late), (vec![(1000, 2000, 1)], vec![300]));
}

#[test]
fn a_session_is_final_for_its_own_key_alone() {
    let mut job = Growing::new("gap: 1s");
    assert_eq!(spans(&job.run(&events([100, 600])).rows), [(100, 1600, 2)]);
    let second = job.run(&(events([700]).replace("\"a\"", "\"b\"") + &events([1599, 1600])));
    assert_eq!((spans(&second.rows), second.late), (vec![(700, 1700, 1), (1600, 2600, 1)], vec![1599]));
}

#[test]
fn count_windows_go_on_with_the_first_that_was_not_emitted() {
    let bounds = |emitted: Emitted| -> Vec<[i64; 3]> {
        let row = |row: &Value| ["window_start", "window_end", "n"].map(|field| row[field].as_i64().unwrap());
        parse_rows(&emitted.rows).iter().map(row).collect()
    };
    let mut job = Growing::new("by: count, size: 4, slide: 2");
    assert_eq!(bounds(job.run(&events(0..5))), [[0, 4, 4], [2, 5, 3], [4, 5, 1]]);
    assert_eq!(job.run("").rows, "");
    assert_eq!(bounds(job.run(&events(0..4))), [[6, 10, 4], [8, 10, 2]]);
}
