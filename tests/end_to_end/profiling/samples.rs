//! Made-up samples of a topology whose true costs are known.

use serde_json::Value;

use super::{ask, refused, text};
use crate::support::{Scratch, parse_rows};

const HEADER: &str = "recorded_at,origin,rate,workers,threads,queue_bytes,machine_cores,machine_memory_bytes,\
    param:keys,parallelism:work,cores,memory_bytes,latency_p99_ms,throughput,meets_latency,meets_throughput,busy:work";

/// A record takes `micros` on one of up to 8 executors, and a key takes 1,000 bytes. There is 2% of noise.
pub fn table(rows: std::ops::Range<u32>, micros: f64) -> String {
    let row = |row: u32| {
        let (rate, keys) =
            (f64::from(1 + row % 7) * 4000.0, [10_000.0, 50_000.0, 200_000.0][row as usize % 3]);
        let (executors, threads) = (1 + row % 8, 1 + row * 3 % 5 + row % 2 * 3);
        let served = rate.min(f64::from(executors.min(threads)) * 1e6 / micros);
        let (noise, keeps_up) = (0.98 + 0.004 * f64::from(row * 7 % 11), served == rate);
        let (busy, memory) = (served * micros / 1e6 * noise, ((2e7 + keys * 1e3) * noise).round());
        let (cores, latency) =
            (busy + 0.02 * f64::from(threads), 600.0 * noise + 5000.0 * (1.0 - served / rate));
        format!(
            "{},profile-0,{rate},1,{threads},2097152,8,8000000000,{keys},{executors},{cores},{memory},{latency},\
             {served},{},{keeps_up},{busy}\n",
            1000 + row,
            latency <= 1000.0
        )
    };
    format!("{HEADER}\n{}", String::from_iter(rows.map(row)))
}

fn trained() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("samples.csv", table(0..60, 110.0));
    ask(&scratch, "train samples.csv --out model");
    scratch
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn a_round_trip_is_exact_and_no_cell_is_a_formula() {
    let scratch = Scratch::new();
    let mut written = table(0..15, 110.0);
    for odd in ["'=1+1", "\"'@a,\"\"b\"\"\"", "' é ", "'", ""] {
        written = written.replacen(",8000000000,10000,", &format!(",8000000000,{odd},"), 1);
    }
    let written = format!("\u{feff}{written}");
    scratch.write("samples.csv", &written);
    let import = "samples import samples.csv --store state --topology t";
    assert_eq!(ask(&scratch, import)["added"], 15);
    assert_eq!(ask(&scratch, import)["already_stored"], 15);
    assert_eq!(text(&scratch, "samples export --store sqlite://state/sidecar.db"), written);
    let rows = parse_rows(&text(&scratch, "samples export --store state --json"));
    assert_eq!(rows[0]["trial"]["scenario"]["params"]["keys"], "=1+1");
    assert_eq!(text(&scratch, "samples export --store state --since 1d").lines().count(), 1);
}

#[test]
fn a_table_that_a_spreadsheet_saved_reads_the_same_and_bad_rows_are_named() {
    let (scratch, clean) = (Scratch::new(), table(0..9, 110.0));
    let saved = clean.replace(',', ";").replace('.', ",").replace("true", "TRUE").replace('\n', "\r\n");
    scratch.write("saved.csv", format!("{saved}5;run;-3;1;1;1;1;1;1;1;1;1;1;1;1;1;1\r\n"));
    let result = ask(&scratch, "samples import saved.csv --store state --topology t");
    assert_eq!(
        result["left_out"]["rows"][0],
        serde_json::json!({"line": 11, "reason": "`rate` cannot be -3"})
    );
    assert_eq!(text(&scratch, "samples export --store state"), clean);
    refused(&scratch, "samples export --store state --topology u", "has no topology `u`");
    refused(&scratch, "samples export --store nowhere", "there is no store");
    refused(&scratch, "evaluate --store state", "too few samples: 9");
    refused(&scratch, "train saved.csv --target throughput --out model", "cannot have the target");
}

