//! Random windows over random arrival orders equal DuckDB's answer, through random redeploys.

use orientstream_runtime::Ending;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::EPOCH_MS;
use crate::support::duckdb::{difference, final_rows, query, table};
use crate::support::in_process::{force_redeploys, start};
use crate::support::{Scratch, json_lines, wait_until};

const RECORDS: usize = 1500;
const FIELDS: [(&str, &str); 6] = [
    ("t", "timestamp"),
    ("id", "int64"),
    ("k", "string"),
    ("v", "int64"),
    ("d", "decimal(9, 2)"),
    ("s", "string"),
];
/// These are combined before the shuffle, unless those of the second list are added.
const COMBINED: [(&str, &str); 6] = [
    ("n", "count(*)"),
    ("total", "sum(d)"),
    ("mean", "avg(v) FILTER (WHERE v > 0)"),
    ("low", "min(v)"),
    ("word", "max(s)"),
    ("halves", "sum(CAST(v AS DOUBLE) / 2)"),
];
const UNCOMBINED: [(&str, &str); 3] =
    [("words", "count(DISTINCT s)"), ("once", "sum(DISTINCT v)"), ("spread", "var_samp(v)")];

fn records(random: &mut ChaCha8Rng) -> Vec<Value> {
    let (keys, disorder, mut clock) = (random.random_range(1..12), random.random_range(1..600), 0);
    let record = |id| {
        clock +=
            if random.random_bool(0.01) { random.random_range(0..3000) } else { random.random_range(0..12) };
        let behind = if random.random_bool(0.3) { random.random_range(0..disorder) } else { 0 };
        let mut value = |range| random.random_bool(0.9).then(|| random.random_range(range));
        json!({
            "t": EPOCH_MS + clock - behind,
            "id": id,
            "k": value(0..keys).map(|key: i32| format!("key {key}")),
            "v": value(-9..20),
            "d": value(-5000..99_999).map(|cents| f64::from(cents) / 100.0),
            "s": value(0..30).map(|word| "ab".repeat(word as usize)),
        })
    };
    (0..RECORDS).map(record).collect()
}

/// A window's keys in the manifest, and SQL that gives each of `timed` its `window_start` and `window_end`.
fn window(kind: usize, random: &mut ChaCha8Rng, key: &str) -> (String, String) {
    let lateness = if random.random_bool(0.5) { random.random_range(1..200) } else { 0 };
    let slide: i64 = random.random_range(20..300);
    let size = if kind == 0 { slide } else { slide + random.random_range(1..6 * slide) };
    match kind {
        0 | 1 => {
            let offset = random.random_range(0..500);
            let keys = format!(
                "size: {size}ms, slide: {slide}ms, offset: {offset}ms, allowed_lateness: {lateness}ms"
            );
            let sql = format!(
                "SELECT *, epoch_ms(first) AS window_start, epoch_ms(first + {size}) AS window_end FROM (
                   SELECT *, ms - (ms - {offset}) % {slide} - back * {slide} AS first FROM timed, range(8) r(back))
                 WHERE ms < first + {size} AND first + {size} + {lateness} > watermark"
            );
            (keys, sql)
        }
        2 => {
            let gap = slide / 4;
            let sql = format!(
                "SELECT *, epoch_ms(min(ms) OVER visit) AS window_start, epoch_ms(max(ms) OVER visit + {gap}) AS window_end
                 FROM (SELECT *, count(*) FILTER (WHERE pause >= {gap}) OVER (PARTITION BY {key} ORDER BY ms, id) AS number
                   FROM (SELECT *, ms - lag(ms) OVER (PARTITION BY {key} ORDER BY ms, id) AS pause
                     FROM timed WHERE ms + {lateness} >= watermark))
                 WINDOW visit AS (PARTITION BY {key}, number)"
            );
            (format!("gap: {gap}ms, allowed_lateness: {lateness}ms"), sql)
        }
        _ => {
            let slide = slide / 20;
            let size = slide + random.random_range(0..20);
            let sql = format!(
                "SELECT *, least(window_start + {size}, records) AS window_end FROM (
                   SELECT *, nth - nth % {slide} - back * {slide} AS window_start FROM range(21) r(back), (
                     SELECT *, row_number() OVER (PARTITION BY {key} ORDER BY id) - 1 AS nth,
                       count(*) OVER (PARTITION BY {key}) AS records FROM timed))
                 WHERE window_start >= 0 AND nth < window_start + {size}"
            );
            (format!("by: count, size: {size}, slide: {slide}"), sql)
        }
    }
}

