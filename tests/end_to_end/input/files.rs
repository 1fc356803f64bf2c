//! Globs, gzip, pipes and GeoLife's tracks.

use serde_json::json;

use super::{assert_letters, clean_rows, copying, gzip, read, utf16};
use crate::support::{Scratch, integers, parse_rows};

const IDS: &str = "format: csv, fields: {id: int64}";

#[test]
fn a_glob_reads_its_files_in_order_each_by_its_own_header() {
    let scratch = Scratch::new();
    scratch.write("data/b.csv.gz", gzip(b"x;ID\n9;3\n9;bad\n9;4"));
    scratch.write("data/a.csv", "id,x\n1,9\n2,9");
    scratch.write("data/c.csv", "");
    scratch.write("data/d.csv", utf16("id\r5\r", u16::to_le_bytes));
    scratch.write("data/.hidden.csv", "id\n0\n");
    let finished = scratch.run_manifest(&copying(&format!("path: 'data/*.csv*', {IDS}")), &[]).succeeds();
    assert_eq!(integers(&parse_rows(&finished.stdout), "id"), [1, 2, 3, 4, 5]);
    assert_letters(&finished, &[("data/b.csv.gz:3", "`bad`")]);
    scratch
        .run_manifest(&copying(&format!("path: '*.tsv', {IDS}")), &[])
        .exits_with(2)
        .says("no file matches");
}

#[test]
fn a_finished_file_does_not_hold_event_time_back() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "at\n1700000000\n");
    scratch.write("b.csv", "at\n1700000100\n1700000050\n");
    let manifest = "
spouts: {in: {type: file, path: '*.csv', format: csv, fields: {at: timestamp}, event_time: {field: at}}}
bolts: {n: {type: window, from: in, size: 10s, compute: {n: count(*)}}}
sinks: {out: {type: file, from: n, path: out.jsonl}}";
    scratch.run_manifest(manifest, &["--report", "report.json"]).succeeds();
    assert_eq!(scratch.json("report.json")["late_records"], 1);
}

#[test]
fn no_sink_writes_where_a_glob_reads() {
    let scratch = Scratch::new();
    let input = scratch.write("data/a.csv", "id\n1\n");
    std::fs::hard_link(input, scratch.path("linked.txt")).unwrap();
    std::os::unix::fs::symlink("data", scratch.path("alias")).unwrap();
    let run = |output: &str| {
        let manifest = format!(
            "spouts: {{in: {{type: file, path: 'data/*.csv', {IDS}}}}}\n\
             sinks: {{out: {{type: file, from: in, path: {output}}}}}"
        );
        scratch.run_manifest(&manifest, &["--overwrite"])
    };
    for output in ["data/a.csv", "data/new.csv", "./data/../data/new.csv", "alias/new.csv", "linked.txt"] {
        run(output).exits_with(2).says("the glob of spout `in` matches");
    }
    assert_eq!(scratch.read("data/a.csv"), "id\n1\n");
    run("data/new.jsonl").succeeds();
}

#[test]
fn gzip_that_is_cut_short_fails() {
    let packed = gzip(b"id\n1\n2\n");
    read(IDS, &packed[..packed.len() - 10]).exits_with(1).says("cannot read in: its gzip data is cut short");
}

#[test]
fn a_pipe_gives_each_record_once_it_is_whole() {
    for (format, first, rest) in
        [("csv", "id,x\n1,a\n2,\"b\n", "c\"\n"), ("json", "[{\"id\":1},{\"id\"", ":2}]")]
    {
        let scratch = Scratch::new();
        scratch.manifest(&copying(&format!("path: '-', format: {format}, fields: {{id: int64}}")));
        let mut running = scratch.spawn(&["run", "m.yaml"]);
        running.feed(first);
        running.wait_until("the first record comes out", |it| it.stdout() == "{\"id\":1}\n");
        running.feed(rest);
        running.close_input();
        assert_eq!(integers(&clean_rows(running.wait()), "id"), [1, 2]);
    }
}

#[test]
fn each_track_is_a_vehicle() {
    let header = "Geolife trajectory\r\nWGS 84\r\nAltitude is in Feet\r\nReserved 3\r\n\
                  0,2,255,My Track,0,0,2,8421376\r\n0\r\n";
    let point = |feet| format!("39.984702,116.318417,0,{feet},39744.1201851852,2008-10-23,02:53:04\r\n");
    let scratch = Scratch::new();
    scratch.write("Data/000/a.plt", format!("{header}{}", point(492)));
    scratch.write("Data/001/a.plt", format!("{header}{}", point(-777)));
    let row = |vehicle, altitude: Option<f64>| {
        json!({"vehicle": vehicle, "latitude": 39.984702, "longitude": 116.318417, "altitude": altitude,
               "time": "2008-10-23T02:53:04Z"})
    };
    let rows = clean_rows(scratch.run_manifest(&copying("path: 'Data/**/*.plt', format: plt"), &[]));
    assert_eq!(rows, [row("000/a", Some(149.9616)), row("001/a", None)]);
    read("format: plt", point(1).repeat(9)).exits_with(1).says("six lines of header");
}
