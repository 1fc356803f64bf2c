//! One suite for SQLite and PostgreSQL.

use std::time::Duration;

use orientstream_predictor::Options;
use orientstream_sidecar::{Migration, Notice, Order, Status, Store, Training};
use orientstream_spec::TuningMode;
use xtask::postgres::Postgres;

use crate::simulation::migrations;
use crate::storage::{new_file, query};
use crate::topologies::lookup;
use crate::training::{STEPS, model_of};

const NAME: &str = "enrich";

enum Database {
    Sqlite((tempfile::TempDir, std::path::PathBuf)),
    Postgres(Postgres),
}

impl Database {
    fn open_with(&self, later: &[Migration]) -> Result<Store, String> {
        match self {
            Self::Sqlite((_, file)) => Store::open(Some(file), &[&migrations("sqlite"), later].concat()),
            Self::Postgres(server) => {
                Store::connect(&server.url(), &[&migrations("postgres"), later].concat())
            }
        }
    }

    fn open(&self) -> Store {
        self.open_with(&[]).unwrap()
    }

    /// The first column, through a client of the test's own.
    fn query(&self, sql: &'static str) -> Vec<i64> {
        match self {
            Self::Sqlite((_, file)) => query(file, sql),
            Self::Postgres(server) => {
                server.query(sql).unwrap().lines().map(|it| it.parse().unwrap()).collect()
            }
        }
    }
}

macro_rules! on_both {
    ($($case:ident),* $(,)?) => {
        mod sqlite {
            $(#[test]
            fn $case() {
                super::$case(&super::Database::Sqlite(super::new_file()));
            })*
        }
        mod postgres {
            $(#[test]
            #[ignore = "starts PostgreSQL"]
            fn $case() {
                super::$case(&super::Database::Postgres(super::Postgres::start().unwrap()));
            })*
        }
    };
}

on_both!(
    a_run_is_read_back_whole,
    orders_and_holds_reach_a_sidecar,
    models_are_promoted_and_rolled_back,
    samples_are_thinned_with_age,
    history_is_kept_as_text_and_purged_by_topology,
    a_newer_store_is_refused,
);

fn a_run_is_read_back_whole(database: &Database) {
    let run = lookup(&[(12, 100.0)]).tuned_with(database.open());
    let store = database.open();
    assert_eq!(store.recent_samples(&run.topology, 100).unwrap(), run.samples);
    assert_eq!(store.topologies().unwrap(), [NAME]);
    let decisions = store.decisions(NAME, i64::MAX, 99).unwrap();
    assert!(!decisions.is_empty() && decisions.len() == run.redeploy_times().len());
    assert!(decisions.iter().all(|it| it.status == Status::Applied && it.measured.is_some()));
    assert_eq!(decisions[0].decision.to, run.configuration);
    assert!(store.decision("another", decisions[0].id).unwrap().is_none());
}

fn orders_and_holds_reach_a_sidecar(database: &Database) {
    let (mut simulation, operator) = (lookup(&[(20, 400.0)]), database.open());
    simulation.topology.mode = TuningMode::Recommend;
    simulation.meddle = Some(Box::new(move |_, sample| {
        if sample.at_seconds as u32 == 15 {
            let waiting = operator.decisions(NAME, i64::MAX, 1).unwrap().remove(0);
            operator.give_order(NAME, Order::Approve(waiting.id)).unwrap();
        }
    }));
    let (run, store) = (simulation.tuned_with(database.open()), database.open());
    assert_eq!(run.redeploy_times().len(), 1);
    assert!(store.answer_to(1).unwrap().unwrap().is_ok() && !store.withdraw_order(1).unwrap());
    assert_eq!(
        database.query("SELECT count(*) FROM decisions WHERE status = 'approved' AND applied = 1"),
        [1]
    );
    assert!(store.withdraw_order(store.give_order(NAME, Order::Rollback).unwrap()).unwrap());

    store.hold(NAME, Duration::from_secs(7200)).unwrap();
    assert!(store.hold_left(NAME).unwrap().unwrap() > Duration::from_secs(3600));
    store.hold(NAME, Duration::ZERO).unwrap();
    assert_eq!(store.hold_left(NAME).unwrap(), None);
}

