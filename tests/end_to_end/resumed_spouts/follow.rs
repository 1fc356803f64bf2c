//! A followed file that is written, rotated and truncated while nothing reads it.

use std::fs;

use rustix::process::Signal;

use super::{IDS, RUN, append, copying, dead_places, ids};
use crate::input::gzip;
use crate::support::Scratch;

/// Runs until `expected` has come out, and returns what it said.
#[track_caller]
fn follow(scratch: &Scratch, expected: &[i64]) -> String {
    scratch.manifest(&copying(&format!("path: app.log, follow: true, {IDS}")));
    let mut running = scratch.spawn(&RUN);
    running.wait_until("the records come out", |it| it.stdout().lines().count() >= expected.len());
    running.signal(Signal::TERM);
    let finished = running.wait();
    let said = finished.stderr.clone();
    assert_eq!(ids(finished), expected);
    said
}

#[test]
fn a_half_written_record_is_read_whole_by_the_next_run() {
    let scratch = Scratch::new();
    scratch.write("app.log", "id\n1\n2");
    follow(&scratch, &[1]);
    append(&scratch, "app.log", "2\nbad\n3\n");
    follow(&scratch, &[22, 3]);
    assert_eq!(dead_places(&scratch), ["app.log:4"]);
}

#[test]
fn the_rest_of_a_rotated_file_comes_before_its_successor() {
    let scratch = Scratch::new();
    scratch.write("app.log", "id\n1\n");
    follow(&scratch, &[1]);

    append(&scratch, "app.log", "bad\n2\n");
    fs::rename(scratch.path("app.log"), scratch.path("app.log.1")).unwrap();
    scratch.write("app.log", "x,id\n0,3\n");
    assert!(follow(&scratch, &[2, 3]).contains("app.log has become app.log.1"));
    assert_eq!(dead_places(&scratch), ["app.log.1:3"]);

    scratch.write("app-old.gz", gzip(b"x,id\n0,3\n0,4\n"));
    scratch.write("app.zip", b"PK\x03\x04");
    scratch.write("app.log", "id\n5\n");
    follow(&scratch, &[4, 5]);

    scratch.write("app.log", "id\n6\n7\n");
    assert!(follow(&scratch, &[6, 7]).contains("no file beside it has what was read"));
    append(&scratch, "app.log", "8\n");
    follow(&scratch, &[8]);
}