#[test]
fn the_default_beats_its_baselines_on_held_out_configurations() {
    let scratch = Scratch::new();
    scratch.write("samples.csv", table(0..70, 110.0));
    let result = ask(&scratch, "evaluate samples.csv --plots plots");
    for figure in &result["figures"].as_array().unwrap()[..2] {
        let row = |name: &str| {
            figure["predictors"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()
        };
        let rae = |name: &str| number(&row(name)["rae"]);
        assert!(rae("default") < 0.1 && rae("structural model") < 0.1, "{figure}");
        assert!(rae("EDKR").min(rae("straight line")) > 2.0 * rae("default"), "{figure}");
    }
    assert!(number(&result["figures"][0]["predictors"][0]["between_configurations"]) < 0.3, "{result}");
    assert!(number(&result["cpu_error_on_upper_half"]) < 0.1, "{result}");
    let throughput = &result["thresholds"][1];
    assert!(
        number(&throughput["default"]) > 0.95 && number(&throughput["majority_class"]) < 0.9,
        "{throughput}"
    );
    let curve = result["learning_curves"]["blend"].as_array().unwrap();
    assert_eq!(Vec::from_iter(curve.iter().map(|it| number(&it["rows"]))), [8.0, 16.0, 32.0, 52.0]);
    assert_eq!(curve[3]["meets_throughput"], throughput["default"]);
    for (name, label) in [
        ("learning-curve", "paper"),
        ("classifiers", "blend, throughput"),
        ("outliers", "paper, outliers learned"),
    ] {
        assert!(scratch.read(&format!("plots/{name}.svg")).contains(label), "{name}");
    }
}

#[test]
fn cpu_never_falls_with_the_load_and_is_right_past_the_rates_seen() {
    let scratch = trained();
    for (width, at_the_end) in [(2, 2.04), (8, 6.76)] {
        let rows = (1..=120).map(|step| format!("{},{width},50000,{width}\n", step * 500));
        scratch.write(
            "new.csv",
            format!("rate,threads,param:keys,parallelism:work\n{}", String::from_iter(rows)),
        );
        let rows = parse_rows(&text(&scratch, "predict model new.csv --json"));
        let cores = Vec::from_iter(rows.iter().map(|row| number(&row["predicted"])));
        assert!(cores.is_sorted() && (cores[119] / at_the_end - 1.0).abs() < 0.1, "{cores:?}");
    }
    scratch.write("new.csv", "rate,threads\n1,1\n");
    refused(&scratch, "predict model new.csv", "no column `param:keys`");
}

#[test]
fn it_says_what_a_rate_needs() {
    let scratch = trained();
    // 3.3 executors' worth, which may fill 85% of them.
    let need = ask(&scratch, "predict model --rate 30000/s --set keys=100000");
    assert_eq!(
        [&need["configuration"]["threads"], &need["configuration"]["parallelism"]["work"]],
        [4, 4],
        "{need}"
    );
    assert!(
        need["is_enough"] == true && (number(&need["memory_bytes"]["expected"]) / 1.2e8 - 1.0).abs() < 0.1,
        "{need}"
    );
    assert!(text(&scratch, "predict model --rate 1M/s --set keys=100000").contains("no configuration"));
    refused(&scratch, "predict model --rate 5/s", "--set keys=VALUE");
    refused(&scratch, "predict model --rate 5/s --set keys=many", "an amount");
    refused(&scratch, "predict model --rate 5/s --set keys=5m", "such as 10000 or 200000");
    let huge = ask(&scratch, "predict model --rate 5000/s --set keys=5000000000");
    assert!(huge["is_enough"] == false && huge["beyond"][0] == "`keys` from 10000 to 200000", "{huge}");
}

#[test]
fn latency_stays_level_where_no_trial_has_queued() {
    let scratch = Scratch::new();
    scratch.write("samples.csv", table(0..20, 1.0));
    ask(&scratch, "train samples.csv --out model");
    let need = ask(&scratch, "predict model --rate 500k/s --set keys=50000");
    assert!((number(&need["latency_p99_ms"]["expected"]) / 600.0 - 1.0).abs() < 0.1, "{need}");
}

#[test]
fn params_and_times_are_read_as_a_spreadsheet_leaves_them() {
    let (scratch, clean) = (Scratch::new(), table(0..12, 110.0));
    let import = |table: &str| {
        scratch.write("samples.csv", table);
        ask(&scratch, "samples import samples.csv --store state --topology t")
    };
    import(&clean);
    let saved =
        clean.replace(",50000,", ",\"50,000\",").replacen(",10000,", ",#N/A,", 1).replace(",588", ",588.1");
    let again = import(&saved.replace("\n1011,", "\n1798215463000,"));
    assert_eq!(
        [&again["added"], &again["already_stored"], &again["left_out"]["count"]],
        [0, 10, 2],
        "{again}"
    );
}

#[test]
fn a_model_of_format_1_answers_as_it_did() {
    let scratch = Scratch::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/models/topology-1.model");
    scratch.write("model", std::fs::read(fixture).unwrap());
    let need = ask(&scratch, "predict model --rate 12000/s --set keys=50000");
    assert!((number(&need["memory_bytes"]["expected"]) / 7e7 - 1.0).abs() < 0.1, "{need}");
    assert!((number(&need["cores"]["expected"]) / 1.38 - 1.0).abs() < 0.1, "{need}");
}

#[test]
fn the_recorded_sample_sets_are_imported_whole() {
    for name in ["traffic", "word-count", "tpch-q3"] {
        let (scratch, path) =
            (Scratch::new(), format!("{}/datasets/samples/{name}.csv", env!("CARGO_MANIFEST_DIR")));
        let recorded = std::fs::read_to_string(path).unwrap();
        scratch.write("samples.csv", &recorded);
        text(&scratch, "samples import samples.csv --store state --topology recorded");
        assert_eq!(text(&scratch, "samples export --store state"), recorded);
    }
}
