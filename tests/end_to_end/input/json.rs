//! JSON that is not one object a line, and the limits on a record.

use serde_json::{Value, json};

use super::{assert_letters, clean_rows, read, utf16};
use crate::support::{integers, json_lines, parse_rows};

const IDS: &str = "format: json, fields: {id: int64}";

#[test]
fn arrays_and_indented_objects_read_like_lines() {
    let row = |id| json!({"id": id, "user": {"name": "}\"]\\", "tags": ["{", "é"]}});
    let rows: Vec<Value> = (0..3000).map(row).collect();
    let array = format!("{:#}", json!(rows));
    let contents = [
        json!(rows).to_string().into_bytes(),
        rows.iter().map(|row| format!("{row:#}\r\n")).collect::<String>().into_bytes(),
        utf16(&format!("\u{feff}{array}"), u16::to_le_bytes),
        json_lines(&rows).replace('\n', "\r").into_bytes(),
        json_lines(&rows).replace('\n', ",\n").into_bytes(),
    ];
    for content in contents {
        let keys = "format: json, fields: {id: int64, user: {name: string, tags: [string]}}";
        assert!(clean_rows(read(keys, content)) == rows);
    }
    assert_eq!(read(IDS, "[ ]").succeeds().stdout, "");
}

#[test]
fn a_bad_item_of_an_array_costs_only_itself() {
    let content = "[\n{\"id\": 1},\n7,\n{\"id\": 2,\n{\"id\": 3},\n{\"id\":\n\"x\"},\n{\"id\": 4},\n{\"id\"";
    let finished = read(IDS, content).succeeds().says("cut short");
    assert_eq!(integers(&parse_rows(&finished.stdout), "id"), [1, 3, 4]);
    let expected =
        [("in:3", "not a JSON object"), ("in:4", "not valid"), ("in:6", "`x`"), ("in:9", "not valid")];
    assert_letters(&finished, &expected);
}

#[test]
fn an_object_cut_inside_a_nested_value_costs_only_itself() {
    let indented = |id| format!("  {{\n    \"id\": {id}\n  }}");
    let [one, three, five] = [1, 3, 5].map(indented);
    let cut = "  {\n    \"tags\": [";
    for (content, lines) in [
        (format!("[\n{one},\n{cut}\n{three},\n{cut}\n{five}\n]"), ["in:5", "in:10"]),
        (format!("{one}\r\n{cut}\r\n{three}\r\n{cut}\r\n{five}"), ["in:4", "in:9"]),
        (
            "[\n{\"id\":1},\n{\"a\":[\"b\",\n{\"id\":3},\n{\"a\":{\"b\":\n{\"id\":5}\n]".to_owned(),
            ["in:3", "in:5"],
        ),
    ] {
        let finished = read(IDS, content).succeeds();
        assert_eq!(integers(&parse_rows(&finished.stdout), "id"), [1, 3, 5]);
        assert_letters(&finished, &lines.map(|line| (line, "not valid")));
    }
}

#[test]
fn nested_objects_that_line_up_with_their_record_are_no_records() {
    let content =
        "[\n{\n \"id\": 1, \"a\":\n{\"id\": 7}\n},\n{\n\"id\": 2, \"a\": [\n{\"id\": 8},\n{\"id\": 9}";
    let finished = read(IDS, content).succeeds();
    assert_eq!(finished.stdout, "{\"id\":1}\n");
    assert_letters(&finished, &[("in:6", "not valid")]);
}

#[test]
fn a_broken_first_line_does_not_change_how_the_rest_is_read() {
    for first in ["{\"id\":", "[INFO] started", "{\"id\":1,\"a\":["] {
        let finished = read(IDS, format!("{first}\n{{\"id\":2}}\n")).succeeds();
        assert_eq!(finished.stdout, "{\"id\":2}\n");
        assert_letters(&finished, &[("in:1", "JSON")]);
    }
}

#[test]
fn the_decimal_mark_is_for_strings_and_not_for_json_numbers() {
    let keys = "format: json, fields: {a: float64, b: float64}, decimal_mark: comma";
    assert_eq!(clean_rows(read(keys, r#"{"a":1.234,"b":"1.234"}"#)), [json!({"a": 1.234, "b": 1234.0})]);
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| format!("{{\"id\":1,\"x\":{}{}}}\n", "[".repeat(depth), "]".repeat(depth));
    let finished = read(IDS, nested(199) + &nested(202)).succeeds();
    assert_eq!(finished.stdout, "{\"id\":1}\n");
    assert_letters(&finished, &[("in:2", "200 deep")]);
}

#[test]
fn a_record_past_the_limit_is_skipped_to_its_end() {
    let scratch = crate::support::Scratch::new();
    let huge = "x".repeat(17 << 20);
    for (format, content) in [
        ("json", format!("[{{\"id\":1}},\n{{\"id\":2,\"x\":\"{huge}\"}},\n{{\"id\":3}}]")),
        ("csv", format!("id,x\n2,{huge}\n1,\n3,\n")),
    ] {
        scratch.write("in", content);
        let manifest = format!(
            "spouts: {{in: {{type: file, path: in, format: {format}, fields: {{id: int64}}}}}}\n\
             bolts: {{why: {{type: select, from: in.errors, fields: [place, reason]}}}}\n\
             sinks: {{out: {{type: file, from: in, path: out}}, bad: {{type: file, from: why, path: bad}}}}"
        );
        scratch.run_manifest(&manifest, &["--overwrite"]).succeeds();
        assert_eq!(integers(&scratch.rows("out"), "id"), [1, 3]);
        assert_eq!(
            scratch.rows("bad"),
            [json!({"place": "in:2", "reason": "the record is larger than 16MiB"})]
        );
    }
}
