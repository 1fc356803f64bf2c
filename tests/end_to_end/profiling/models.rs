//! Versions of a topology's model, and promotion.

use super::samples::table;
use super::{WORDS, ask, refused, text};
use crate::support::Scratch;

const TRAIN: &str = "train --store state --topology words --promote";

fn import(scratch: &Scratch, table: String) {
    scratch.write("samples.csv", table);
    ask(scratch, "samples import samples.csv --store state --topology words");
}

#[test]
fn only_a_better_model_is_promoted_and_a_promotion_can_be_undone() {
    let scratch = Scratch::new();
    import(&scratch, table(0..12, 110.0));
    refused(&scratch, "predict --store state --rate 5/s", "no current model");
    assert_eq!(ask(&scratch, TRAIN)["promoted"], true);
    assert!(text(&scratch, TRAIN).contains("promoted: false, as 0 samples are newer than model 1"));

    // Records have become dearer.
    import(&scratch, table(12..60, 200.0));
    let compared = ask(&scratch, "models compare 1 2 --store state");
    assert!(compared["held_out"] == true && compared["samples"] == 48, "{compared}");
    assert_eq!(ask(&scratch, TRAIN)["promoted"], true);
    import(&scratch, table(60..80, 200.0));
    let compared = ask(&scratch, "models compare 1 3 --store state");
    let miss = |at: usize| compared["models"][at]["relative_error"]["cores"].as_f64().unwrap();
    assert!(miss(1) < miss(0) / 2.0, "{compared}");
    let worse = ask(&scratch, &format!("{TRAIN} --method paper"));
    assert!(worse["promoted"] == false && worse["version"] == 4, "{worse}");
    assert!(worse["reason"].as_str().unwrap().contains("held-out samples"));

    let current = |line: &str| ask(&scratch, &format!("models {line} --store state"))["current"].as_i64();
    assert_eq!(ask(&scratch, "predict --store state --rate 5000/s --set keys=10000")["is_enough"], true);
    let steps = ["list", "promote 2", "promote 3", "rollback", "rollback", "rollback", "rollback"];
    assert_eq!(steps.map(current), [Some(3), Some(2), Some(3), Some(2), Some(3), Some(1), None]);
    refused(&scratch, "models rollback --store state", "no current model");
    refused(&scratch, "models promote 9 --store state", "no model 9");
}

#[test]
fn history_that_is_imported_later_does_not_count_as_newer() {
    let scratch = Scratch::new();
    import(&scratch, table(60..80, 110.0));
    ask(&scratch, TRAIN);
    import(&scratch, table(0..40, 200.0).replace("profile-0", "profile-1"));
    let trained = text(&scratch, TRAIN);
    assert!(
        trained.contains("0 samples are newer") && trained.contains("`profile-0` (20), `profile-1` (40)"),
        "{trained}"
    );
    assert_eq!(ask(&scratch, "train --store state --origin profile-0")["table"]["rows_used"], 20);
}

#[test]
fn a_running_sidecar_follows_promotions_and_adds_samples() {
    let scratch = Scratch::new();
    scratch.write("words.yaml", WORDS.replace("7/s", "50/s"));
    import(&scratch, table(0..12, 110.0));
    let mut running = scratch.spawn(&["run", "words.yaml", "--state-dir=state", "--tuning=recommend"]);
    running.wait_until("it has started", |_| !scratch.lines_so_far("out.jsonl").is_empty());
    ask(&scratch, TRAIN);
    running.wait_until("it uses the model", |it| it.stderr().contains("using model 1"));
    running.wait_until("it has stored a trial", |_| {
        std::thread::sleep(std::time::Duration::from_secs(1));
        text(&scratch, "samples export --store state").contains(",run,")
    });
    ask(&scratch, "models rollback --store state");
    running.wait_until("it drops the model", |it| it.stderr().contains("using no trained model"));
}
