//! One file, or a pipe.

use std::fs;

use super::{IDS, RUN, append, assert_refused, copying, dead_places, ids, resume, resume_dropping, until};
use crate::input::{gzip, utf16};
use crate::support::{Running, Scratch};

const TABLE: &str = "Export\nnote;id\n\"a\nb\";1\nc;2\n\n\"d\n\";bad\né;4\nf;5";

#[test]
fn each_format_goes_on_at_the_next_record_with_its_line() {
    let json = "type: file, format: json, fields: {id: int64}";
    let point = |altitude| format!("39.9,116.3,0,{altitude},39744.1,2008-10-23,02:53:04\r\n");
    let track = "header\r\n".repeat(6) + &["1", "2", "x", "4", "5"].map(point).concat();
    let latin: Vec<u8> = TABLE.chars().map(|it| it as u8).collect();
    let cases: [(&str, Vec<u8>, u64); 8] = [
        ("type: file, format: lines", b"1\n2\n\xff\n4\n5".into(), 3),
        (json, b"{\"id\":1}\n{\"id\":2}\n{\"id\":\"x\"}\n{\"id\":4}\n{\"id\":5}\n".into(), 3),
        (json, b"[{\"id\":1},{\n\"id\":2},\n\n{\"id\":\"x\"},{\"id\":4},\n{\"id\":5}]".into(), 4),
        (IDS, TABLE.into(), 7),
        (IDS, gzip(TABLE.as_bytes()), 7),
        (IDS, utf16(&TABLE.replace('\n', "\r\n"), u16::to_be_bytes), 7),
        ("type: file, format: csv, fields: {id: int64, note: string}, encoding: windows-1252", latin, 7),
        ("type: file, format: plt", track.into(), 9),
    ];
    for (keys, content, bad_line) in cases {
        let (scratch, keys) = (Scratch::new(), format!("path: in, {keys}"));
        scratch.write("in", content);
        let whole = scratch.run_manifest(&copying(&keys), &[]).succeeds().stdout;
        let parts =
            [2, 4, 99].map(|count| resume(&scratch, &format!("{keys}, {}", until(count))).succeeds().stdout);
        assert_eq!(parts.each_ref().map(|part| part.lines().count()), [2, 1, 1], "{keys}");
        assert_eq!(parts.concat(), whole, "{keys}");
        assert_eq!(dead_places(&scratch), [format!("in:{bad_line}")], "{keys}");
    }
}

#[test]
fn a_file_that_had_ended_gives_only_what_was_added() {
    let (scratch, keys) = (Scratch::new(), format!("path: in, {IDS}"));
    scratch.write("in", "id\n");
    assert!(ids(resume(&scratch, &keys)).is_empty());
    append(&scratch, "in", "1\n2");
    assert_eq!(ids(resume(&scratch, &keys)), [1, 2]);
    assert!(ids(resume(&scratch, &keys)).is_empty());
    append(&scratch, "in", "\nbad\n3");
    assert_eq!(ids(resume(&scratch, &keys)), [3]);
    assert_eq!(dead_places(&scratch), ["in:4"]);

    append(&scratch, "in", "4\n");
    assert_refused(resume(&scratch, &keys), "line 5 was read as a whole record, and has grown");
}

#[test]
fn a_file_that_is_no_longer_the_one_read_stops_the_run_until_its_state_is_dropped() {
    let keys = format!("path: in, {IDS}");
    for (changed, expected) in [("id\n7\n2\n3\n4\n", &[7, 2, 3, 4][..]), ("id\n1\n", &[1]), ("", &[])] {
        let scratch = Scratch::new();
        scratch.write("in", "id\n1\n2\n3\n");
        assert_eq!(ids(resume(&scratch, &format!("{keys}, {}", until(2)))), [1, 2]);
        scratch.write("in", changed);
        let refused = resume(&scratch, &keys).exits_with(1);
        assert_eq!(refused.stderr.matches("replaced, shortened or edited").count(), 1, "{}", refused.stderr);
        assert_refused(refused, "cannot read in");
        assert_eq!(ids(resume_dropping(&scratch, &keys)), expected);
        assert!(ids(resume(&scratch, &keys)).is_empty());
    }
}

#[test]
fn the_same_file_is_known_from_anywhere_and_another_is_refused() {
    let scratch = Scratch::new();
    scratch.write("data/in", "id,x\n1,1\n");
    assert_eq!(ids(resume(&scratch, &format!("path: data/in, {IDS}"))), [1]);
    append(&scratch, "data/in", "2,2\n");
    scratch.manifest(&copying(
        "type: file, path: ./data/../data/in, format: csv, fields: {x: int64, id: int64}",
    ));
    let mut command = scratch.command(&["run", "../m.yaml", "--state-dir", "../state"]);
    command.current_dir(scratch.path("data"));
    assert_eq!(ids(Running::start(command).wait()), [2]);

    fs::copy(scratch.path("data/in"), scratch.path("data/other")).unwrap();
    assert_refused(resume(&scratch, &format!("path: data/other, {IDS}")), "data/other");
    assert_refused(resume(&scratch, "type: generator, dataset: ids, count: 1"), "generator");
}

#[test]
fn a_resumed_spout_does_not_take_its_next_records_for_its_first() {
    let (scratch, keys) =
        (Scratch::new(), "type: file, path: in, format: json, fields: {id: int64, x: int64}");
    scratch.write("in", "{\"id\":1,\"x\":1}\n".repeat(20));
    resume(&scratch, keys).succeeds();
    append(&scratch, "in", "oops\n".repeat(40) + "{\"id\":2}\n");
    let finished = resume(&scratch, keys);
    assert!(!finished.stderr.contains("of the first"), "{}", finished.stderr);
    assert_eq!(ids(finished), [2]);
}

#[test]
fn standard_input_is_read_from_where_it_stands() {
    let scratch = Scratch::new();
    scratch.manifest(&copying(&format!("path: '-', {IDS}")));
    for id in [1, 2] {
        let mut running = scratch.spawn(&RUN);
        running.feed(format!("id\n{id}\n"));
        running.close_input();
        assert_eq!(ids(running.wait()), [id]);
    }
}
