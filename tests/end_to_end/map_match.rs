//! `map_match` on small maps whose answers can be worked out on paper.

mod real_tracks;

use orientstream_datasets::Dataset;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::in_process::{force_redeploys, start};
use crate::support::{Scratch, generate, integers, json_lines, parse_rows, pipeline, sorted};

const FIELDS: &str = "vehicle: string, time: timestamp, latitude: float64, longitude: float64";
const METRES_A_DEGREE: f64 = 111_195.0;

fn at(seconds: f64) -> String {
    let minutes = (seconds / 60.0) as u64;
    format!("2026-01-01T{:02}:{:02}:{:06.3}Z", minutes / 60, minutes % 60, seconds % 60.0)
}

fn route(rows: &[Value]) -> Vec<&str> {
    rows.iter().flat_map(|row| row["roads"].as_array().unwrap()).map(|road| road.as_str().unwrap()).collect()
}

fn roads(rows: &[Value]) -> Vec<&str> {
    rows.iter().map(|row| row["road"].as_str().unwrap_or("-")).collect()
}

/// Points of one vehicle, as seconds and then metres east and north of where the equator meets Greenwich.
fn drive(points: &[(i32, i32, i32)]) -> String {
    let point = |&(second, east, north): &(i32, i32, i32)| {
        let [longitude, latitude] = [east, north].map(|metres| f64::from(metres) / METRES_A_DEGREE);
        json!({"vehicle": "v", "time": at(second.into()), "latitude": latitude, "longitude": longitude})
    };
    json_lines(&points.iter().map(point).collect::<Vec<_>>())
}

/// `main` leads east to `short` and then `north`. `service` runs beside it and joins nothing.
fn town() -> Scratch {
    let road = |id: &str, oneway: bool, ends: [[i32; 2]; 2]| {
        let geometry = json!({"type": "LineString", "coordinates": ends.map(|end| end.map(|it| f64::from(it) / METRES_A_DEGREE))});
        json!({"type": "Feature", "id": id, "properties": {"oneway": oneway}, "geometry": geometry})
    };
    let features = [
        road("main", false, [[0, 0], [1000, 0]]),
        road("short", false, [[1000, 0], [1000, 30]]),
        road("north", false, [[1000, 30], [1000, 9000]]),
        road("service", false, [[250, 20], [350, 20]]),
        road("westward", true, [[1000, -3000], [0, -3000]]),
        road("eastward", true, [[0, -3020], [1000, -3020]]),
        json!({"type": "Feature", "geometry": {"type": "Point", "coordinates": [0, 0]}}),
    ];
    let scratch = Scratch::new();
    scratch.write(
        "roads.json",
        format!("\u{feff}{}", json!({"type": "FeatureCollection", "features": features})),
    );
    scratch
}

fn manifest(keys: &str) -> String {
    pipeline(FIELDS, &format!("last: {{type: map_match, from: in, roads: roads.json, {keys}}}"))
}

/// The rows, and standard error.
fn matched(manifest: &str, input: &str) -> (Vec<Value>, String) {
    let scratch = town();
    scratch.write("in.jsonl", input);
    let stderr = scratch.run_manifest(manifest, &[]).succeeds().stderr;
    (scratch.rows("out.jsonl"), stderr)
}

#[test]
fn the_route_outweighs_a_nearer_road_and_gives_the_speed() {
    let input = drive(&[(0, 200, 3), (10, 300, 14), (20, 400, -4), (70, 900, 0), (90, 1002, 200)]);
    let (rows, _) = matched(&manifest(""), &input);
    assert_eq!(roads(&rows), ["main", "main", "main", "main", "north"]);
    assert_eq!(route(&rows), ["main", "short", "north"]);
    let speeds: Vec<_> = rows.iter().map(|row| row["speed"].as_f64().map(f64::round)).collect();
    assert_eq!(speeds, [None, Some(36.0), Some(36.0), Some(36.0), Some(54.0)]);
    let (rows, _) = matched(&manifest("method: nearest"), &input);
    assert_eq!(route(&rows), ["main", "service", "main", "north"]);
}

#[test]
fn a_one_way_road_is_not_driven_backwards() {
    let (rows, _) = matched(&manifest(""), &drive(&[(0, 100, -3005), (5, 200, -3005), (10, 300, -3005)]));
    assert_eq!(roads(&rows), ["eastward"; 3]);
}

#[test]
fn a_track_survives_an_outlier_a_halt_a_break_and_a_silence() {
    let points = [(0, 500, 0), (5, 550, 900), (10, 600, 0), (20, 600, 0), (30, 500, -3020), (40, 600, -3020)];
    let (rows, _) = matched(&manifest(""), &drive(&[&points[..], &[(400, 700, -3020)]].concat()));
    assert_eq!(roads(&rows), ["main", "-", "main", "main", "eastward", "eastward", "eastward"]);
    let speeds: Vec<_> = rows.iter().map(|row| row["speed"].as_f64().map(f64::round)).collect();
    assert_eq!(speeds, [None, None, Some(36.0), Some(0.0), None, Some(36.0), None]);
}

