//! `demo`, on a shortened clock.

use serde_json::Value;

use crate::support::Scratch;

#[test]
fn the_demo_runs_one_load_in_three_configurations() {
    let output = Scratch::new().run(&["demo", "--duration", "2s", "--json"]).succeeds().stdout;
    let reports: Value = serde_json::from_str(&output).unwrap();
    // 2 s at a mean of 2,610 records a second.
    for (name, lookups) in [("tuned", 1), ("fixed_for_peak", 16), ("sized_by_hand", 26)] {
        assert_eq!(reports[name]["records_in"], 5220, "{name}");
        assert_eq!(reports[name]["timeline"][0]["parallelism"]["owner"], lookups, "{name}");
    }
}

#[test]
fn the_demo_ends_with_the_saving() {
    let output = Scratch::new().run(&["demo", "--duration", "1s"]).succeeds().stdout;
    assert!(
        output.contains("The same 2610 records") && output.contains("Saving against fixed for peak: "),
        "{output}"
    );
}
