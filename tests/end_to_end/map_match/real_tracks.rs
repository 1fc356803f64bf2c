//! Real GPS tracks, against the routes that Kubička and others labelled. `--nocapture` shows the figures.

use std::collections::HashSet;
use std::path::Path;

use serde_json::json;

use super::{FIELDS, at, route};
use crate::support::{json_lines, shared_data, transform};

const TRACKS: [&str; 6] = ["00000005", "00000006", "00000007", "00000039", "00000046", "00000085"];

fn table(track: &Path, extension: &str) -> Vec<Vec<f64>> {
    let text = std::fs::read_to_string(track.with_extension(extension)).unwrap();
    text.lines().map(|line| line.split_whitespace().map(|cell| cell.parse().unwrap()).collect()).collect()
}

/// The kilometres of arcs that are true, that are matched, and that are both.
fn lengths(track: &Path, method: &str) -> [f64; 3] {
    let point =
        |row: &Vec<f64>| json!({"vehicle": "v", "longitude": row[0], "latitude": row[1], "time": at(row[2])});
    let points: Vec<_> = table(track, "track").iter().map(point).collect();
    let files = format!("nodes: '{0}.nodes', arcs: '{0}.arcs'", track.display());
    let bolt = format!("last: {{type: map_match, from: in, method: {method}, {files}}}");
    let rows = transform(FIELDS, &bolt, json_lines(&points)).rows;
    assert_eq!(rows.len(), points.len());

    let matched: HashSet<usize> = route(&rows).iter().map(|road| road.parse().unwrap()).collect();
    let truth: HashSet<usize> = table(track, "route").iter().map(|row| row[0] as usize).collect();
    let (nodes, arcs) = (table(track, "nodes"), table(track, "arcs"));
    let kilometres = |arc: &usize| {
        let [a, b] = [0, 1].map(|end| &nodes[arcs[*arc][end] as usize]);
        ((a[0] - b[0]) * a[1].to_radians().cos()).hypot(a[1] - b[1]) * 111.195
    };
    [&truth, &matched, &(&truth & &matched)].map(|arcs| arcs.iter().map(kilometres).sum())
}

#[test]
fn nine_tenths_of_the_shared_routes_are_matched_and_nine_tenths_of_the_match_is_true() {
    let Some(folder) = shared_data("map-matching") else { return };
    let score = |name: &str, method: &str, [truth, matched, both]: [f64; 3]| {
        let (found, right) = (100.0 * both / truth, 100.0 * both / matched);
        println!("{name:8} {method:7} {truth:5.1} km: {found:5.1}% matched, {right:5.1}% of the match true");
        (found, right)
    };
    let [hmm, nearest] = ["hmm", "nearest"].map(|method| {
        let each = TRACKS.map(|track| lengths(&folder.join(track), method));
        TRACKS.iter().zip(each).for_each(|(track, lengths)| _ = score(track, method, lengths));
        score("all", method, [0, 1, 2].map(|kind| each.iter().map(|lengths| lengths[kind]).sum()))
    });
    assert!(hmm.0 >= 90.0 && hmm.1 >= 90.0, "{hmm:?}");
    assert!(hmm.0 > nearest.0 && hmm.1 > nearest.1, "{hmm:?} against {nearest:?}");
}
