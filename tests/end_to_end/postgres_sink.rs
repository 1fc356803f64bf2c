//! The `postgres` sink, on a real server of each test's own.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::json;
use xtask::kafka::make_certificates;
use xtask::postgres::{PASSWORD, Postgres};

use crate::exactly_once::{
    AT_LEAST_ONCE, FAST, RECORDS, SLOW, kill_at, kill_everywhere, numbers, wake_after_take_over,
};
use crate::support::{Finished, Scratch, json_lines, wait_until};

/// Every number is a new row of `log`. `totals` is updated, and `small` loses each row again.
struct Job {
    server: Postgres,
    scratch: Scratch,
}

impl Job {
    fn new() -> Self {
        let (server, scratch) = (Postgres::start().unwrap(), Scratch::new());
        let sink =
            |table: &str| format!("{table}_table: {{type: postgres, url: '{}', table: {table}", server.url());
        let manifest = format!(
            "version: 1\nname: test\n{}
bolts:
  digits: {{type: select, from: in, compute: {{digit: n % 10}}}}
  totals: {{type: aggregate, from: digits, group_by: digit, compute: {{records: count(*)}}}}
  small: {{type: filter, from: totals, where: records < 100 OR digit = 7}}
sinks:\n  {}, from: in}}\n  {}, from: totals}}\n  {}, from: small}}",
            numbers(&scratch),
            sink("log"),
            sink("totals"),
            sink("small")
        );
        scratch.write("topology.yaml", manifest);
        Self { server, scratch }
    }

    fn ask(&self, sql: &str) -> String {
        self.server.query(sql).unwrap().trim().to_owned()
    }

    fn logged(&self) -> i64 {
        self.server.query("SELECT count(*) FROM log").map_or(0, |count| count.trim().parse().unwrap())
    }

    fn assert_nothing_is_repeated_or_left_out(&self) {
        let check = "SELECT count(*) = count(DISTINCT n), count(*) = coalesce(max(n) + 1, 0) FROM log";
        assert_eq!(self.ask(check), "t|t");
    }

    #[track_caller]
    fn assert_finishes(&self) {
        self.scratch.run(&FAST).succeeds();
        self.assert_nothing_is_repeated_or_left_out();
        assert_eq!(self.logged(), RECORDS);
        let totals = Vec::from_iter((0..10).map(|digit| format!("{digit}|{}", RECORDS / 10)));
        assert_eq!(self.ask("SELECT * FROM totals ORDER BY digit"), totals.join("\n"));
        assert_eq!(self.ask("SELECT * FROM small"), totals[7]);
    }
}

#[test]
#[ignore = "needs PostgreSQL: run cargo xtask test"]
fn tables_are_exact_through_kills_at_every_step() {
    let job = Job::new();
    kill_at(&job.scratch, &[], "published", 1);
    kill_everywhere(&job.scratch, 6, || job.assert_nothing_is_repeated_or_left_out());
    assert!(job.logged() > 0);
    job.assert_finishes();
    job.assert_finishes();
}

#[test]
#[ignore = "needs PostgreSQL: run cargo xtask test"]
fn a_crash_of_the_server_and_a_process_that_wakes_after_a_take_over_repeat_nothing() {
    let mut job = Job::new();
    let mut running = job.scratch.spawn(&SLOW);
    running.wait_until("rows arrive", |_| job.logged() > 0);
    job.server.kill();
    running.wait_until("it raises an alarm", |it| it.stderr().contains("the stream waits"));
    job.server.resume().unwrap();
    running.wait_until("it recovers", |it| it.stderr().contains("answers again"));
    running.signal(Signal::INT);
    assert!(!running.wait().succeeds().stderr.contains(PASSWORD));
    job.assert_nothing_is_repeated_or_left_out();

    wake_after_take_over(&job.scratch, "decided", || job.logged() as usize);
    job.assert_finishes();
}

