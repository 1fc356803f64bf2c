//! Traffic monitoring, rolling top words and spike detection, as they stand in `topologies/`.

use std::collections::BTreeMap;

use orientstream_datasets::Dataset;
use serde_json::Value;

use crate::support::duckdb::{assert_same_rows, query, table};
use crate::support::in_process::{force_redeploys, start};
use crate::support::{Scratch, generate, parse_rows, pipeline};

fn topology(name: &str) -> String {
    format!("{}/topologies/{name}.yaml", env!("CARGO_MANIFEST_DIR"))
}

/// Writes `in.jsonl`, and returns the statement that makes it DuckDB's table `input`.
fn write_input(scratch: &Scratch, dataset: Dataset, keys: u64, count: usize) -> String {
    scratch.write("in.jsonl", generate(dataset, 1, Some(keys), count));
    table("input", "in.jsonl", dataset.fields().unwrap())
}

/// Runs it on `in.jsonl` through the binary, and then paced and redeployed on the way.
fn assert_gives(scratch: &Scratch, name: &str, params: &[(&str, &str)], expected: &[Value]) {
    assert!(expected.len() >= 20, "{} rows prove little", expected.len());
    let [input, output] = ["in.jsonl", "out.jsonl"].map(|file| scratch.path(file).display().to_string());
    let params = [params, &[("input", &input)]].concat();
    let flags: Vec<String> = params.iter().map(|(name, value)| format!("--set={name}={value}")).collect();
    let path = topology(name);
    let command: Vec<&str> = ["run", &path].into_iter().chain(flags.iter().map(String::as_str)).collect();
    assert_same_rows(&parse_rows(&scratch.run(&command).succeeds().stdout), expected);

    let pace = format!("rate: {}/s\n    event_time:", scratch.read("in.jsonl").lines().count() / 2);
    let paced = std::fs::read_to_string(&path).unwrap().replace("event_time:", &pace);
    let manifest = scratch.write("paced.yaml", paced + "tuning: {limits: {threads: 4}}\n");
    let running = start(manifest, &[&params[..], &[("output", &output)]].concat());
    let mut handle = running.handle();
    force_redeploys(&mut handle, 8, 1);
    let outcome = running.wait();
    assert_eq!((outcome.failure, outcome.dead_letters), (None, 0));
    assert_same_rows(&scratch.rows("out.jsonl"), expected);
}

/// Gives each row of `rows` the windows that its `time` falls into.
fn sliding(rows: &str, slide: u32, slides: u32) -> String {
    format!(
        "(SELECT *, time_bucket(INTERVAL {slide} SECOND, time) - to_seconds(back * {slide}) AS window_start,
           window_start + to_seconds({slide} * {slides}) AS window_end,
           window_end - INTERVAL 1 MICROSECOND AS window_time
         FROM {rows}, range({slides}) AS steps(back))"
    )
}

/// Writes the town and its traffic, and returns the points as `map_match` alone leaves them.
fn match_traffic(scratch: &Scratch, method: &str) -> Vec<Value> {
    scratch.write("roads.geojson", generate(Dataset::Roads, 0, None, 1));
    write_input(scratch, Dataset::Traffic, 20, 3000);
    let fields = "vehicle: string, time: timestamp, latitude: float64, longitude: float64, true_road: string";
    let bolt = format!("last: {{type: map_match, from: in, roads: roads.geojson, method: {method}}}");
    scratch.run_manifest(&pipeline(fields, &bolt).replace("out.jsonl", method), &[]).succeeds();
    scratch.rows(method)
}

#[test]
fn generated_traffic_is_matched_to_the_roads_and_speeds_that_made_it() {
    let scratch = Scratch::new();
    let [hmm, nearest] = ["hmm", "nearest"].map(|method| match_traffic(&scratch, method));
    let right = |rows: &[Value]| rows.iter().filter(|row| row["road"] == row["true_road"]).count();
    println!("of {} points, hmm has {} right and nearest {}", hmm.len(), right(&hmm), right(&nearest));
    assert!(hmm.len() == 3000 && right(&hmm) > 2880 && right(&hmm) > right(&nearest));

    let mut speeds: BTreeMap<u64, Vec<f64>> = BTreeMap::new();
    let town = scratch.json("roads.geojson");
    for row in hmm.iter().filter(|row| row["roads"][0].is_null() && row["speed"].is_number()) {
        let road: usize = row["road"].as_str().unwrap().parse().unwrap();
        let driven_at = town["features"][road]["properties"]["maxspeed"].as_u64().unwrap();
        speeds.entry(driven_at).or_default().push(row["speed"].as_f64().unwrap());
    }
    assert_eq!(speeds.len(), 5);
    for (driven_at, found) in speeds {
        let mean = found.iter().sum::<f64>() / found.len() as f64;
        assert!((mean - driven_at as f64).abs() < 1.5, "{mean} km/h on roads driven at {driven_at}");
    }
}

