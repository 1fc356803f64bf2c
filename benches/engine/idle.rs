//! The CPU that a topology and its sidecar use while nothing arrives.

use crate::support::broker::{Topic, brokers};
use crate::support::{Scratch, example};
use crate::table::Figure;
use crate::{Scale, usage};

const MOST_PERCENT: f64 = 1.0;
const SETTLING_SECONDS: u64 = 3;

pub fn run(scale: Scale) -> Vec<Figure> {
    let figure = |what, manifest, flags: &[&str]| {
        Figure::new(what, percent(manifest, flags, scale.of(30)), "% of a core").under(MOST_PERCENT)
    };
    let mut figures =
        vec![figure("on standard input", "word-count.yaml", &["--set=input=-", "--set=output=-"])];
    if std::env::var_os("ORIENTSTREAM_TEST_BROKERS").is_some() {
        let _topics = ["logs", "log-counts"].map(|name| Topic::named(name, 4));
        figures.push(figure(
            "on Kafka",
            "log-counts-kafka.yaml",
            &["--set", &format!("brokers={}", brokers())],
        ));
    } else {
        eprintln!("left out: idle on Kafka needs ORIENTSTREAM_TEST_BROKERS");
    }
    figures
}

/// From the difference between a long run and a short one, which leaves out starting and stopping.
fn percent(manifest: &str, flags: &[&str], seconds: u64) -> f64 {
    let [short, long] = [SETTLING_SECONDS, SETTLING_SECONDS + seconds].map(|seconds| {
        let (manifest, duration) = (example(manifest), format!("--duration={seconds}s"));
        let used = usage::of_engine(&Scratch::new(), &[&["run", &manifest, &duration], flags].concat());
        assert!(used.wall_seconds >= seconds as f64, "the topology ended early");
        used.cpu_seconds
    });
    100.0 * (long - short).max(0.0) / seconds as f64
}
