//! Files that come and go between runs.

use std::fs;

use super::{IDS, RUN, append, assert_refused, dead_places, ids, resume, resume_dropping, until};
use crate::input::gzip;
use crate::support::{Scratch, integers};

#[test]
fn files_that_are_added_grown_or_removed_neither_repeat_nor_are_skipped() {
    let (scratch, keys) = (Scratch::new(), format!("path: 'data/*', {IDS}"));
    for (name, content) in
        [("b", "id\n1\n"), ("c", "id\n2\n"), ("d", "x,id\n0,3\n0,4\n0,bad\n"), ("f", "id\n5\n")]
    {
        scratch.write(&format!("data/{name}"), content);
    }
    assert_eq!(ids(resume(&scratch, &format!("{keys}, {}", until(3)))), [1, 2, 3]);
    fs::remove_file(scratch.path("data/b")).unwrap();
    scratch.write("data/a", "id\n6\n");
    append(&scratch, "data/c", "7\n");
    assert_eq!(ids(resume(&scratch, &keys)), [4, 6, 7, 5]);
    assert_eq!(dead_places(&scratch), ["data/d:4"]);

    scratch.write("data/b", "id\n1\n");
    assert!(ids(resume(&scratch, &keys)).is_empty());
    scratch.write("data/c", "id\n10\n");
    assert_refused(resume(&scratch, &keys), "cannot read data/c");
    assert_eq!(ids(resume_dropping(&scratch, &keys)), [10]);
}

#[test]
fn a_file_that_goes_while_half_read_is_named() {
    let (scratch, keys) = (Scratch::new(), format!("path: '*.csv', {IDS}"));
    scratch.write("a.csv", "id\n1\n2\n");
    scratch.write("b.csv", "id\n3\n");
    assert_eq!(ids(resume(&scratch, &format!("{keys}, {}", until(1)))), [1]);
    fs::remove_file(scratch.path("a.csv")).unwrap();
    assert_refused(resume(&scratch, &keys), "as far as a.csv:2, and that file is gone");
    assert_eq!(ids(resume_dropping(&scratch, &keys)), [3]);
    fs::remove_file(scratch.path("b.csv")).unwrap();
    assert!(ids(resume(&scratch, &keys)).is_empty());
}

#[test]
fn kills_at_every_step_leave_each_record_once() {
    let scratch = Scratch::new();
    for file in 0..60 {
        let rows: String = (20 * file..20 * (file + 1)).map(|id| format!("\"a\nb\",{id}\n")).collect();
        let table = format!("x,id\n{rows}").into_bytes();
        scratch.write(&format!("data/{file:02}"), if file % 3 == 0 { gzip(&table) } else { table });
    }
    scratch.manifest(&format!(
        "spouts: {{in: {{path: 'data/*', {IDS}, rate: 1000/s}}}}
sinks: {{out: {{type: file, from: in, path: out.jsonl}}}}
checkpoints: {{interval: 20ms}}
blocks: {{interval: 10ms}}"
    ));
    assert!(scratch.run_through_kills(&RUN, 2).1 > 0);
    assert_eq!(integers(&scratch.rows("out.jsonl"), "id"), Vec::from_iter(0..1200));
}
