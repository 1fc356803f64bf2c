//! Situations with time that have broken other systems. E1 and E2 are among the Kafka tests.

use std::time::UNIX_EPOCH;

use serde_json::json;

use super::{EPOCH_MS, counting, events, millis, run_on, spans};
use crate::support::{Scratch, integers, json_lines, parse_rows};

const YEAR_2099: i64 = 4_070_908_800_000 - EPOCH_MS;
const WEEK: i64 = 7 * 86_400_000;

#[test]
fn e3_a_record_from_2099_makes_no_other_late() {
    for times in [[100, YEAR_2099, 200, 1100], [YEAR_2099, 100, 200, 1100]] {
        let run = run_on(&Scratch::new(), &counting("", "size: 1s"), &events(times), &[]);
        assert_eq!(spans(&run.stdout), [(0, 1000, 2), (1000, 2000, 1), (YEAR_2099, YEAR_2099 + 1000, 1)]);
        run.says("a record is stamped 2099-01-01T00:00:00Z");
    }
}

#[test]
fn e3_time_follows_data_that_really_jumps_or_is_all_in_the_future() {
    for (first, later) in [(0, WEEK), (YEAR_2099, YEAR_2099 + 5000)] {
        let scratch = Scratch::new();
        scratch.manifest(&counting("", "size: 1s"));
        let mut running = scratch.spawn(&["run", "m.yaml"]);
        running.feed(events([first, later, later + 1, later + 1000]));
        let closed = [(first, first + 1000, 1), (later, later + 1000, 2)];
        running.wait_until("both windows have closed", |it| spans(&it.stdout()) == closed);
    }
}

#[test]
fn e4_a_late_record_is_counted_shown_and_can_be_routed() {
    let (manifest, input) =
        (counting(", max_delay: 500ms", "size: 1s"), events([0, 1499, 10, 1500, 20, 1001]));
    let windows = [(0, 1000, 2), (1000, 2000, 3)];

    let scratch = Scratch::new();
    let shown = run_on(&scratch, &manifest, &input, &["--report", "report.json"]);
    assert_eq!(spans(&shown.stdout), windows);
    shown.says("stdin:5").says("it is late: event time had reached 2023-11-15T00:00:01Z");
    let report = scratch.json("report.json");
    assert_eq!((&report["late_records"], &report["dead_letters"]), (&json!(1), &json!(0)));

    run_on(&scratch, &manifest, &input, &["--state-dir", "state"]);
    let kept = scratch.rows("state/late-records.jsonl");
    assert_eq!((kept.len(), &kept[0]["record"]), (1, &json!(events([20]).trim_end())));

    let routing = format!("{manifest}\n  late: {{type: file, from: w.late, path: late.jsonl}}");
    let routed = run_on(&scratch, &routing, &input, &[]);
    assert!(spans(&routed.stdout) == windows && !routed.stderr.contains("it is late"));
    let late = scratch.rows("late.jsonl");
    assert_eq!((late.len(), millis(&late[0]["t"]), &late[0]["k"]), (1, 20, &json!("a")));
}

#[test]
fn e5_a_processing_time_window_fires_after_the_input_has_stopped() {
    for (window, total) in [("size: 200ms", 3), ("size: 300ms, slide: 100ms", 9), ("gap: 100ms", 3)] {
        let scratch = Scratch::new();
        scratch.manifest(&counting("", &format!("by: processing_time, {window}")));
        let mut running = scratch.spawn(&["run", "m.yaml"]);
        let now = || UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 - EPOCH_MS;
        let before = now();
        running.feed(events([0, 0, 0]));
        let counted = |text: &str| integers(&parse_rows(text), "n").iter().sum::<i64>();
        running.wait_until("every window has fired", |it| counted(&it.stdout()) == total);
        assert!(spans(&running.stdout()).iter().all(|(_, end, _)| (before..=now() + 1).contains(end)));
    }
}

#[test]
fn e6_a_window_of_1600ms_slides_by_700ms() {
    let times: Vec<i64> = (0..3000).chain([10_000, 10_499, 10_500]).collect();
    let input = events(times.iter().copied());
    let run = run_on(&Scratch::new(), &counting("", "size: 1600ms, slide: 700ms"), &input, &[]);
    let starts = (-3..20).map(|number| number * 700 - EPOCH_MS % 700);
    let count = |start: i64| times.iter().filter(|time| (start..start + 1600).contains(*time)).count() as i64;
    let expected = starts.map(|start| (start, start + 1600, count(start))).filter(|(.., count)| *count > 0);
    assert_eq!(spans(&run.stdout), expected.collect::<Vec<_>>());
}

#[test]
fn e7_every_spelling_of_a_time_is_the_same_instant_or_a_named_ambiguity() {
    let spellings = json!([
        "2023-11-15T00:00:07Z",
        "2023-11-15T05:30:07+05:30",
        "2023-11-15 00:00:07",
        1_700_006_407i64,
        1_700_006_407_000i64,
        "1700006407000000",
        12345
    ]);
    let rows: Vec<_> =
        spellings.as_array().unwrap().iter().map(|time| json!({"t": time, "k": "a"})).collect();
    let run = run_on(&Scratch::new(), &counting("", "size: 1ms"), &json_lines(&rows), &[]);
    assert_eq!(spans(&run.stdout), [(7000, 7001, 6)]);
    run.says("stdin:7").says("could count seconds, ms or µs");
}
