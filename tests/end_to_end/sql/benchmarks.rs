//! TPC-H Q3 and the Nexmark queries in `topologies/` give DuckDB's answers.

use std::path::Path;
use std::time::Duration;

use orientstream_datasets::Dataset;

use super::harness::{answer, finish, finish_with_redeploys, for_duckdb, operators};
use crate::support::in_process::start;
use crate::support::{Scratch, duckdb, generate_scaled};

/// Writes the data sets, and returns the statements that load them.
fn write(scratch: &Scratch, datasets: &[Dataset], scale: f64) -> String {
    let load = |dataset: &Dataset| {
        let file = format!("{}.jsonl", dataset.name());
        scratch.write(&file, generate_scaled(*dataset, scale));
        duckdb::table(dataset.name(), &file, dataset.fields().unwrap())
    };
    datasets.iter().map(load).collect()
}

fn topology(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("topologies").join(name)).unwrap()
}

fn query_in(manifest: &str) -> String {
    for_duckdb(manifest.split_once("query: |").unwrap().1.split_once("\nsinks:").unwrap().0)
}

/// Runs `manifest` beside its inputs with one executor, with three, and through redeploys.
fn check(scratch: &Scratch, name: &str, statements: &str) {
    let expected = duckdb::query(scratch, statements);
    assert!(!expected.is_empty(), "{name} has nothing to compare");
    for parallelism in ["1", "3", "{max: 4}"] {
        let written = topology(name);
        let (before, rest) = written.split_once("\nbolts:").unwrap();
        let (bolts, sinks) = rest.split_once("\nsinks:").unwrap();
        let bolts = bolts.replace("\n    type:", &format!("\n    parallelism: {parallelism}\n    type:"));
        let path = scratch.write("m.yaml", format!("{before}\nbolts:{bolts}\nsinks:{sinks}"));
        let output = scratch.write("out.jsonl", "");
        let mut set = vec![("output".to_owned(), output.display().to_string())];
        for input in
            Dataset::ALL.iter().map(|it| it.name()).filter(|it| written.contains(&format!("${{{it}}}")))
        {
            set.push((input.to_owned(), scratch.path(&format!("{input}.jsonl")).display().to_string()));
        }
        let set: Vec<(&str, &str)> =
            set.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let (operators, running) = (operators(&path), start(&path, &set));
        match parallelism.starts_with('{') {
            true => _ = finish_with_redeploys(running, Duration::from_millis(20)),
            false => finish(running),
        }
        let sink = operators.last().unwrap()["id"].as_str().unwrap();
        let found = answer(&operators, sink, scratch.rows("out.jsonl"), &expected);
        if let Some(difference) = duckdb::difference(&found, &expected) {
            panic!("{name} at parallelism {parallelism}: {difference}");
        }
    }
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn tpch_q3_as_sql_and_as_bolts() {
    let scale = std::env::var("ORIENTSTREAM_TPCH_SCALE").map_or(0.01, |scale| scale.parse().unwrap());
    let scratch = Scratch::new();
    let tables = write(&scratch, &[Dataset::Customer, Dataset::Orders, Dataset::Lineitem], scale);
    let statements = tables + &query_in(&topology("tpch-q3-sql.yaml"));
    check(&scratch, "tpch-q3-sql.yaml", &statements);
    check(&scratch, "tpch-q3.yaml", &statements);
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn nexmark() {
    let scratch = Scratch::new();
    // The stateless queries copy every bid, so they get fewer. The others need a few windows.
    for (scale, numbers) in [(0.003, &[0, 1][..]), (0.025, &[2, 3, 5, 7, 8])] {
        let tables = write(&scratch, &[Dataset::Person, Dataset::Auction, Dataset::Bid], scale);
        for number in numbers {
            let name = format!("nexmark/q{number}.yaml");
            check(&scratch, &name, &format!("{tables}{}", query_in(&topology(&name))));
        }
    }
}
