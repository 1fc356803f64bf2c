//! A file that is still being written.

use std::fs::{self, OpenOptions};
use std::io::Write;

use rustix::process::Signal;

use super::{assert_letters, copying};
use crate::support::{Running, Scratch, integers, parse_rows};

#[test]
fn growth_truncation_and_rotation_lose_and_repeat_nothing() {
    let scratch = Scratch::new();
    let path = scratch.write("in", "id,x\n1,a\n2");
    let append = |name: &str, text: &str| {
        OpenOptions::new().append(true).open(scratch.path(name)).unwrap().write_all(text.as_bytes()).unwrap();
    };
    let expect = |running: &mut Running, ids: &[i64]| {
        running.wait_until(&format!("{ids:?} come out"), |it| parse_rows(&it.stdout()).len() >= ids.len());
        assert_eq!(integers(&parse_rows(&running.stdout()), "id"), ids);
    };
    scratch.manifest(&copying("path: in, follow: true, format: csv, fields: {id: int64}"));
    let mut running = scratch.spawn(&["run", "m.yaml"]);
    expect(&mut running, &[1]);
    append("in", "2,b\n");
    expect(&mut running, &[1, 22]);

    // Longer than before, so that its length does not give the truncation away.
    fs::write(&path, "x,id\na rather long text,3\n").unwrap();
    expect(&mut running, &[1, 22, 3]);

    fs::rename(&path, scratch.path("in.1")).unwrap();
    fs::write(&path, "").unwrap();
    append("in.1", "written after the move,4\n");
    append("in", "id\nbad\n5\n6");
    expect(&mut running, &[1, 22, 3, 4, 5]);

    running.signal(Signal::TERM);
    let finished = running.wait().succeeds();
    assert_eq!(finished.stdout.lines().count(), 5);
    assert_letters(&finished, &[("in:2", "`bad`")]);
}

#[test]
fn a_glob_cannot_be_followed() {
    let manifest = copying("path: '*.yaml', follow: true, format: lines");
    Scratch::new().run_manifest(&manifest, &[]).exits_with(2).says("cannot follow a glob");
}
