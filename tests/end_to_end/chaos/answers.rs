//! What each output topic must hold, by plain recomputation from the input topics.

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::DateTime;
use serde_json::Value;

use super::checker::{History, Row, Verdict};
use super::job::Job;
use crate::support::broker::{Record, Topic};
use crate::support::{count_words, parse_rows};

type Answer = BTreeMap<String, i64>;

const SLIDE_MS: i64 = 2000;
const SLIDES_IN_A_WINDOW: i64 = 5;
const Q3_DATE: &str = "1995-03-15";
const Q3_KEY: [&str; 3] = ["l_orderkey", "o_orderdate", "o_shippriority"];

/// `inputs` has the lines of each spout, and `results` a topic for each of the job's.
pub fn check(job: Job, inputs: &[String], copy: &Topic, results: &[Topic]) -> Vec<Verdict> {
    let verdict = |topic: &Topic, history, answer: &Answer, read: &dyn Fn(&Record) -> Row| {
        Verdict::of(&topic.name, history, topic.consume_all().iter().map(read), answer)
    };
    let lines: Answer = inputs.iter().flat_map(|it| it.lines()).map(|line| (line.to_owned(), 1)).collect();
    let copied = |record: &Record| (String::from_utf8(record.value.clone().unwrap()).unwrap(), Some(1));
    let mut verdicts = vec![verdict(copy, History::Once, &lines, &copied)];
    match job {
        Job::WordCount => {
            let read = |record: &Record| updated(record, &["word"], |row| row["count"].as_i64().unwrap());
            verdicts.push(verdict(&results[0], History::Rising, &count_words(&inputs[0]), &read));
        }
        Job::Windows => verdicts.push(verdict(&results[0], History::Once, &windows(&inputs[0]), &window_row)),
        Job::Q3 => {
            let read = |record: &Record| updated(record, &Q3_KEY, |row| units(&row["revenue"], 1e4));
            let revenues = revenues([0, 1, 2].map(|table| parse_rows(&inputs[table])));
            verdicts.push(verdict(&results[0], History::Rising, &revenues, &read));
            verdicts.push(verdict(&results[1], History::RisingWhileRanked, &top_ten(&revenues), &read));
        }
    }
    verdicts
}

fn json(bytes: &Option<Vec<u8>>) -> Option<Value> {
    bytes.as_ref().map(|bytes| serde_json::from_slice(bytes).unwrap())
}

fn updated(record: &Record, key_fields: &[&str], number: impl Fn(&Value) -> i64) -> Row {
    let key = json(&record.key).unwrap();
    let part = |field: &&str| key[field].as_str().map_or_else(|| key[field].to_string(), str::to_owned);
    (key_fields.iter().map(part).collect::<Vec<_>>().join("/"), json(&record.value).as_ref().map(number))
}

/// A decimal as a whole number of its smallest unit.
fn units(decimal: &Value, in_one: f64) -> i64 {
    (decimal.as_f64().unwrap_or_else(|| decimal.as_str().unwrap().parse().unwrap()) * in_one).round() as i64
}

fn window_row(record: &Record) -> Row {
    let row = json(&record.value).unwrap();
    let start =
        DateTime::parse_from_rfc3339(row["window_start"].as_str().unwrap()).unwrap().timestamp_millis();
    (format!("{start}/{}", row["word"].as_str().unwrap()), Some(row["count"].as_i64().unwrap()))
}

fn windows(input: &str) -> Answer {
    let mut slides: HashMap<i64, String> = HashMap::new();
    for row in parse_rows(input) {
        let slide = slides.entry(row["time"].as_i64().unwrap() / SLIDE_MS).or_default();
        slide.extend([row["line"].as_str().unwrap(), " "]);
    }
    let mut counts = Answer::new();
    for (slide, text) in slides {
        for (word, count) in count_words(&text) {
            for back in 0..SLIDES_IN_A_WINDOW {
                *counts.entry(format!("{}/{word}", (slide - back) * SLIDE_MS)).or_default() += count;
            }
        }
    }
    counts
}

fn revenues([customers, orders, items]: [Vec<Value>; 3]) -> Answer {
    let builders = customers.iter().filter(|customer| customer["c_mktsegment"] == "BUILDING");
    let builders: HashSet<&Value> = builders.map(|customer| &customer["c_custkey"]).collect();
    let placed = orders.iter().filter(|order| {
        builders.contains(&order["o_custkey"]) && order["o_orderdate"].as_str().unwrap() < Q3_DATE
    });
    let placed: HashMap<&Value, &Value> = placed.map(|order| (&order["o_orderkey"], order)).collect();
    let mut revenues = Answer::new();
    for item in items.iter().filter(|item| item["l_shipdate"].as_str() > Some(Q3_DATE)) {
        let Some(order) = placed.get(&item["l_orderkey"]) else { continue };
        let date = order["o_orderdate"].as_str().unwrap();
        let key = format!("{}/{date}/{}", order["o_orderkey"], order["o_shippriority"]);
        *revenues.entry(key).or_default() +=
            units(&item["l_extendedprice"], 100.0) * (100 - units(&item["l_discount"], 100.0));
    }
    revenues
}

fn top_ten(revenues: &Answer) -> Answer {
    let mut ranked: Vec<_> = revenues.clone().into_iter().collect();
    ranked.sort_by_cached_key(|(key, revenue)| (-revenue, key.split('/').nth(1).map(str::to_owned)));
    ranked.into_iter().take(10).collect()
}
