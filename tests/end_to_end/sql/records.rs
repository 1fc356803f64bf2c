//! Names, streams, clocks and bad records, through the binary.

use serde_json::{Value, json};

use crate::support::{Scratch, example, integers, json_lines, last_rows, sorted, transform};

fn bolt(query: &str) -> String {
    format!("last: {{type: sql, query: {}}}", Value::from(query))
}

#[test]
fn names_ignore_letter_case_and_keep_their_spelling() {
    let input = r#"{"UserId": 1, "Home": {"City": "Oslo"}, "a": 2, "A": 3, "a.b": 4}"#;
    let fields = "UserId: int64, Home: {City: string}, a: int64, A: int64, a.b: int64";
    let query = r#"SELECT userid, t.HOME.city, a, A, "a.b", a + A AS Both, abs(USERID) FROM "IN" AS T"#;
    let expected =
        json!({"UserId": 1, "City": "Oslo", "a": 2, "A": 3, "a.b": 4, "Both": 5, "abs(USERID)": 1});
    assert_eq!(transform(fields, &bolt(query), input).rows, [expected]);
    let query = r#"SELECT userid AS USERID FROM "in""#;
    assert_eq!(transform(fields, &bolt(query), input).rows, [json!({"USERID": 1})]);
}

#[test]
fn what_hints_and_notes_for_flink_users_say_is_so() {
    let cases = [
        ("CASE WHEN n > 1 THEN 1 ELSE 0 END", "1"),
        ("n % 7", "2"),
        ("EXTRACT(HOUR FROM t)", "10"),
        ("EXTRACT(QUARTER FROM t) + EXTRACT(WEEK FROM t)", "10"),
        ("CAST((t + INTERVAL '5' MINUTE) - t AS BIGINT) / 1000000", "300"),
        (r"regexp_replace(s, '^.*?([0-9]+).*$', '\1')", "42"),
        ("date_trunc('hour', t)", "2026-03-01T10:00:00"),
        ("date_format(t, '%Y-%m-%d %H:%M:%S')", "2026-03-01 10:20:30"),
        ("CAST(round(log(n)) AS INT)", "2"),
        ("CAST(round(ln(n)) AS INT)", "5"),
        ("EXTRACT(DOW FROM t)", "0"),
    ];
    let named = cases.iter().enumerate().map(|(at, (sql, _))| format!("CAST({sql} AS VARCHAR) AS c{at}"));
    let query = format!(r#"SELECT {} FROM "in""#, named.collect::<Vec<_>>().join(", "));
    let input = r#"{"n": 100, "t": "2026-03-01T10:20:30Z", "s": "shop 42 b"}"#;
    let rows = transform("n: int64, t: timestamp, s: string", &bolt(&query), input).rows;
    for (at, (sql, expected)) in cases.into_iter().enumerate() {
        assert_eq!(rows[0][format!("c{at}")], expected, "{sql}");
    }
}

#[test]
fn an_overflow_is_a_dead_letter_and_never_wraps() {
    let input = json_lines(&[
        json!({"n": 2, "m": 2}),
        json!({"n": i64::MAX, "m": 2}),
        json!({"n": 2, "m": i32::MAX}),
    ]);
    let run = |query: &str| transform("n: int64, m: int32", &bolt(query), &input);
    let selected = run(r#"SELECT n + 1 AS n, m * m AS m FROM "in""#);
    assert_eq!((selected.dead_lines(), selected.rows), (vec![2, 3], vec![json!({"n": 3, "m": 4})]));
    assert_eq!(run(r#"SELECT m FROM "in" WHERE n * 2 > 0"#).dead_lines(), [2]);
    let summed = run(r#"SELECT sum(n) AS n FROM "in""#);
    assert!(
        !summed.dead_letters.is_empty()
            && summed.rows.iter().all(|row| row["n"].as_i64().is_none_or(|n| n > 0))
    );
}

#[test]
fn a_key_that_the_query_drops_is_still_emitted() {
    let input = json_lines(&[json!({"k": "a"}), json!({"k": "b"}), json!({"k": "a"})]);
    let rows = transform("k: string", &bolt(r#"SELECT count(*) AS n FROM "in" GROUP BY k"#), input).rows;
    assert!(
        last_rows(&rows, &["k"]).into_values().eq([json!({"n": 2, "k": "a"}), json!({"n": 1, "k": "b"})])
    );
}

#[test]
fn a_table_can_be_a_named_stream_of_a_later_bolt() {
    let bolts =
        bolt("SELECT rejected.n FROM Small.rejected") + ", small: {type: filter, from: in, where: n < 5}";
    assert_eq!(transform("n: int64", &bolts, "{\"n\": 1}\n{\"n\": 7}").rows, [json!({"n": 7})]);
}

#[test]
fn late_records_of_a_window_have_a_stream() {
    let scratch = Scratch::new();
    let at = |second: u32| json!({"at": format!("2026-01-01T00:00:{second:02}Z")});
    scratch.write("in.jsonl", json_lines(&[at(1), at(25), at(2)]));
    let manifest = "
spouts: {events: {type: file, path: in.jsonl, format: json, fields: {at: timestamp}, event_time: {field: at}}}
bolts:
  peak:
    type: sql
    query: SELECT max(n) AS n FROM (SELECT window_end, count(*) AS n
           FROM TUMBLE(TABLE events, DESCRIPTOR(at), INTERVAL '10' SECOND) GROUP BY window_end) GROUP BY window_end
sinks:
  out: {type: file, from: peak, path: out.jsonl}
  late: {type: file, from: peak.late, path: late.jsonl}
  own: {type: file, from: peak.late_events, path: own.jsonl}";
    scratch.run_manifest(manifest, &[]).succeeds();
    assert_eq!(integers(&scratch.rows("out.jsonl"), "n"), [1, 1]);
    assert_eq!([scratch.rows("late.jsonl"), scratch.rows("own.jsonl")], [[at(2)], [at(2)]]);
}

#[test]
fn a_window_on_processing_time_closes_while_the_input_is_silent() {
    let scratch = Scratch::new();
    scratch.manifest(
        "
spouts: {lines: {type: file, path: '-', format: lines}}
bolts:
  counts:
    type: sql
    query: |
      WITH stamped AS (SELECT line, PROCTIME() AS arrived FROM lines)
      SELECT count(*) AS n FROM TABLE(TUMBLE(TABLE stamped, DESCRIPTOR(arrived), INTERVAL '0.2' SECOND))
      GROUP BY window_start, window_end
      UNION ALL
      SELECT 10 * count(*) FROM TABLE(SESSION(TABLE lines, DESCRIPTOR(PROCTIME()), INTERVAL '0.2' SECOND))
      GROUP BY window_start, window_end
sinks: {out: {type: file, from: counts, path: '-'}}",
    );
    let mut running = scratch.spawn(&["run", "m.yaml"]);
    running.feed("a\nb\nc\n");
    let total = |text: String| integers(&crate::support::parse_rows(&text), "n").iter().sum::<i64>();
    running.wait_until("both windows close", |running| total(running.stdout()) == 33);
    running.close_input();
    assert_eq!(total(running.wait().succeeds().stdout), 33);
}

#[test]
fn now_is_read_as_records_pass() {
    let scratch = Scratch::new();
    scratch.manifest(
        "
spouts: {lines: {type: file, path: '-', format: lines}}
bolts: {stamped: {type: sql, query: SELECT now() AS seen FROM lines}}
sinks: {out: {type: file, from: stamped, path: '-'}}",
    );
    let mut running = scratch.spawn(&["run", "m.yaml"]);
    for lines in 1..=2 {
        running.feed("a\n");
        running.wait_until("the line is out", |running| running.stdout().lines().count() == lines);
    }
    let output = running.stdout();
    assert_ne!(output.lines().next(), output.lines().nth(1));
}

#[test]
fn the_windowed_example_runs_on_json_and_on_csv() {
    let orders = [("00:10", "a", "1.10"), ("01:02", "a", "5"), ("00:59", "a", "2.25"), ("00:58", "b", "7")];
    let as_json = |(at, shop, amount)| {
        format!("{{\"placed_at\":\"2026-01-01T09:{at}Z\",\"shop\":\"{shop}\",\"amount\":{amount}}}\n")
    };
    let as_csv = |(at, shop, amount)| format!("2026-01-01 09:{at},{shop},{amount}\n");
    let csv = "placed_at,shop,amount\n".to_owned() + &orders.map(as_csv).concat();
    for (format, input) in [("format=json", orders.map(as_json).concat()), ("format=csv", csv)] {
        let scratch = Scratch::new();
        scratch.write("in", input);
        let manifest = example("windowed-sql.yaml");
        scratch
            .run(&["run", &manifest, "--set", "input=in", "--set", "output=out", "--set", format])
            .succeeds();
        let row = |minute, shop, orders, revenue: f64| json!({"window_start": format!("2026-01-01T09:{minute}:00Z"), "shop": shop, "orders": orders, "revenue": revenue});
        assert_eq!(
            sorted(scratch.rows("out")),
            [row("00", "a", 2, 3.35), row("00", "b", 1, 7.0), row("01", "a", 1, 5.0)]
        );
    }
}
