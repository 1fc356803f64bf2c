//! Records that broke other systems. R2 needs a topic, and is among the tests of the Kafka spout.

use serde_json::{Value, json};

use super::{assert_letters, clean_rows, read};
use crate::support::{integers, transform};

#[test]
fn r1_a_record_that_fails_is_a_dead_letter_with_its_bytes_place_and_reason() {
    let bolts = "last: {type: select, from: in, compute: {share: 100 / n}}";
    let mut result = transform("n: int64", bolts, b"{\"n\":4}\n{\"n\":\xff}\n{\"n\": 0}\n{\"n\":5}\n");
    assert_eq!(integers(&result.rows, "share"), [25, 20]);
    result.dead_letters.sort_by_key(|letter| letter["place"].to_string());
    let [undecoded, failed] = &result.dead_letters[..] else { panic!("{:?}", result.dead_letters) };
    assert_eq!([&undecoded["place"], &undecoded["record"]], ["in.jsonl:2", "{\"n\":\\xff}"]);
    assert_eq!([&failed["place"], &failed["record"]], ["in.jsonl:3", "{\"n\": 0}"]);
    assert!(undecoded["reason"].as_str().unwrap().contains("not valid JSON"));
    assert!(failed["reason"].as_str().unwrap().contains("zero"));
}

#[test]
fn r3_a_large_integer_stays_exact_and_a_larger_unused_one_is_ignored() {
    let (exact, huge) = (9_007_199_254_740_993_i64, "123456789012345678901234567890");
    let bolts = "last: {type: select, from: in, fields: [id]}";
    let result = transform("id: int64, unused: int64", bolts, format!(r#"{{"id":{exact},"unused":{huge}}}"#));
    assert_eq!((result.rows, result.dead_letters), (vec![json!({"id": exact})], vec![]));
    let table = read("format: csv, fields: {id: int64}", format!("unused,id\n{huge},{exact}\n"));
    assert_eq!(clean_rows(table), [json!({"id": exact})]);
}

#[test]
fn r4_nested_fields_can_be_selected_and_missing_ones_are_null() {
    let input = r#"{"buyer":{"name":"a","extra":[{}],"home":{"city":"Oslo"}},"more":1}
                   {"buyer":{"name":"b","home":null}}
                   {}"#;
    let bolts = "last: {type: select, from: in, compute: {name: buyer.name, city: buyer.home.city}}";
    let rows = transform("buyer: {name: string, home: {city: string}}", bolts, input).rows;
    let row = |name: Option<&str>, city: Option<&str>| json!({"name": name, "city": city});
    assert_eq!(rows, [row(Some("a"), Some("Oslo")), row(Some("b"), None), row(None, None)]);
}

#[test]
fn e7_spellings_in_a_table_give_one_instant_or_name_their_option() {
    let keys = "format: tsv, fields: {at: timestamp}";
    let spellings = "2023-11-14T22:13:20Z|2023-11-15T03:43:20+05:30|2023-11-14 22:13:20|1700000000|\
                     1700000000000|1700000000000000|1700000000.0|2023-11-14 22:13:20,000|\
                     2023/11/14 22:13:20 UTC|14.11.2023 22:13:20|11/14/2023 10:13:20 PM|\
                     14/Nov/2023:17:13:20 -0500|Tue, 14 Nov 2023 22:13:20 GMT";
    let rows = clean_rows(read(keys, format!("at\n{}", spellings.replace('|', "\n"))));
    assert_eq!(rows, vec![json!({"at": "2023-11-14T22:13:20Z"}); 13]);

    let unclear = read(keys, "at\n12345\n01/02/2024 10:00\n1/2/24 10:00\n");
    assert_letters(&unclear, &[("in:2", "epoch_unit"), ("in:3", "date_order"), ("in:4", "time_format")]);
    let settled = format!("{keys}, epoch_unit: ms, time_format: '%d/%m/%y %H:%M'");
    let rows = clean_rows(read(&settled, "at\n12345\n1/2/24 10:00\n"));
    let instants: Vec<&Value> = rows.iter().map(|row| &row["at"]).collect();
    assert_eq!(instants, ["1970-01-01T00:00:12.345Z", "2024-02-01T10:00:00Z"]);
}
