//! Model files: reproducible, checked, and never written over anything else.

use std::fs;

use super::{joined, predict, rows, train, trained};
use crate::support::{Scratch, parse_rows};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/models");

#[test]
fn models_of_version_1_still_give_their_predictions() {
    for method in ["blend", "paper"] {
        let (model, table) = (format!("{FIXTURES}/{method}-1.model"), format!("{FIXTURES}/table.csv"));
        let now = parse_rows(&Scratch::new().run(&["predict", &model, &table, "--json"]).succeeds().stdout);
        let then = parse_rows(&fs::read_to_string(format!("{FIXTURES}/{method}-1.jsonl")).unwrap());
        assert_eq!((now.len(), then.len()), (8, 8));
        for (now, then) in now.iter().zip(then) {
            for key in ["predicted", "low", "high"] {
                assert!((now[key].as_f64().unwrap() - then[key].as_f64().unwrap()).abs() < 1e-6, "{now}");
            }
        }
    }
}

#[test]
fn the_seed_decides_the_model() {
    let [first, again, other] = ["--seed=1", "--seed=1", "--seed=2"].map(|seed| {
        let scratch = Scratch::new();
        train(&scratch, joined(&rows(20), ","), &[seed]).succeeds();
        fs::read(scratch.path("model")).unwrap()
    });
    assert!(first == again && first != other);
}

#[test]
fn a_damaged_model_or_one_of_another_version_is_refused() {
    let scratch = trained();
    let sound = fs::read(scratch.path("model")).unwrap();
    let with = |at: usize, byte: u8| [&sound[..at], &[byte], &sound[at + 1..]].concat();
    for (bytes, cause) in [
        (with("OrientStream model\n".len(), 9), "format version 9, and this program reads version 1"),
        (with(5000, !sound[5000]), "damaged"),
        (sound[..sound.len() / 2].to_vec(), "cut short"),
        (b"rate,cores\n".to_vec(), "it is not a model"),
    ] {
        scratch.write("model", bytes);
        predict(&scratch, "rate,threads,codec\n1,1,json\n", &[]).exits_with(2).says(cause);
    }
}

#[test]
fn nothing_but_a_model_is_replaced_and_only_by_a_whole_one() {
    let scratch = trained();
    let (table, model) = (scratch.read("table.csv"), fs::read(scratch.path("model")).unwrap());
    scratch
        .run(&["train", "table.csv", "--target=cores", "--out=table.csv"])
        .exits_with(2)
        .says("not a model");
    assert_eq!(scratch.read("table.csv"), table);
    train(&scratch, "cores\n1\n", &[]).exits_with(2);
    assert!(fs::read(scratch.path("model")).unwrap() == model);
}