/// DuckDB's windows over points that were matched with no event time.
fn road_speeds(scratch: &Scratch) -> Vec<Value> {
    match_traffic(scratch, "hmm");
    let load = table("matched", "hmm", &[("time", "timestamp"), ("road", "string"), ("speed", "float64")]);
    let select =
        "SELECT window_start, window_end, window_time, road, avg(speed) AS km_per_hour, count(*) AS points";
    query(
        scratch,
        &format!("{load}{select} FROM {} WHERE speed NOT NULL GROUP BY ALL", sliding("matched", 60, 5)),
    )
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn traffic_gives_each_roads_speed_in_every_window() {
    let scratch = Scratch::new();
    let expected = road_speeds(&scratch);
    assert_gives(
        &scratch,
        "traffic",
        &[("roads", scratch.path("roads.geojson").to_str().unwrap())],
        &expected,
    );
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn the_same_traffic_as_geolife_tracks_gives_the_same_speeds() {
    const HEADER: &str = "Geolife trajectory\r\nWGS 84\r\nAltitude is in Feet\r\nReserved 3\r\n\
                          0,2,255,My Track,0,0,2,8421376\r\n0\r\n";
    let scratch = Scratch::new();
    match_traffic(&scratch, "nearest");
    let mut tracks: BTreeMap<String, String> = BTreeMap::new();
    for point in scratch.rows("in.jsonl") {
        let (time, vehicle) = (point["time"].as_str().unwrap(), point["vehicle"].as_str().unwrap());
        let (latitude, longitude) = (&point["latitude"], &point["longitude"]);
        let track = tracks.entry(format!("Data/{vehicle}/Trajectory/20260101000000.plt"));
        *track.or_insert(HEADER.to_owned()) +=
            &format!("{latitude},{longitude},0,150,46023.0,{},{}\r\n", &time[..10], &time[11..19]);
    }
    tracks.iter().for_each(|(path, track)| _ = scratch.write(path, track));
    let params = ["--set=input=Data/*/Trajectory/*.plt", "--set=roads=roads.geojson"];
    let found = scratch.run(&[&["run", &topology("traffic-geolife")], &params[..]].concat()).succeeds();
    // Tracks have whole seconds, which moves all of a vehicle's points alike and none across a minute.
    assert_same_rows(&parse_rows(&found.stdout), &road_speeds(&scratch));
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn rolling_top_words_are_duckdbs() {
    let scratch = Scratch::new();
    let load = write_input(&scratch, Dataset::TimedSentences, 300, 8000);
    let words = sliding("(SELECT time, unnest(string_split(line, ' ')) AS word FROM input)", 10, 6);
    let sql = format!(
        "{load}SELECT *, row_number() OVER (PARTITION BY window_end ORDER BY count DESC, word) AS rank
         FROM (SELECT window_start, window_end, window_time, word, count(*) AS count FROM {words} GROUP BY ALL)
         QUALIFY rank <= 40"
    );
    assert_gives(&scratch, "rolling-top-words", &[("top", "40")], &query(&scratch, &sql));
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn spikes_are_duckdbs() {
    let scratch = Scratch::new();
    let load = write_input(&scratch, Dataset::Sensors, 50, 20_000);
    let sql = format!(
        "{load}SELECT *, avg(value) OVER recent AS average, count(value) OVER recent AS readings FROM input
         WINDOW recent AS (PARTITION BY device ORDER BY time ROWS 59 PRECEDING)
         QUALIFY readings >= 10 AND abs(value - average) > 0.1 * abs(average)"
    );
    assert_gives(&scratch, "spike-detection", &[], &query(&scratch, &sql));
}
