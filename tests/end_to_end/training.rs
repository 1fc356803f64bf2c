//! `train`, `predict` and `evaluate`, on a table whose true relation is known.

mod evaluation;
mod model_files;
mod spreadsheets;

use serde_json::{Value, json};

use crate::support::{Finished, Scratch, parse_rows};

fn cores(rate: f64, threads: f64, codec: &str) -> f64 {
    (0.1 + rate * 1e-4 + 0.05 * threads) * if codec == "json" { 1.5 } else { 1.0 }
}

/// A header and `count` rows, with up to 2% of noise.
fn rows(count: u32) -> Vec<Vec<String>> {
    let header = ["rate", "threads", "codec", "cores"].map(str::to_owned).to_vec();
    let rows = (0..count).map(|row| {
        let (rate, threads) = (f64::from(1000 + row * 37 % 101 * 190), f64::from(1 + row % 4));
        let codec = if row % 3 == 0 { "json" } else { "avro" };
        let measured = cores(rate, threads, codec) * (0.98 + 0.004 * f64::from(row * 7 % 11));
        vec![rate.to_string(), threads.to_string(), codec.to_owned(), format!("{measured:.4}")]
    });
    [header].into_iter().chain(rows).collect()
}

fn joined(rows: &[Vec<String>], delimiter: &str) -> String {
    rows.iter().map(|cells| cells.join(delimiter) + "\n").collect()
}

fn train(scratch: &Scratch, table: impl AsRef<[u8]>, flags: &[&str]) -> Finished {
    scratch.write("table.csv", table);
    scratch.run(&[&["train", "table.csv", "--target", "cores", "--out", "model"], flags].concat())
}

fn predict(scratch: &Scratch, table: &str, flags: &[&str]) -> Finished {
    scratch.write("new.csv", table);
    scratch.run(&[&["predict", "model", "new.csv"], flags].concat())
}

fn trained() -> Scratch {
    let scratch = Scratch::new();
    train(&scratch, joined(&rows(60), ","), &[]).succeeds();
    scratch
}

fn result(finished: Finished) -> Value {
    serde_json::from_str(&finished.succeeds().stdout).unwrap()
}

fn lines_named(remarks: &Value) -> Vec<u64> {
    remarks["rows"].as_array().unwrap().iter().map(|row| row["line"].as_u64().unwrap()).collect()
}

#[test]
fn predictions_are_near_the_truth_and_keep_every_row_and_column() {
    let table = "note,Codec,threads,rate\n\"a, \"\"b\"\"\",json,2,9000\nx,avro,3,#N/A\n,,,\ny,AVRO,3,15000\n";
    let finished = predict(&trained(), table, &[]).succeeds().says("line 3: `rate` is `#N/A`");
    let lines = Vec::from_iter(finished.stdout.lines());
    assert_eq!(lines.len(), 5);
    assert_eq!(
        [lines[0], lines[2], lines[3]],
        ["note,Codec,threads,rate,predicted,low,high", "x,avro,3,#N/A,,,", ",,,,,,"]
    );
    for (row, truth) in [(1, cores(9000.0, 2.0, "json")), (4, cores(15000.0, 3.0, "avro"))] {
        let added = lines[row].strip_prefix(table.lines().nth(row).unwrap()).unwrap();
        let added = Vec::from_iter(added.split(',').skip(1).map(|cell| cell.parse::<f64>().unwrap()));
        assert!(
            (added[0] / truth - 1.0).abs() < 0.04 && added[1] < added[0] && added[0] < added[2],
            "{added:?}"
        );
    }
}

#[test]
fn a_result_keeps_its_dialect_and_can_be_predicted_again() {
    let scratch = trained();
    let first = predict(&scratch, "rate;threads;codec\n9000,5;2;json\n", &[]).succeeds().stdout;
    let second = predict(&scratch, &first, &[]).succeeds().stdout;
    let [header, row] = [0, 1].map(|line| Vec::from_iter(second.lines().nth(line).unwrap().split(';')));
    assert_eq!(header[3..], ["predicted", "low", "high", "predicted (2)", "low (2)", "high (2)"]);
    assert!(row[3].starts_with("1,6") && row[3..6] == row[6..], "{row:?}");
}

#[test]
fn an_unseen_category_gets_an_interval_that_spans_the_known_ones() {
    let table = "rate,threads,codec\n9000,2,avro\n9000,2,json\n9000,2,proto\n";
    let rows =
        parse_rows(&predict(&trained(), table, &["--json"]).succeeds().says("was never `proto`").stdout);
    assert_eq!([&rows[2]["low"], &rows[2]["high"]], [&rows[0]["low"], &rows[1]["high"]]);
}

#[test]
fn rows_and_columns_that_are_left_out_are_named() {
    let mut rows = rows(150);
    for (row, cells) in rows.iter_mut().enumerate() {
        let own = [row.to_string(), "4".into(), format!("run {row}"), String::new()];
        cells.extend(if row == 0 { ["id", "nodes", "label", ""].map(str::to_owned) } else { own });
    }
    (rows[3][0], rows[5][3], rows[9][1]) = (String::new(), "#DIV/0!".into(), "two".into());
    rows[11].truncate(2);
    (rows[20][3], rows[30][3]) = ("-1.5".into(), "40.5".into());
    let report = result(train(&Scratch::new(), joined(&rows, ","), &["--json"]));
    assert_eq!(report["table"]["inputs"], json!(["rate", "threads", "codec"]));
    let unused = report["table"]["unused_columns"].as_array().unwrap();
    assert_eq!(Vec::from_iter(unused.iter().map(|it| &it["name"])), ["id", "nodes", "label"]);
    assert_eq!(lines_named(&report["table"]["left_out"]), [4, 6, 10, 12]);
    assert_eq!(lines_named(&report["outliers"]), [21, 31]);
}

#[test]
fn a_huge_table_is_sampled() {
    let report = result(train(&Scratch::new(), joined(&rows(6000), ","), &["--json", "--method=paper"]));
    assert_eq!([&report["table"]["usable_rows"], &report["table"]["rows_used"]], [6000, 5000]);
}

#[test]
fn a_table_that_cannot_be_used_is_refused_with_the_cause() {
    let (scratch, table) = (trained(), joined(&rows(20), ","));
    for (table, flags, cause) in [
        (table.replace("cores", "core"), &[][..], "Did you mean `core`?"),
        (table.clone(), &["--ignore=node"], "no column `node`, which --ignore names"),
        (table.replace("threads", "cores"), &[], "columns 2 and 4 could both be `cores`"),
        (table.replace("codec,cores", "cores,other"), &[], "must hold numbers"),
        (table.clone(), &["--ignore=rate", "--ignore=threads", "--ignore=codec"], "no column is left"),
        (joined(&rows(3), ","), &[], "3 can be used, and at least 8"),
        (String::new(), &[], "it is empty"),
        ("PK\x03\x04".into(), &[], "save the sheet as CSV"),
        ("rate,cores\n".to_owned() + &"\"1,500\",2\n\"2,500\",3\n".repeat(5), &[], "line 2: `1,500`"),
    ] {
        train(&scratch, table, flags).exits_with(2).says(cause);
    }
    predict(&scratch, "rate,codec\n1,json\n", &[]).exits_with(2).says("no column `threads`");
}