/// Runs one window of each kind, and returns the number of late records.
fn check(seed: u64) -> u64 {
    let (scratch, random) = (Scratch::new(), &mut ChaCha8Rng::seed_from_u64(seed));
    scratch.write("in.jsonl", json_lines(&records(random)));
    let delay = random.random_range(0..200);
    let load = format!(
        "{} CREATE TABLE timed AS SELECT *, t AS ms, 0 AS nothing, coalesce(max(t) OVER (
           ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) - {delay}, 0) AS watermark FROM input;",
        table("input", "in.jsonl", &[&[("t", "int64")], &FIELDS[1..]].concat())
    );
    let (mut bolts, mut sinks, mut cases) = (String::new(), String::new(), Vec::new());
    for kind in 0..4 {
        let (key, group_by) = if random.random_bool(0.8) { ("k", "k") } else { ("nothing", "") };
        let (keys, assigned) = window(kind, random, key);
        let results = COMBINED.iter().chain(&UNCOMBINED[..3 * random.random_range(0..2)]);
        let compute: String = results.clone().map(|(name, sql)| format!("{name}: '{sql}', ")).collect();
        let select: String = results.map(|(name, sql)| format!("{sql} AS {name}, ")).collect();
        let executors = random.random_range(1..=5);
        bolts += &format!(
            "  w{kind}: {{type: window, from: in, {keys}, group_by: [{group_by}], compute: {{{compute}}},
       parallelism: {{start: {executors}, max: 6}}}}
  sum{kind}: {{type: aggregate, from: w{kind}, compute: {{windows: count(*), n: sum(n)}}}}\n"
        );
        sinks += &format!(
            "  out{kind}: {{type: file, from: w{kind}, path: out{kind}.jsonl}}
  total{kind}: {{type: file, from: sum{kind}, path: total{kind}.jsonl}}\n"
        );
        if kind < 3 {
            sinks += &format!("  late{kind}: {{type: file, from: w{kind}.late, path: late{kind}.jsonl}}\n");
        }
        let answer =
            format!("SELECT window_start, window_end, {select} {group_by} FROM ({assigned}) GROUP BY ALL");
        cases.push((keys, answer, format!("SELECT id FROM timed EXCEPT SELECT id FROM ({assigned})")));
    }
    let fields: String = FIELDS.iter().map(|(name, kind)| format!("{name}: '{kind}', ")).collect();
    // The endless spout keeps the topology there to be redeployed.
    let manifest = scratch.manifest(&format!(
        "spouts:
  in: {{type: file, path: in.jsonl, format: json, fields: {{{fields}}}, rate: 5000/s,
       event_time: {{field: t, max_delay: {delay}ms}}}}
  endless: {{type: generator, dataset: ids, rate: 10/s}}
bolts:\n{bolts}sinks:\n{sinks}  read: {{type: file, from: in, path: read.jsonl}}
  rest: {{type: count, from: endless}}
blocks: {{interval: {}ms}}
tuning: {{limits: {{threads: 4}}}}",
        random.random_range(1..30)
    ));
    let topology = start(manifest, &[]);
    force_redeploys(&mut topology.handle(), 20, seed);
    wait_until("all is read", || scratch.lines_so_far("read.jsonl").lines().count() == RECORDS);
    topology.handle().stop(Ending::InputEnded);
    let outcome = topology.wait();
    assert_eq!((outcome.failure, outcome.dead_letters), (None, 0));

    for (kind, (keys, answer, late)) in cases.iter().enumerate() {
        let compare = |what: &str, found: &[Value], expected: &[Value]| {
            if let Some(difference) = difference(found, expected) {
                panic!("the {what} differ for seed {seed} and `{keys}`: {difference}");
            }
        };
        let mut rows = scratch.rows(&format!("out{kind}.jsonl"));
        rows.iter_mut().for_each(|row| _ = row.as_object_mut().unwrap().remove("window_time"));
        if keys.contains("allowed_lateness") && !keys.contains("allowed_lateness: 0ms") {
            rows = final_rows(&rows, &["window_start", "window_end", "k"]);
        }
        compare("windows", &rows, &query(&scratch, &format!("{load}{answer}")));
        let total =
            json!({"windows": rows.len(), "n": rows.iter().filter_map(|row| row["n"].as_i64()).sum::<i64>()});
        compare("totals", &final_rows(&scratch.rows(&format!("total{kind}.jsonl")), &[]), &[total]);
        if kind < 3 {
            let ids =
                scratch.rows(&format!("late{kind}.jsonl")).into_iter().map(|row| json!({"id": row["id"]}));
            compare("late records", &ids.collect::<Vec<_>>(), &query(&scratch, &format!("{load}{late}")));
        }
    }
    outcome.late_records
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn random_windows_and_arrival_orders_equal_duckdb() {
    let seeds = std::env::var("ORIENTSTREAM_TEST_SEEDS").map_or(6, |seeds| seeds.parse().unwrap());
    assert!((0..seeds).map(check).sum::<u64>() > 0);
}
