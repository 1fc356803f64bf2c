//! The `split` bolt.

use serde_json::json;

use crate::support::{json_lines, transform};

#[test]
fn other_fields_pass_on_and_nothing_comes_of_no_words() {
    let texts = [json!(" to  be\t"), json!(null), json!(""), json!("  "), json!("or\nnot")];
    let input: Vec<_> = texts.iter().zip(1..).map(|(text, id)| json!({"id": id, "text": text})).collect();
    let bolt = "last: {type: split, from: in, field: text, into: word}";
    let result = transform("id: int64, text: string", bolt, json_lines(&input));
    let expected =
        [(1, "to"), (1, "be"), (5, "or"), (5, "not")].map(|(id, word)| json!({"id": id, "word": word}));
    assert_eq!((result.rows, result.dead_letters), (expected.to_vec(), vec![]));
}

#[test]
fn a_separator_is_taken_literally() {
    let bolt = "last: {type: split, from: in, field: text, into: part, separator: '.→'}";
    let rows = transform("text: string", bolt, r#"{"text":"a b.→cx→d.→e"}"#).rows;
    assert_eq!(rows, ["a b", "cx→d", "e"].map(|part| json!({"part": part})));
}

#[test]
fn a_record_larger_than_any_block_is_split_whole_and_in_order() {
    let words: Vec<String> = (0..300_000).map(|number| format!("w{number:09}")).collect();
    let input = json!({"text": words.join(" ")}).to_string();
    let rows =
        transform("text: string", "last: {type: split, from: in, field: text, into: word}", input).rows;
    assert!(rows.iter().map(|row| row["word"].as_str().unwrap()).eq(words.iter().map(String::as_str)));
}
