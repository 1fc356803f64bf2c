//! `evaluate`'s figures and plots.

use serde_json::Value;

use super::{joined, lines_named, result, rows};
use crate::support::Scratch;

fn evaluate(scratch: &Scratch, rows: &[Vec<String>], flags: &[&str]) -> Value {
    scratch.write("table.csv", joined(rows, ","));
    result(scratch.run(&[&["evaluate", "table.csv", "--json", "--target", &rows[0][3]], flags].concat()))
}

#[test]
fn both_methods_are_scored_on_every_row() {
    let (scratch, mut rows) = (Scratch::new(), rows(80));
    (rows[0][3], rows[40][3]) = ("<cores>".into(), "9.5".into());
    let report = evaluate(&scratch, &rows, &["--threshold=1.5", "--plots=plots"]);
    let figure = |path: &str| report.pointer(&format!("/methods/{path}")).unwrap().as_f64().unwrap();
    let truths = Vec::from_iter(rows[1..].iter().map(|cells| cells[3].parse::<f64>().unwrap()));
    let mean = truths.iter().sum::<f64>() / 80.0;
    let spread = truths.iter().map(|truth| (truth - mean).abs()).sum::<f64>() / 80.0;
    for learner in ["0", "0/learners/7", "1", "1/learners/3"] {
        assert!(
            (figure(&format!("{learner}/mae")) / figure(&format!("{learner}/rae")) - spread).abs() < 1e-9
        );
    }
    assert!(figure("0/rae") < 0.3 && figure("0/rae") < figure("1/rae"), "{report}");
    assert!(figure("0/rae") < figure("0/learning_curve/0/rae") && figure("0/coverage") > 0.8, "{report}");
    assert_eq!(lines_named(&report["methods"][0]["outliers"]), [41]);
    let met = truths.iter().filter(|truth| **truth <= 1.5).count() as f64 / 80.0;
    assert_eq!(figure("0/classification/majority_class"), met.max(1.0 - met));
    assert!(figure("0/classification/classifier") > 0.85 && figure("1/classification/classifier") > 0.75);

    let scatter = scratch.read("plots/predicted-against-true.svg");
    assert_eq!(scatter.matches("<circle").count(), 80 + 2, "one for each row, and the legend's");
    assert!(scratch.read("plots/learning-curve.svg").contains("Learning curve of &lt;cores&gt;"));
}

#[test]
fn a_group_is_held_out_whole() {
    // Each run has its own level, which only its own rows can tell.
    let mut rows = vec![["run", "rate", "threads", "cores"].map(str::to_owned).to_vec()];
    rows.extend(
        (0..96)
            .map(|row| [row % 12, 1 + row % 12, 1, 10 + row % 12 * 7 % 12].map(|it| it.to_string()).to_vec()),
    );
    let [by_row, by_run] = ["--ignore=run", "--group=run"].map(|flag| {
        evaluate(&Scratch::new(), &rows, &[flag, "--method=blend"])["methods"][0]["rae"].as_f64().unwrap()
    });
    assert!(by_row < 0.1 && by_run > 0.7, "{by_row} and {by_run}");
}
