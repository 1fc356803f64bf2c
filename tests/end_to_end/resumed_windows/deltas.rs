//! A checkpoint writes what has changed, and not all that there is.

use super::{RESUMING, append};
use crate::support::Scratch;

#[test]
fn a_hundredth_of_the_keys_cost_a_fraction_of_them_all() {
    for kind in ["aggregate", "window, by: count, size: 1"] {
        let scratch = Scratch::new();
        scratch.manifest(&format!(
            "checkpoints: {{interval: 1h}}
tuning: {{mode: off}}
spouts: {{in: {{type: file, path: in.txt, format: lines}}}}
bolts: {{counts: {{type: {kind}, from: in, group_by: [line], compute: {{n: count(*)}}}}}}
sinks: {{out: {{type: count, from: counts}}}}"
        ));
        let [all, few] = [20_000, 200].map(|keys| {
            append(&scratch, "in.txt", &(0..keys).map(|key| format!("{key:020}\n")).collect::<String>());
            scratch.run(&[&RESUMING[..], &["--report", "report.json"]].concat()).succeeds();
            scratch.json("report.json")["checkpoints"]["written_bytes"].as_u64().unwrap()
        });
        assert!(few > 200 * 20 && few < all / 10, "{kind}: {few} bytes after {all}");
    }
}
