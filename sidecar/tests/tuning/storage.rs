//! What is kept, and what happens when it cannot be.

use std::path::{Path, PathBuf};

use orientstream_sidecar::{SampleNote, Store};
use orientstream_spec::TuningMode;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, SqliteConnection};

use crate::simulation::migrations;
use crate::topologies::{BOLT, lookup};

pub fn new_file() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tuning.sqlite");
    (folder, file)
}

pub fn open(file: &Path) -> Store {
    Store::open(Some(file), &migrations("sqlite")).unwrap()
}

/// Runs `sql` on a connection of its own, and returns the first column.
pub fn query(file: &Path, sql: &'static str) -> Vec<i64> {
    use sqlx::Row;
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let options = SqliteConnectOptions::new().filename(file).create_if_missing(true);
        let mut connection = SqliteConnection::connect_with(&options).await.unwrap();
        let rows = sqlx::raw_sql(sql).fetch_all(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        rows.iter().map(|row| row.get(0)).collect()
    })
}

#[test]
fn samples_features_decisions_and_measurements_are_stored() {
    let (_folder, file) = new_file();
    let run = lookup(&[(12, 100.0)]).tuned_with(open(&file));
    assert_eq!(open(&file).recent_samples(&run.topology, 100).unwrap(), run.samples);
    assert_eq!(query(&file, "SELECT count(*) FROM samples, json_each(features)"), [4 * 12]);
    let checked = query(&file, "SELECT count(*) FROM decisions WHERE applied AND measured IS NOT NULL");
    assert_eq!(checked, [run.redeploy_times().len() as i64]);
    assert_ne!(checked, [0]);
}

#[test]
fn samples_are_stored_with_tuning_off() {
    let (_folder, file) = new_file();
    let mut simulation = lookup(&[(3, 30.0)]);
    simulation.topology.mode = TuningMode::Off;
    simulation.tuned_with(open(&file));
    assert_eq!(query(&file, "SELECT count(*) FROM samples"), [3]);
}

#[test]
fn a_restart_knows_the_costs_of_the_same_shape_only() {
    let executors_after_restart = |kind: &str| {
        let (_folder, file) = new_file();
        lookup(&[(5, 30.0)]).tuned_with(open(&file));
        let mut restarted = lookup(&[(1, 400.0)]);
        restarted.topology.operators[BOLT].kind = kind.into();
        // No block has been finished yet, so only stored samples can tell what a lookup costs.
        restarted.meddle =
            Some(Box::new(|_, sample| sample.operators[BOLT].executors.fill(Default::default())));
        restarted.tuned_with(open(&file)).configuration.parallelism["owner"]
    };
    assert!(executors_after_restart("http_lookup") > 8);
    assert_eq!(executors_after_restart("another"), 1);
}

#[test]
fn a_failing_store_is_reported_once_and_tuning_goes_on() {
    let (_folder, file) = new_file();
    let store = open(&file);
    query(&file, "DROP TABLE samples");
    let run = lookup(&[(70, 400.0)]).tuned_with(store);
    assert_eq!(run.lines("warning: tuning goes on").len(), 1);
    assert!(run.worst_p99_ms(10..70) < 1000.0);
}

#[test]
fn a_file_that_is_no_database_is_refused_and_left_alone() {
    let (_folder, file) = new_file();
    let notes = "some notes\n".repeat(100);
    std::fs::write(&file, &notes).unwrap();
    assert!(Store::open(Some(&file), &migrations("sqlite")).unwrap_err().contains("tuning.sqlite"));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), notes);
}

#[test]
fn a_database_of_format_1_opens_on_one_thread_and_is_read_on_another() {
    let (_folder, file) = new_file();
    query(&file, include_str!("../fixtures/format-1.sql"));
    let store = open(&file);
    let samples = std::thread::spawn(move || store.recent_samples(&lookup(&[]).topology, 10)).join().unwrap();
    assert_eq!(samples.unwrap().iter().map(|sample| sample.rate()).collect::<Vec<_>>(), [100.0]);
}

#[test]
fn a_note_of_format_1_is_read_and_a_later_one_is_passed_over() {
    let stored = include_str!("../fixtures/note-1.json");
    let SampleNote { topology, samples } = SampleNote::read(stored.as_bytes()).unwrap();
    assert_eq!((&*topology.name, samples[0].rate()), ("enrich", 100.0));
    let written = SampleNote { topology, samples: samples.clone() }.to_bytes();
    assert_eq!(SampleNote::read(&written).unwrap().samples, samples);
    assert!(SampleNote::read(stored.replacen("\"version\":1", "\"version\":2", 1).as_bytes()).is_none());
}
