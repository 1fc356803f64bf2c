//! How long a redeploy takes to come into force when every queue is full, which is when it matters.

use std::time::{Duration, Instant};

use orientstream_runtime::Topology;
use orientstream_spec::Tunable;

use crate::redeploy::rescale;
use crate::support::http::Service;
use crate::support::in_process::start;
use crate::table::Figure;
use crate::{Scale, manifest};

pub fn run(scale: Scale) -> Vec<Figure> {
    let computing = start(manifest("cpu-overload.yaml"), &[]);
    let computing = slowest_ms(computing, &["words", "counts/combine", "counts"], scale);
    let service = Service::owners(Duration::from_millis(20));
    let waiting = start(manifest("lookup-overload.yaml"), &[("service", &service.url())]);
    let waiting = slowest_ms(waiting, &["owner"], scale);
    vec![
        Figure::new("longest until in force, short of CPU", computing, "ms"),
        Figure::new("longest until in force, short of lookups", waiting, "ms"),
    ]
}

fn slowest_ms(topology: Topology, operators: &[&str], scale: Scale) -> f64 {
    let mut handle = topology.handle();
    let times = [8, 1].into_iter().cycle().take(scale.of(6) as usize).map(|executors| {
        // Two periods, so that the queues have filled again.
        let [_, sample] = [(); 2].map(|()| handle.sample().expect("the generator is endless"));
        assert!(sample.backlog() > 0, "the topology is not overloaded");
        let asked = Instant::now();
        rescale(&mut handle, operators, executors);
        asked.elapsed().as_secs_f64() * 1e3
    });
    let slowest = times.fold(0.0, f64::max);
    handle.abort();
    topology.wait();
    slowest
}