#[test]
#[ignore = "needs PostgreSQL: run cargo xtask test"]
fn pending_rows_outlast_another_guarantee_and_a_lost_table_is_noticed() {
    let job = Job::new();
    kill_at(&job.scratch, &[], "decided", 6);
    let before = job.logged();
    kill_at(&job.scratch, &AT_LEAST_ONCE, "barrier", 1);
    assert!(job.logged() > before);
    job.assert_finishes();

    for (damage, sink) in [
        ("DROP TABLE totals", "totals_table"),
        ("DELETE FROM orientstream_progress WHERE writer LIKE '%/log_table'", "log_table"),
    ] {
        job.ask(damage);
        job.scratch
            .run(&FAST)
            .exits_with(1)
            .says(&format!("`{sink}`"))
            .says("may lack rows that were committed");
        job.scratch.run(&[&FAST[..], &["--drop-state", sink]].concat()).succeeds();
    }
}

/// Copies `in.jsonl`. `keys` are the sink's.
#[test]
#[ignore = "needs PostgreSQL: run cargo xtask test"]
fn a_progress_table_of_format_1_is_used_and_a_later_row_is_refused() {
    let job = Job::new();
    job.ask(
        "CREATE TABLE orientstream_progress \
         (writer text PRIMARY KEY, version integer NOT NULL, epoch bigint, number bigint)",
    );
    kill_at(&job.scratch, &[], "committed", 3);
    let noted = "SELECT version, split_part(writer, '/', 3) FROM orientstream_progress WHERE number > 0";
    assert!(job.ask(noted).lines().any(|row| row == "1|log_table"), "{}", job.ask(noted));
    job.ask("UPDATE orientstream_progress SET version = 2");
    job.scratch.run(&FAST).exits_with(1).says("has version 2");
    job.ask("UPDATE orientstream_progress SET version = 1");
    job.assert_finishes();
}

fn copy(scratch: &Scratch, fields: &str, keys: &str) -> Finished {
    let body = format!(
        "spouts: {{in: {{type: file, path: in.jsonl, format: json, fields: {{{fields}}}}}}}
sinks: {{out: {{type: postgres, from: in, {keys}}}}}"
    );
    scratch.run_manifest(&body, &[])
}

#[test]
#[ignore = "needs PostgreSQL: run cargo xtask test"]
fn values_stay_values_and_a_row_that_is_refused_costs_only_itself() {
    let (server, scratch) = (Postgres::start().unwrap(), Scratch::new());
    let (url, sly) = (format!("url: '{}'", server.url()), "'); DROP TABLE kept; -- $1 \\ \"");
    server.query("CREATE TABLE kept (id int PRIMARY KEY, name varchar(5) NOT NULL, tags int[], note text DEFAULT 'own')").unwrap();

    let row = json!({
        "a\"; b": sly, "bytes": "\\x0é", "n": i64::MAX, "x": "NaN", "price": "1234567890123456789.01", "yes": true,
        "day": "1969-12-31", "at": "2024-01-31T08:00:00.000001Z", "list": [{"k": sly}]
    });
    scratch.write("in.jsonl", json_lines(&[json!({"a\"; b": sly, "n": 1}), row, json!({"n": 2})]));
    let fields = "'a\"; b': string, bytes: bytes, n: int64, x: float64, price: 'decimal(21, 2)', yes: bool, day: date, \
                  at: timestamp, list: [{k: string}]";
    let run = copy(&scratch, fields, &format!("{url}, table: 'public.\"Odd; name\"', key: 'a\"; b'"));
    run.succeeds().says("its key `a\\\"; b` is null").says("in.jsonl:3");
    let stored = r#"SELECT "a""; b", encode(bytes, 'hex'), n, x, price, yes, day, at AT TIME ZONE 'UTC', list->0->>'k' FROM "Odd; name""#;
    let expected = format!(
        "{sly}|5c7830c3a9|{}|NaN|1234567890123456789.01|t|1969-12-31|2024-01-31 08:00:00.000001|{sly}\n",
        i64::MAX
    );
    assert_eq!(server.query(stored).unwrap(), expected);

    let mut rows = Vec::from_iter((0..1000).map(|id| json!({"ID": id, "name": "ok", "tags": [id]})));
    rows.extend([json!({"ID": 1, "name": "too long"}), json!({"ID": 2}), json!({"ID": 3, "name": "\0"})]);
    rows.extend([json!({"ID": 1i64 << 40, "name": "far"}), json!({"ID": 4, "name": "new"})]);
    scratch.write("in.jsonl", json_lines(&rows));
    let fields = "ID: int64, name: string, tags: [int32]";
    copy(&scratch, fields, &format!("{url}, table: Kept, key: id"))
        .succeeds()
        .says("kept in `orientstream_rejects`");
    let kept = server.query("SELECT *, (SELECT count(*) FROM kept) FROM kept WHERE id IN (1, 4) ORDER BY id");
    assert_eq!(kept.unwrap(), "1|ok|{1}|own|1000\n4|new||own|1000\n");
    let rejects = server
        .query("SELECT target, substring(record FROM '[0-9]+'), left(reason, 14) FROM orientstream_rejects");
    assert_eq!(
        rejects.unwrap(),
        "kept|1|value too long\nkept|2|null value in \nkept|3|unsupported Un\nkept|1099511627776|value \"1099511\n"
    );

    copy(&scratch, "id: int64, age: int32", &format!("{url}, table: kept"))
        .exits_with(1)
        .says("has no column `age`");
    copy(&scratch, fields, &format!("{url}, table: kept, key: name"))
        .exits_with(1)
        .says("a unique index on the sink's key");
    copy(&scratch, fields, &format!("{url}, table: 'a; DROP TABLE kept'"))
        .exits_with(1)
        .says("not a valid identifier");
    assert_eq!(server.query("SELECT count(*) FROM kept").unwrap(), "1000\n");
}