#[test]
fn event_time_sorts_points_and_without_it_disorder_is_a_dead_letter() {
    let input = drive(&[(0, 500, 0), (20, 700, 0), (10, 600, 0), (40, 900, 0), (5, 550, 0)]);
    let timed =
        manifest("").replace("format: json", "format: json, event_time: {field: time, max_delay: 15s}");
    let (rows, stderr) = matched(&timed, &input);
    assert!(rows.len() == 4 && rows[1..].iter().all(|row| row["speed"].as_f64().unwrap().round() == 36.0));
    assert!(stderr.contains("in.jsonl:5") && stderr.contains("it is late"), "{stderr}");
    let (rows, stderr) = matched(&manifest(""), &input);
    assert_eq!((rows.len(), stderr.matches("has had a later point").count()), (3, 2));
}

#[test]
fn a_silent_vehicles_points_come_out_while_the_input_is_open() {
    let scratch = town();
    scratch.manifest(&manifest("max_lag: 200ms").replace("in.jsonl", "'-'").replace("out.jsonl", "'-'"));
    let mut running = scratch.spawn(&["run", "m.yaml"]);
    running.feed(drive(&[(0, 300, 8)]));
    running.wait_until("the point is decided", |running| !running.stdout().is_empty());
    assert_eq!(roads(&parse_rows(&running.stdout())), ["main"]);
}

#[test]
fn bad_coordinates_are_dead_letters() {
    let point = |latitude: Value, longitude: Value| json!({"vehicle": "v", "time": at(1.0), "latitude": latitude, "longitude": longitude});
    let bad = [point(json!(116.3), json!(39.9)), point(json!(0), json!(-181)), point(json!(null), json!(0))];
    let (rows, stderr) = matched(&manifest(""), &(json_lines(&bad) + &drive(&[(2, 500, 0)])));
    assert_eq!(roads(&rows), ["main"]);
    for reason in ["latitude 116.3 is not from -90 to 90", "longitude -181 is not", "it has no `latitude`"] {
        assert!(stderr.contains(reason), "{stderr}");
    }
}

#[test]
fn bad_maps_and_settings_say_where_and_why() {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", "");
    scratch.write("nodes", "0\t0\r\n0.01,0\r\n\r\n");
    let swapped = r#"{"geometry": {"type": "LineString", "coordinates": [[39.9, 116.3], [39.9, 116.4]]}}"#;
    for (keys, content, code, message) in [
        ("roads: map", "{\n\"features\": [", 1, "map: it is not GeoJSON: EOF while parsing a list at line 2"),
        ("roads: map", "{\"features\": []}", 1, "map has no roads"),
        ("roads: map", swapped, 1, "feature 0, counting from 0: the latitude 116.3"),
        ("roads: map, road_id: name", swapped, 1, "no property `name`"),
        ("nodes: nodes, arcs: map", "0 1\n1 2\n", 1, "map:2: there is no node 2"),
        ("nodes: nodes, arcs: map", "from,to\n0,1\n", 1, "map:1: cannot read `from,to`"),
        ("roads: missing", "", 2, "which does not exist"),
        ("nodes: nodes", "", 2, "needs one road network"),
        ("roads: map, time: vehicle", "", 2, "needs `vehicle` to be a timestamp, not string"),
        ("roads: map, radius: 50", "", 2, "a distance from"),
        ("roads: map, grouping: shuffle", "", 2, "would divide a vehicle's points"),
    ] {
        scratch.write("map", content);
        let manifest = pipeline(FIELDS, &format!("last: {{type: map_match, from: in, {keys}}}"));
        scratch.run_manifest(&manifest, &[]).exits_with(code).says(message);
    }
}

#[test]
fn points_decided_in_haste_are_the_same_with_event_time_and_redeploys_and_never_late_for_a_window() {
    let scratch = Scratch::new();
    scratch.write("roads.json", generate(Dataset::Roads, 0, None, 1));
    // Leaving out lines gives every vehicle gaps, some of them longer than the timeout.
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let traffic = generate(Dataset::Traffic, 2, Some(10), 2500);
    scratch.write(
        "in.jsonl",
        String::from_iter(traffic.split_inclusive('\n').filter(|_| random.random_bool(0.6))),
    );
    let hasty = manifest("gps_error: 25m, radius: 120m, max_lag: 12s, idle_timeout: 18s");
    scratch.run_manifest(&hasty.replace("out.jsonl", "plain.jsonl"), &[]).succeeds();

    let timed = hasty
        .replace("format: json", "format: json, event_time: {field: time}, rate: 500/s")
        .replace("bolts: {", "bolts: {w: {type: window, from: last, size: 1s, compute: {n: count(*)}}, ")
        .replace("sinks: {", "sinks: {counts: {type: file, from: w, path: counts.jsonl}, ");
    let running = start(scratch.manifest(&timed), &[]);
    force_redeploys(&mut running.handle(), 12, 1);
    assert_eq!(running.wait().failure, None);
    let points = scratch.read("in.jsonl").lines().count();
    assert_eq!(integers(&scratch.rows("counts.jsonl"), "n").iter().sum::<i64>(), points as i64);
    assert!(sorted(scratch.rows("out.jsonl")) == sorted(scratch.rows("plain.jsonl")));
}
