//! The built-in data sets, through the `generate` command and the generator spout.

use orientstream_datasets::Dataset;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::broker::{Topic, brokers};
use crate::support::{Scratch, duckdb, generate, generate_scaled, parse_rows, sorted};

#[test]
fn every_listed_data_set_has_its_declared_fields_in_the_command_and_the_spout() {
    let scratch = Scratch::new();
    let listed: Vec<Value> = serde_json::from_str(&scratch.run(&["generate", "--json"]).stdout).unwrap();
    assert_eq!(listed.len(), Dataset::ALL.len());
    for dataset in listed.iter().filter(|dataset| dataset["fields"].is_object()) {
        let name = dataset["name"].as_str().unwrap();
        let written = parse_rows(&scratch.run(&["generate", name, "--count", "300"]).succeeds().stdout);
        let names = |row: &Value| row.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
        assert_eq!((written.len(), names(&written[0])), (300, names(&dataset["fields"])));
        let manifest = format!(
            "spouts: {{in: {{type: generator, dataset: {name}, count: 300}}}}\n\
             sinks: {{out: {{type: file, from: in, path: '-'}}}}"
        );
        duckdb::assert_same_rows(
            &parse_rows(&scratch.run_manifest(&manifest, &[]).succeeds().stdout),
            &written,
        );
    }
}

#[test]
fn a_file_with_content_is_replaced_only_on_request() {
    let scratch = Scratch::new();
    scratch.write("a", "precious\n".repeat(1000));
    let command = ["generate", "sensors", "--count", "9", "--seed", "4", "--keys", "2", "--out", "a"];
    scratch.run(&command).exits_with(2).says("--overwrite");
    assert_eq!(scratch.read("a"), "precious\n".repeat(1000));
    scratch.run(&[&command[..], &["--overwrite"]].concat()).succeeds().says("records written: 9");
    assert_eq!(scratch.read("a"), generate(Dataset::Sensors, 4, Some(2), 9));
}

#[test]
fn what_cannot_be_honoured_is_refused_before_anything_is_written() {
    let scratch = Scratch::new();
    for (flags, message) in [
        ("bids", "Did you mean `bid`?"),
        ("bid", "has no end"),
        ("logs --scale 1", "only the data sets of TPC-H and Nexmark"),
        ("orders --scale 0", "must be from 0.001"),
        ("orders --seed 3", "always the same"),
        ("ids --rate 0/s", "above 0"),
    ] {
        let command = format!("generate {flags} --out a");
        scratch.run(&command.split(' ').collect::<Vec<_>>()).exits_with(2).says(message);
        assert!(!scratch.path("a").exists());
    }
}

#[test]
fn a_paced_data_set_runs_until_a_signal_and_ends_on_a_whole_record() {
    let scratch = Scratch::new();
    let mut running = scratch.spawn(&["generate", "ids", "--rate", "200/s", "--out", "a"]);
    running.wait_until("there are records", |_| scratch.lines_so_far("a").lines().count() >= 5);
    running.signal(Signal::INT);
    running.wait().succeeds();
    let text = scratch.read("a");
    assert_eq!(text, generate(Dataset::Ids, 0, None, text.lines().count()));
}

#[test]
fn tpch_has_the_rows_that_the_standard_gives() {
    let tables = [Dataset::Customer, Dataset::Orders, Dataset::Lineitem].map(|it| generate_scaled(it, 0.001));
    assert_eq!(tables.each_ref().map(|table| table.lines().count()), [150, 1500, 6005]);
    let first = &parse_rows(&tables[0])[0];
    assert_eq!([&first["c_acctbal"], &first["c_mktsegment"]], [&json!(711.56), &json!("BUILDING")]);
}

#[test]
fn the_kinds_of_nexmark_event_are_one_stream() {
    let [people, auctions, bids] =
        [Dataset::Person, Dataset::Auction, Dataset::Bid].map(|it| parse_rows(&generate_scaled(it, 0.005)));
    assert_eq!([people.len(), auctions.len(), bids.len()], [100, 300, 4600]);
    for (rows, field, others) in [(&bids, "auction", &auctions), (&auctions, "seller", &people)] {
        // By design, a few name what does not exist yet.
        let known = rows.iter().filter(|row| others.iter().any(|other| other["id"] == row[field]));
        assert!(known.count() * 100 > rows.len() * 95);
        assert!(rows.is_sorted_by_key(|row| row["date_time"].as_str()));
        assert!(rows.last().unwrap()["date_time"].as_str().unwrap().starts_with("2026-01-01T00:00:04.9"));
    }
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_topic_gets_every_record() {
    let (scratch, topic, brokers) = (Scratch::new(), Topic::fresh("generate", 3), brokers());
    let to = |topic: &str| {
        scratch.run(&["generate", "logs", "--count", "5000", "--brokers", &brokers, "--topic", topic])
    };
    to(&topic.name).succeeds();
    assert_eq!(sorted(topic.rows()), sorted(parse_rows(&generate(Dataset::Logs, 0, None, 5000))));
    to("no-such-topic").exits_with(1).says("does not exist");
}
