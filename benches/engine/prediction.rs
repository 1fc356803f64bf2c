//! The paper's tables of prediction errors, redone: profile each of its three workloads, then evaluate.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use serde_json::Value;

use crate::Scale;
use crate::endless::{WORKLOADS, Workload};
use crate::table::Figure;

const BUDGET_SECONDS: u64 = 600;
/// `evaluate` needs 12, whatever the scale.
const FEWEST_TRIALS: u64 = 14;

pub fn run(scale: Scale) -> Vec<Figure> {
    WORKLOADS.iter().flat_map(|workload| workload.figures(&workload.evaluate(scale))).collect()
}

impl Workload {
    fn evaluate(&self, scale: Scale) -> Value {
        let scratch = self.set_up();
        let limits = match scale.of(BUDGET_SECONDS) {
            seconds if seconds < 7 * FEWEST_TRIALS => {
                vec![format!("--trials={FEWEST_TRIALS}"), "--trial-length=2s".into()]
            }
            seconds => vec![format!("--budget={seconds}s")],
        };
        let mut profile = scratch.command(&["profile", "manifest.yaml", "--state-dir=state"]);
        assert!(profile.args(self.vary).args(limits).stdout(Stdio::null()).status().unwrap().success());
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("prediction");
        let samples = kept.join(format!("{}.csv", self.name));
        fs::create_dir_all(&kept).unwrap();
        fs::write(&samples, scratch.run(&["samples", "export", "--store=state"]).succeeds().stdout).unwrap();
        let plots = format!("--plots={}", kept.join(self.name).display());
        let evaluated = scratch.run(&["evaluate", samples.to_str().unwrap(), &plots, "--json"]).succeeds();
        serde_json::from_str(&evaluated.stdout).unwrap()
    }

    fn figures(&self, result: &Value) -> Vec<Figure> {
        let all = |list: &Value| list.as_array().unwrap().clone();
        let figure = |what: String, value: &Value, unit| {
            let factor = if unit == "%" { 100.0 } else { 1.0 };
            Figure::new(
                format!("{}: {what}", self.name),
                factor * value.as_f64().unwrap_or(f64::INFINITY),
                unit,
            )
        };
        let mut figures = vec![
            figure("trials".into(), &result["table"]["rows_used"], ""),
            figure("most memory over least".into(), &result["figures"][1]["highest_over_lowest"], "×")
                .at_least(4.0),
            figure(
                "CPU error on the upper half of the rates".into(),
                &result["cpu_error_on_upper_half"],
                "%",
            )
            .at_most(15.0),
        ];
        for (scores, (what, most)) in all(&result["figures"]).iter().zip([("CPU", 10.0), ("memory", 9.0)]) {
            for row in all(&scores["predictors"]) {
                let name = row["name"].as_str().unwrap();
                let rae = figure(format!("{what} RAE, {}", name.trim()), &row["rae"], "%");
                figures.push(if name == "default" { rae.at_most(most) } else { rae });
                if !name.starts_with(' ') && !name.contains("outliers") {
                    figures.push(figure(
                        format!("{what} RAE at one rate, {name}"),
                        &row["between_configurations"],
                        "%",
                    ));
                }
            }
            let coverage = || figure(format!("{what} within its 90% interval"), &scores["coverage"], "%");
            figures.extend([coverage().at_least(85.0), coverage().at_most(95.0)]);
        }
        for scores in all(&result["thresholds"]) {
            let name = scores["threshold"].as_str().unwrap();
            figures.push(figure(format!("{name}, trials that fail"), &scores["failing"], "%").at_least(25.0));
            figures.push(figure(format!("{name}, default is right"), &scores["default"], "%").at_least(96.0));
            for rival in ["paper", "majority_class"] {
                figures.push(figure(format!("{name}, {rival} is right"), &scores[rival], "%"));
            }
        }
        figures
    }
}
