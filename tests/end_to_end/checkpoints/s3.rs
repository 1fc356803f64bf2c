//! State in S3, served on loopback by SeaweedFS.

use std::process::Command;

use rustix::process::Signal;

use super::{KEYS, counting, following};
use crate::support::s3::S3;
use crate::support::{Running, Scratch};

fn command(scratch: &Scratch, s3: &S3, arguments: &[&str]) -> Command {
    let mut command = scratch.command(&[arguments, &["--state-dir", &s3.url("jobs/counting")]].concat());
    s3.configure(&mut command);
    command
}

#[test]
#[ignore = "needs an S3 server: run cargo xtask test"]
fn kills_an_outage_a_second_process_and_a_savepoint_leave_the_counts_exact() {
    let (scratch, s3) = (following(&[]), S3::start());
    let start = |arguments: &[&str]| Running::start(command(&scratch, &s3, arguments));
    for step in ["written", "published", "committed"] {
        scratch.add_keys(KEYS);
        let mut run = command(&scratch, &s3, &["run", "m.yaml"]);
        run.env("ORIENTSTREAM_FAULT", format!("kill:{step}:2"));
        assert!(Running::start(run).wait_unless_killed().is_none());
    }
    let mut first = start(&["run", "m.yaml"]);
    first.wait_until("it has resumed", |it| it.stderr().contains("resumed from"));
    scratch.await_counts(&mut first);
    start(&["savepoint", "take", "early"]).wait().succeeds();

    s3.set_reachable(false);
    scratch.add_keys(KEYS);
    first.wait_until("the alarm", |it| it.stderr().contains("failed: cannot"));
    s3.set_reachable(true);
    scratch.await_counts(&mut first);

    let mut second = start(&["run", "m.yaml"]);
    second.wait_until("it has resumed", |it| it.stderr().contains("resumed from"));
    scratch.add_keys(100);
    first.wait().exits_with(1).says("fenced");
    scratch.await_counts(&mut second);
    second.signal(Signal::TERM);
    second.wait().succeeds();
    scratch.assert_counted_once();
    assert!(s3.has("jobs/counting/sidecar.samples"));

    scratch.edit(&[]);
    start(&["run", "m.yaml", "--from-savepoint", "early"]).wait().succeeds().says("savepoint `early`");
    scratch.assert_counted_once();
    assert!(!scratch.path("s3:").exists());
}

#[test]
fn another_kind_of_url_is_refused() {
    let scratch = counting(&[]);
    for url in ["gs://bucket/state", "s3://", "s3://key:secret@bucket/state", "s3://bucket/a/../b"] {
        scratch
            .run(&["run", "m.yaml", "--state-dir", url])
            .exits_with(2)
            .says("write a folder or s3://BUCKET/PREFIX");
    }
}