#[test]
#[ignore = "needs PostgreSQL: run cargo xtask test"]
fn a_table_that_would_refuse_every_row_stops_the_run_at_its_start() {
    let (server, scratch) = (Postgres::start().unwrap(), Scratch::new());
    let run = |fields: &str, table: &str| {
        copy(&scratch, fields, &format!("url: '{}', table: {table}", server.url()))
    };
    scratch
        .write("in.jsonl", json_lines(&[json!({"n": 2, "doc": r#"{"a":7}"#}), json!({"n": 3, "doc": "{"})]));
    let tables = "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, n int NOT NULL, doc jsonb); \
                  CREATE TABLE filled (n int NOT NULL, doc text); \
                  CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.n = 1; RETURN NEW; END'; \
                  CREATE TRIGGER fill BEFORE INSERT ON filled FOR EACH ROW EXECUTE FUNCTION fill()";
    server.query(tables).unwrap();
    run("n: float64", "t").exits_with(1).says("has `n` as integer, and the field is double precision");
    run("doc: string", "t").exits_with(1).says("needs a value for its column `n`");
    run("n: int64, id: int64", "t").exits_with(1).says("or leave it out");
    run("xmin: int64", "new").exits_with(1).says("rename that field");
    run("n: int64", "my-table").exits_with(1).says("put double quotes");

    run("doc: string", "filled").succeeds();
    assert_eq!(server.query("SELECT sum(n) FROM filled").unwrap(), "2\n");
    run("n: int64, doc: string", "t").succeeds().says("invalid input syntax for type json");
    assert_eq!(server.query("SELECT n, doc->'a' FROM t").unwrap(), "2|7\n");
}

#[test]
#[ignore = "needs PostgreSQL: run cargo xtask test"]
fn a_character_that_the_database_lacks_costs_only_its_row() {
    let (server, scratch) = (Postgres::start().unwrap(), Scratch::new());
    server.query("CREATE DATABASE postgres_latin ENCODING 'LATIN1' TEMPLATE template0").unwrap();
    scratch.write("in.jsonl", json_lines(&[json!({"name": "5€"}), json!({"name": "Zoë"})]));
    copy(&scratch, "name: string", &format!("url: '{}_latin', table: t", server.url()))
        .succeeds()
        .says("kept in `orientstream_rejects`: 1.");
}

#[test]
#[ignore = "needs PostgreSQL: run cargo xtask test"]
fn pending_rows_that_cannot_be_written_are_dropped_only_on_request() {
    let job = Job::new();
    kill_at(&job.scratch, &[], "decided", 6);
    let last = job.logged();
    job.ask(
        "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE internal_error; END'; \
         CREATE TRIGGER fail BEFORE INSERT ON log FOR EACH ROW EXECUTE FUNCTION fail()",
    );
    // After one run, the checkpoint is sure to have rows that the next cannot get past.
    job.scratch.run(&FAST).exits_with(1).says("internal_error");
    job.scratch.run(&FAST).exits_with(1).says("does not open table `log`");
    let dropping = job.scratch.run(&[&FAST[..], &["--drop-state", "log_table"]].concat());
    assert!(dropping.stderr.contains("its last commit is dropped"), "{}", dropping.stderr);
    assert_eq!(job.logged(), last);
}

#[test]
#[ignore = "needs PostgreSQL: run cargo xtask test"]
fn a_wrong_password_or_certificate_says_which() {
    let (server, scratch) = (Postgres::start().unwrap(), Scratch::new());
    scratch.write("in.jsonl", "{\"n\":1}\n");
    make_certificates(&scratch.path("")).unwrap();
    let run = |url: &str, keys: &str| copy(&scratch, "n: int64", &format!("url: '{url}', table: t{keys}"));
    let (url, wrong) = (server.url(), server.url().replace(PASSWORD, "a-wrong-guess"));
    assert!(
        !run(&wrong, "")
            .exits_with(1)
            .says("the user or the password is wrong")
            .stderr
            .contains("a-wrong-guess")
    );
    run(&wrong, &format!(", password: {PASSWORD}")).succeeds();
    run(&url, ", tls: true").exits_with(1).says("does not support TLS");

    let data = PathBuf::from(server.query("SHOW data_directory").unwrap().trim());
    for (from, to) in [("server.pem", "server.crt"), ("server.key", "server.key"), ("ca.pem", "ca.pem")] {
        fs::copy(scratch.path(from), data.join(to)).unwrap();
        fs::set_permissions(data.join(to), fs::Permissions::from_mode(0o600)).unwrap();
        chown(data.join(to), Some(data.metadata().unwrap().uid()), None).unwrap();
    }
    for statement in
        ["ALTER SYSTEM SET ssl = on", "ALTER SYSTEM SET ssl_ca_file = 'ca.pem'", "SELECT pg_reload_conf()"]
    {
        server.query(statement).unwrap();
    }
    wait_until("it has TLS", || server.query("SHOW ssl").unwrap() == "on\n");
    let identity = |certificate: &str, key: &str| {
        format!(", tls: {{ca: ca.pem, certificate: {certificate}.pem, key: {key}.key}}")
    };
    run(&url, &identity("client", "client")).succeeds();
    run(&url, ", tls: {ca: stranger.pem}").exits_with(1).says("the server's certificate is not trusted");
    run(&url, &identity("stranger", "stranger")).exits_with(1).says("does not accept our certificate");
    run(&url, &identity("client", "stranger")).exits_with(1).says("its key the certificate's");
    assert_eq!(server.query("SELECT count(*) FROM t").unwrap(), "2\n");
}

#[test]
fn what_cannot_work_is_refused_without_a_connection() {
    let scratch = Scratch::new();
    scratch.manifest(
        "spouts: {in: {type: file, path: in.jsonl, format: json, fields: {a: string, n: int64}}}
bolts:
  by_a: {type: aggregate, from: in, group_by: a, compute: {n: count(*)}}
  all: {type: aggregate, from: in, compute: {n: count(*)}}
sinks:
  file: {type: postgres, from: in, url: 'postgres://u:hush@localhost:1/d?sslkey=k.pem', table: t}
  other: {type: postgres, from: by_a, url: 'postgres://localhost:1/d', table: t, key: n}
  single: {type: postgres, from: all, url: 'postgres://localhost:1/d', table: t, parallelism: 2}",
    );
    let run = scratch.run(&["validate", "m.yaml"]).exits_with(2).says("the parameter `sslkey`");
    let run = run.says("which has another key").says("needs a key to find it by").says("has one executor");
    assert!(!run.stderr.contains("hush"));
}
