//! Input as people have it: the same records, however their file was saved.

mod files;
mod follow;
mod json;
mod logs;
mod output;
mod scenarios;
mod tables;

use serde_json::Value;

use crate::support::{Finished, Scratch, parse_rows};

/// A topology that copies the records of a file spout with `keys` to standard output.
fn copying(keys: &str) -> String {
    format!(
        "spouts: {{in: {{type: file, {keys}}}}}\n\
         sinks: {{out: {{type: file, from: in, path: '-'}}}}\n\
         tuning: {{mode: off}}"
    )
}

/// Copies a file called `in` that holds `content`.
#[track_caller]
fn read(keys: &str, content: impl AsRef<[u8]>) -> Finished {
    let scratch = Scratch::new();
    scratch.write("in", content);
    scratch.run_manifest(&copying(&format!("path: in, {keys}")), &[])
}

/// The rows of a run in which nothing failed.
#[track_caller]
fn clean_rows(finished: Finished) -> Vec<Value> {
    assert_eq!(letters(&finished), Vec::<Value>::new());
    parse_rows(&finished.succeeds().stdout)
}

fn letters(finished: &Finished) -> Vec<Value> {
    let lines = finished.stderr.lines().filter(|line| line.starts_with('{'));
    lines.flat_map(parse_rows).collect()
}

/// Checks each dead letter's place, and a part of its reason.
#[track_caller]
fn assert_letters(finished: &Finished, expected: &[(&str, &str)]) {
    let letters = letters(finished);
    assert_eq!(letters.len(), expected.len(), "{:.2000}", finished.stderr);
    for (place, reason) in expected {
        let found = letters.iter().find(|letter| letter["place"] == *place);
        let is_right = found.is_some_and(|letter| letter["reason"].as_str().unwrap().contains(reason));
        assert!(is_right, "no `{reason}` at {place}:\n{:.2000}", finished.stderr);
    }
}

#[test]
fn a_missing_column_is_shown_beside_one_like_it() {
    read("format: csv, fields: {id: int64, day: string, shop: string}", "id,day,Shop Name\n1,a,b\n")
        .says("has no column `shop`, though it has `Shop Name`");
}

pub fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

/// A gzip member of one stored block.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let step = |crc: u32, _| (crc >> 1) ^ if crc & 1 == 1 { 0xEDB8_8320 } else { 0 };
    let crc = !bytes.iter().fold(!0, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), step));
    let size = u16::try_from(bytes.len()).unwrap();
    let start = [&[0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 3, 1][..], &size.to_le_bytes(), &(!size).to_le_bytes()];
    [&start.concat(), bytes, &crc.to_le_bytes(), &u32::from(size).to_le_bytes()].concat()
}
