//! However a table is saved, it gives the same model.

use super::{joined, rows, train};
use crate::support::Scratch;

#[test]
fn every_way_of_saving_a_table_gives_the_same_model() {
    let mut rows = rows(24);
    rows.iter_mut().for_each(|cells| cells[2] = cells[2].replace("avro", "avró"));
    let clean = joined(&rows, ",");
    let grouped = |mark: &str| {
        let mut rows = rows.clone();
        for cells in &mut rows[1..] {
            let (thousands, rest) = cells[0].split_at(cells[0].len() - 3);
            cells[0] = format!("\"{thousands}{mark}{rest}\"");
        }
        rows
    };
    let utf16 = format!("\u{feff}{}", joined(&rows, "\t").replace('\n', "\r\n"));
    let variants: [(&str, Vec<u8>); 8] = [
        (
            "one value typed otherwise",
            clean.replacen("avró", "Avro\u{301}", 1).replacen("json", "ｊｓｏｎ.", 1).into(),
        ),
        ("a byte-order mark", format!("\u{feff}{}", clean.replace('\n', "\r\n")).into()),
        ("UTF-16", utf16.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("Windows-1252", clean.chars().map(|it| it as u8).collect()),
        ("decimal commas", joined(&grouped("_"), ";").replace('.', ",").replace('_', ".").into()),
        ("quoted thousands", joined(&grouped(","), ",").into()),
        ("a title and totals", format!("Load test,,,\n\n{clean},,,\nTotal,60,,31.5\n,,,\n").into()),
        ("padding and blank columns", joined(&rows, ", ").replace('\n', ",,\n").into()),
    ];
    let model_of = |table: &[u8]| {
        let scratch = Scratch::new();
        train(&scratch, table, &[]).succeeds();
        std::fs::read(scratch.path("model")).unwrap()
    };
    let expected = model_of(clean.as_bytes());
    for (what, table) in variants {
        assert!(model_of(&table) == expected, "{what}");
    }
}
