//! CSV and TSV.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{assert_letters, clean_rows, gzip, letters, read, utf16};
use crate::support::in_process::{force_redeploys, start};
use crate::support::{Scratch, integers, parse_rows};

const ORDERS: &str = "format: csv, fields: {shop: string, placed_on: date, amount: 'decimal(8, 2)'}";
const CLEAN: &str = "shop,placed_on,amount\nZoë,2024-01-31,1234.50\n\"a, \"\"b\"\"\",2024-02-13,\n";

fn orders() -> Vec<Value> {
    vec![
        json!({"shop": "Zoë", "placed_on": "2024-01-31", "amount": 1234.5}),
        json!({"shop": "a, \"b\"", "placed_on": "2024-02-13", "amount": null}),
    ]
}

#[test]
fn the_way_of_saving_does_not_matter() {
    let rows = CLEAN.split_once('\n').unwrap().1;
    let texts = [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        format!("\n{}\x1a", CLEAN.replace('\n', "\n\n,,\n")),
        format!("Orders of 5\" nails,,\nshop,North\n\n{CLEAN}"),
        format!(" Shop , Placed On ,AMOUNT,,\n{rows}"),
        format!("shop,placed_on,amount\n{CLEAN}"),
        "sep=;\nshop;placed_on;amount\nZoë;31.01.2024;1.234,50\n\"a, \"\"b\"\"\";13.02.2024;\n".to_owned(),
        "amount\tx\tshop\tplaced_on\n1 234,5\t?\tZoë\t1/31/2024\n\t\ta, \"b\"\t13 Feb 2024\n".to_owned(),
        CLEAN.replace("1234.50", "\"1,234.50\"").replace("2024-01-31", "2024-01-31 00:00:00"),
    ];
    let others = [
        utf16(&format!("\u{feff}{CLEAN}"), u16::to_le_bytes),
        utf16(CLEAN, u16::to_be_bytes),
        [gzip(&CLEAN.as_bytes()[..25]), gzip(&CLEAN.as_bytes()[25..])].concat(),
    ];
    for content in texts.map(String::into_bytes).into_iter().chain(others) {
        assert_eq!(clean_rows(read(ORDERS, &content)), orders(), "{}", String::from_utf8_lossy(&content));
    }
}

#[test]
fn options_describe_what_cannot_be_seen() {
    let keys = "header: false, skip_rows: 1, delimiter: '|', quotes: false, nulls: [NA], \
                time_format: '%y.%m.%d', encoding: windows-1252";
    let content = b"not a row\nZo\xeb|24.01.31|1234.5|\na, \"b\"|24.02.13|NA|\n";
    assert_eq!(clean_rows(read(&format!("{ORDERS}, {keys}"), content)), orders());
}

#[test]
fn an_ambiguity_names_the_option_that_settles_it() {
    let content = "shop;placed_on;amount\na;01/02/2024;1\nb;2024-02-01;1.234\nc;2024-02-01;1,234\n";
    let finished = read(ORDERS, content).succeeds();
    assert_eq!(finished.stdout, "");
    assert_letters(&finished, &[("in:2", "date_order"), ("in:3", "decimal_mark"), ("in:4", "decimal_mark")]);
    for (keys, day, amounts) in [
        ("date_order: dmy, decimal_mark: comma", "2024-02-01", [1234.0, 1.23]),
        ("date_order: mdy, decimal_mark: '.'", "2024-01-02", [1.23, 1234.0]),
    ] {
        let rows = clean_rows(read(&format!("{ORDERS}, {keys}"), content));
        assert_eq!(rows[0]["placed_on"], day);
        assert_eq!([rows[1]["amount"].clone(), rows[2]["amount"].clone()], amounts);
    }
}

