//! The example that every stream processor starts with, against an independent count.

use std::fs;

use orientstream_datasets::Dataset;

use crate::support::{
    Scratch, assert_same_counts, count_words, counts, example, generate, parse_rows, shared_data,
};

#[track_caller]
fn assert_counts_words(manifest: &str, text: &str) {
    let scratch = Scratch::new();
    scratch.write("jobs/word-count.yaml", manifest);
    scratch.write("book.txt", text);
    scratch.run(&["run", "jobs/word-count.yaml", "--set", "input=book.txt"]).succeeds();
    // A path written in the manifest starts at its folder, and one from `--set` at the working directory.
    let found = counts(&scratch.rows("jobs/counts.jsonl"), &["word"], "count");
    assert_same_counts(&found, &count_words(text.trim_start_matches('\u{feff}')));
}

fn unchanged() -> String {
    fs::read_to_string(example("word-count.yaml")).unwrap()
}

fn assert_counts_words_at_each_parallelism(text: &str) {
    for executors in [1, 2, 3, 8] {
        let pin = |manifest: String, kind: &str| {
            let line = format!("    type: {kind}\n");
            assert!(manifest.contains(&line));
            manifest.replacen(&line, &format!("{line}    parallelism: {executors}\n"), 1)
        };
        assert_counts_words(&["file", "split", "aggregate"].into_iter().fold(unchanged(), pin), text);
    }
}

#[test]
fn moby_dick_is_counted_exactly_at_parallelism_1_2_3_and_8() {
    let Some(path) = shared_data("text/moby-dick.txt") else { return };
    let text = fs::read_to_string(path).unwrap();
    assert!(text.starts_with('\u{feff}'));
    assert_counts_words(&unchanged(), &text);
    assert_counts_words_at_each_parallelism(&text);
}

#[test]
fn generated_sentences_are_counted_exactly_at_parallelism_1_2_3_and_8() {
    assert_counts_words_at_each_parallelism(&generate(Dataset::Sentences, 1, None, 20_000));
}

#[test]
fn any_white_space_parts_words_and_any_word_survives() {
    let text =
        "\u{feff}a  b\tc\r\n\n   \n\"a\" a\\b naïve\u{a0}鯨\u{3000}🐋 \u{1}x\nan-uncommonly-long-word a";
    assert_counts_words(&unchanged(), text);
}

#[test]
fn an_empty_input_has_no_words() {
    assert_counts_words(&unchanged(), "");
}

#[test]
fn it_works_in_a_pipe() {
    let (scratch, text) = (Scratch::new(), generate(Dataset::Sentences, 2, Some(500), 5000));
    let mut running =
        scratch.spawn(&["run", &example("word-count.yaml"), "--set", "input=-", "--set", "output=-"]);
    running.feed(&text);
    running.close_input();
    let rows = parse_rows(&running.wait().succeeds().stdout);
    assert_same_counts(&counts(&rows, &["word"], "count"), &count_words(&text));
}
