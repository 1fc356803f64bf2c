//! `lookup-kafka.yaml`, whose workers each keep to eight requests at once.

use std::time::{Duration, Instant};

use orientstream_datasets::Dataset;
use serde_json::Value;

use super::stage::Stage;
use crate::Scale;
use crate::support::http::Service;
use crate::support::server::Served;
use crate::table::Figure;

const NAME: &str = "lookup-kafka";
const SERVICE_TIME: Duration = Duration::from_millis(20);
const FLAT_OUT_SECONDS: u64 = 20;
/// Seconds and the rate during them. One worker answers at most 400 a second.
const LOAD: [(u64, f64); 5] = [(20, 100.0), (40, 500.0), (40, 900.0), (60, 1200.0), (420, 100.0)];

fn set_up(service: &Service) -> Stage {
    let manifest = [env!("CARGO_MANIFEST_DIR"), "topologies/lookup-kafka.yaml"].iter().collect();
    Stage::new(manifest, 12, &[&format!("service={}", service.url())])
}

fn serve(stage: &Stage) -> Served<'_> {
    // With four, each of one, two and four workers can use all of its eight executors.
    Served::of(&stage.scratch, stage.spawn("cluster run --partitions=4 --listen=0"))
}

pub fn lookup(scale: Scale) -> Vec<Figure> {
    let [one, four] = [1, 4].map(|workers| flat_out(workers, scale));
    let mut figures = vec![
        Figure::new("one worker, flat out", one, "records/s"),
        Figure::new("four workers, flat out", four / one, "times").at_least(3.2),
    ];
    figures.extend(tuned(scale));
    figures
}

/// The records a second that it commits while it has a backlog.
fn flat_out(workers: u32, scale: Scale) -> f64 {
    let service = Service::owners(SERVICE_TIME);
    let (stage, seconds) = (set_up(&service), scale.of(FLAT_OUT_SECONDS));
    let served = serve(&stage);
    served.says(&format!("rebalance {NAME} --workers {workers} --executors owner=8"));
    stage.feed(&mut *Dataset::Ids.generator(1, None), 1e6, 2000.0 * (seconds + 5) as f64 / 1e6);
    std::thread::sleep(Duration::from_secs(4));
    let (before, began) = (stage.output.consume_all().len(), Instant::now());
    std::thread::sleep(Duration::from_secs(seconds));
    let rate = (stage.output.consume_all().len() - before) as f64 / began.elapsed().as_secs_f64();
    served.stop();
    rate
}

fn tuned(scale: Scale) -> Vec<Figure> {
    let service = Service::owners(SERVICE_TIME);
    let stage = set_up(&service);
    let (served, mut ids) = (serve(&stage), Dataset::Ids.generator(1, None));
    let workers = || served.status(NAME)["configuration"]["workers"].as_f64().unwrap();
    let (mut figures, mut sent, mut given_back) = (Vec::new(), 0, f64::INFINITY);
    for (step, (seconds, rate)) in LOAD.into_iter().enumerate() {
        for second in 0..scale.of(seconds) {
            sent += stage.feed(&mut *ids, rate, 1.0);
            if step + 1 == LOAD.len() && workers() == 1.0 {
                given_back = given_back.min(second as f64);
            }
        }
        figures.push(Figure::new(
            format!("tuned: after {}s at {rate}/s", scale.of(seconds)),
            workers(),
            "workers",
        ));
    }
    let week: Value = served.status(NAME)["week"].take();
    crate::support::wait_until("every id has its owner", || stage.output.consume_all().len() as u64 >= sent);
    eprint!("{}", served.stop().stderr);
    assert_eq!(stage.output.consume_all().len() as u64, sent);
    figures.push(Figure::new("tuned: from the fall until one worker is left", given_back, "s").under(420.0));
    figures.push(Figure::new(
        "tuned: outside the SLO of 2s",
        week["seconds_outside_slo"].as_f64().unwrap(),
        "s",
    ));
    figures
}