fn models_are_promoted_and_rolled_back(database: &Database) {
    lookup(&STEPS).tuned_with(database.open());
    let store = database.open();
    let (trials, model) = (store.trials(NAME, Some(3600)).unwrap(), model_of(&store));
    assert!(!store.add_trial(NAME, Some(trials[0].recorded_at), &trials[0].trial).unwrap());
    assert!(store.add_trial(NAME, Some(5), &trials[0].trial).unwrap());
    assert_eq!(
        [Some(3600), None].map(|age| store.trials(NAME, age).unwrap().len()),
        [trials.len(), trials.len() + 1]
    );

    let training =
        Training { method: Options::default().method, seed: 1, trials: trials.len(), last_trial: 0 };
    let versions = [(); 2].map(|()| store.add_model(NAME, &model, &training).unwrap());
    let current = || store.current_model(NAME).unwrap().map(|it| it.version);
    assert_eq!((versions, current()), ([1, 2], None));
    versions.iter().for_each(|version| store.promote(NAME, *version).unwrap());
    assert_eq!(current(), Some(2));
    store.demote(NAME, 2).unwrap();
    assert_eq!(current(), Some(1));
    assert_eq!(serde_json::json!(store.model(NAME, 1).unwrap()), serde_json::json!(model));
}

fn samples_are_thinned_with_age(database: &Database) {
    let store = database.open();
    // One every 20 s: for two hours a week ago, and for the last six hours.
    database.query(
        "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 1439)
         INSERT INTO samples (topology, shape, recorded_at, sample, features)
         SELECT name, '', unixepoch() / 3600 * 3600 + i * 20 - CASE WHEN i < 360 THEN 604800 ELSE 28800 END, '', ''
         FROM n, (SELECT 'enrich' AS name UNION SELECT 'another') AS names ORDER BY i",
    );
    store.prune(NAME).unwrap();
    let kept = database.query(
        "SELECT count(*) FROM samples GROUP BY topology, recorded_at > unixepoch() - 86400
         ORDER BY topology, min(recorded_at)",
    );
    // One an hour; one a minute, and then the latest 900 whole.
    assert_eq!(kept, [360, 1080, 2, 180 / 3 + 900]);
}

fn history_is_kept_as_text_and_purged_by_topology(database: &Database) {
    let (store, awkward) = (database.open(), "x'); DROP TABLE notices; -- ü 🙂");
    for topology in [NAME, awkward] {
        for at in 0..6 {
            store.put_entry(topology, "rate", at * 10, &0).unwrap();
            store.put_entry(topology, "rate", at * 10, &at).unwrap();
        }
        for (at, kind) in [(1, "alarm"), (2, "cleared"), (3, "alarm")] {
            store
                .add_notice(topology, &Notice { at, kind: kind.into(), message: format!("{awkward}\0") })
                .unwrap();
        }
    }
    store.thin_entries(awkward, "rate", 40, Some(20)).unwrap();
    store.purge(NAME).unwrap();
    assert_eq!(store.entries::<i64>(awkward, "rate", 0).unwrap(), [0, 2, 4, 5]);
    let times =
        |kind, limit| Vec::from_iter(store.notices(awkward, kind, 0, limit).unwrap().iter().map(|it| it.at));
    assert_eq!([times(Some("alarm"), 9), times(None, 2)], [[1, 3], [2, 3]]);
    assert!(store.notices(awkward, None, 3, 1).unwrap()[0].message.starts_with(awkward));
    assert!(store.entries::<i64>(NAME, "rate", 0).unwrap().is_empty());
    assert!(store.notices(NAME, None, 0, 9).unwrap().is_empty());
}

fn a_newer_store_is_refused(database: &Database) {
    let future = Migration { version: 99, description: "future", sql: "CREATE TABLE future (id INTEGER)" };
    drop(database.open_with(&[future]).unwrap());
    let error = database.open_with(&[]).unwrap_err();
    assert!(error.contains("was written by a newer") && error.contains("format 99"), "{error}");
}

#[test]
#[ignore = "starts PostgreSQL"]
fn a_wrong_password_is_refused_without_being_shown() {
    let server = Postgres::start().unwrap();
    let error =
        Store::connect(&server.url().replace(xtask::postgres::PASSWORD, "guessed"), &migrations("postgres"))
            .unwrap_err();
    assert!(error.contains("password authentication failed") && !error.contains("guessed"), "{error}");
}

#[test]
#[ignore = "starts PostgreSQL"]
fn a_postgres_store_of_format_1_opens_whole() {
    let server = Postgres::start().unwrap();
    server.query(include_str!("../fixtures/postgres-1.sql")).unwrap();
    let store = Database::Postgres(server);
    let store = store.open();
    let samples = store.recent_samples(&lookup(&[]).topology, 10).unwrap();
    assert_eq!(Vec::from_iter(samples.iter().map(|sample| sample.rate())), [100.0]);
    assert_eq!(store.decisions(NAME, i64::MAX, 9).unwrap()[0].status, Status::Applied);
}