#[test]
fn a_bad_row_costs_only_itself() {
    let content = b"id,text\n1,\"two\nlines\"\nx,a\n2,\"open\n3,\"closed\"\n4\n5,a,b\n6,\xff\n7,\"open\n8,z";
    let finished = read("format: csv, fields: {id: int64, text: string}", content).succeeds();
    assert_eq!(integers(&parse_rows(&finished.stdout), "id"), [1, 3, 8]);
    let expected = [
        ("in:4", "field `id`: `x` is not a whole number"),
        ("in:5", "quote is not closed"),
        ("in:7", "1 cell and the header has 2"),
        ("in:8", "3 cells"),
        ("in:9", "encoding"),
        ("in:10", "quote is not closed"),
    ];
    assert_letters(&finished, &expected);
    assert!(letters(&finished).iter().any(|letter| letter["record"] == "6,\\xff"));
}

#[test]
fn a_header_that_does_not_fit_is_reported() {
    read(ORDERS, "a,2024-01-31,1\n").exits_with(1).says("header: false");
    read(ORDERS, "shop,amount,Placed On,placed-on\n").exits_with(1).says("columns 3 and 4");
    read(ORDERS, "shop,placed_on,total\na,2024-01-31,1\n").succeeds().says("no column `amount`");
    read(ORDERS, b"PK\x03\x04....").exits_with(1).says("save the sheet as CSV");
    assert_eq!(read(ORDERS, "").succeeds().stdout, "");
}

#[test]
fn a_row_of_totals_is_pointed_out_and_can_be_skipped() {
    let content = format!("{CLEAN}Total:,,1234.50\n");
    assert_eq!(clean_rows(read(ORDERS, &content).says("line 4 looks like a row of totals")).len(), 3);
    assert_eq!(clean_rows(read(&format!("{ORDERS}, skip_totals: true"), &content)), orders());
    assert!(!read(&format!("{ORDERS}, skip_totals: false"), &content).stderr.contains("totals"));
}

#[test]
fn a_date_saved_as_a_day_number_is_named() {
    assert_letters(
        &read(ORDERS, CLEAN.replace("2024-01-31", "45322")),
        &[("in:2", "format the column as dates")],
    );
}

#[test]
fn in_one_column_a_value_may_equal_its_name() {
    let rows = clean_rows(read("format: csv, fields: {word: string}", "word\nword\n"));
    assert_eq!(rows, [json!({"word": "word"})]);
}

#[test]
fn nearly_all_records_failing_stops_the_run_unless_they_are_few() {
    let keys = "format: json, fields: {id: int64}";
    for rows in [20, 5000] {
        read(keys, "1,a\n".repeat(rows)).exits_with(1).says("format is probably wrong").says("in:1:");
    }
    assert_eq!(letters(&read(keys, "1,a\n".repeat(3)).succeeds()).len(), 3);
    assert_eq!(letters(&read(keys, "1,a\n{\"id\":1}\n".repeat(20)).succeeds()).len(), 20);
    let regardless = read(&format!("{keys}, check_format: false"), "1,a\n".repeat(20));
    assert_eq!(letters(&regardless.succeeds()).len(), 20);
}

#[test]
fn random_cells_survive_any_cut_and_redeploys() {
    let mut random = ChaCha8Rng::seed_from_u64(7);
    let pieces = ["a", "é", ",", "\"", "\n", "\r\n", " ", ";", "a longer run of plain text"];
    let (mut content, mut expected) = ("text,unused,id\n".to_owned(), Vec::new());
    for id in 0..20_000 {
        let length = random.random_range(1..12);
        let text: String = (0..length).map(|_| pieces[random.random_range(0..pieces.len())]).collect();
        content += &format!("\"{}\",5\" nail,{id}\r\n", text.replace('"', "\"\""));
        expected.push(json!({"id": id, "text": text}));
    }
    let scratch = Scratch::new();
    scratch.write("in.csv", utf16(&content, u16::to_le_bytes));
    let manifest = scratch.manifest(
        "spouts: {in: {type: file, path: in.csv, format: csv, fields: {id: int64, text: string},
                        rate: 50000/s, parallelism: {max: 4}}}\n\
         sinks: {out: {type: file, from: in, path: out.jsonl}}",
    );
    let topology = start(manifest, &[]);
    force_redeploys(&mut topology.handle(), 8, 1);
    assert_eq!(topology.wait().failure, None);
    assert!(scratch.rows("out.jsonl") == expected);
}
